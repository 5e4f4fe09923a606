/* The owner's side of approvals. Nothing that an assistant can reach calls approval_decide.
 *
 * A request is pending, and then approved or denied; an approved one may be revoked. It is waived in a mode that
 * asks nothing, outdated once its plan is replaced or its chain has ended undecided, and closed when an approval has
 * outlived its plan. One about a single call (chain/consent.h) is used by that call, or has lapsed after an hour.
 * A decision is final: a new plan makes a new request with a new id.
 *
 * Each `id` names a request, or a chain and so its present request. */
#pragma once
#include "chain/chain.h"

typedef enum { DECISION_APPROVE, DECISION_DENY, DECISION_REVOKE } Decision;

/* {"approval_id", "kind", "state", "chain_id", "grant_id", "host", "requested_at", "decided_at"?, "reason"?,
 * "approval_url"} and what is asked. For the kind "plan" that is "task", "plan", "scope" (as scope_explain has it),
 * "checks", "checklist"; for "write" and "read", the subject of a Consent, and "until".
 */
json_t *approval_get(Chains *chains, const char *id, GError **error);

/* The pending requests, oldest first, as approval_get has them. */
json_t *approvals_pending(Chains *chains, GError **error);

/* How many there are, or 0 if that cannot be told. */
gint64 approvals_pending_count(Chains *chains);

/* Approves a request to read, and for `seconds` every read of that grant under `folder`, which must hold the request's
 * own paths. NULL means the first of those. */
json_t *approval_cover(Chains *chains, const char *id, const char *folder, gint64 seconds, GError **error);

/* The approvals made by approval_cover that still stand. */
json_t *approvals_covering(Chains *chains, GError **error);

/* Returns the request. Repeating a decision changes nothing; contradicting one fails with JISR_ERROR_CONFLICT. */
json_t *approval_decide(Chains *chains, const char *id, Decision decision, const char *reason, GError **error);
