/* Chains as JSON, for assistants and for the owner. A NULL `grant` is the owner's, who sees all. */
#pragma once
#include "base/clock.h"
#include "chain/chain.h"

/* {"chain_id", "stage", "state", "host", "approval_id"?, "approval_url"?, "next"}. The link is there while it waits. */
json_t *chain_summary(const Chain *chain);

/* The summary, and "task", "plan"?, "scope", "checks" (as proof_results), "checklist", "started_at", "touched_at",
 * "expires_at"? and "approvals" ([{"approval_id", "kind", "state", "requested_at", "decided_at"?, "reason"?}], the
 * latest, oldest first).
 */
json_t *chain_detail(Chains *chains, const Chain *chain, GError **error);

/* [{"at", "stage", "action", "output"}], oldest first. */
json_t *chain_steps(Chains *chains, const Chain *chain, GError **error);

typedef struct {
    const char *grant;
    bool live;          /* only those */
    const char *before; /* a chain's id: only those started earlier */
    gint64 limit;
} ChainQuery;

/* {"chains": [{"chain_id", "stage", "state", "host", "touched_at", "task" (its start)}], "before"?}, newest first.
 * "before" is there if more follow, and asks for them. */
json_t *chains_list(Chains *chains, const ChainQuery *query, GError **error);

/* As chain_load, but first waits while the owner has a request of this chain to decide, or until the deadline. */
Chain *chain_await(Chains *chains, const char *id, const char *grant, const Deadline *deadline, GError **error);
