/* The record of every change: written before the change is attempted, and settled after. */
#pragma once
#include "chain/chains.h"

typedef struct {
    const char *id;
    const char *chain_id; /* NULL when the owner acts */
    const char *host;
    const char *tool;
    const char *kind; /* how it is settled and undone */
    const char *summary;
} Intent;

/* Records the change as pending. */
bool ledger_begin(Db *db, const Intent *intent, GError **error);

/* Marks a pending change applied, and keeps these fields of the tool's masked result: "files" ([{path, action}]),
 * "diff", "flags", "undoes" (ids, newest first, which become undone) and "recovery" (whatever its kind needs later).
 * A result with "job_id" leaves it pending. A change that is not pending is left as it is. */
bool ledger_applied(Db *db, const char *id, const json_t *result, GError **error);

/* Forgets a change that certainly did not happen. */
bool ledger_withdraw(Db *db, const char *id, GError **error);

/* A change is {"change_id", "chain_id"?, "host", "tool", "kind", "summary", "at", "state": "pending" | "applied" |
 * "undone", "undone_by"?, "job_id"?} and the kept fields. Fails with JISR_ERROR_NOT_FOUND. */
json_t *ledger_get(Db *db, const char *id, GError **error);

/* A chain's changes, oldest first, without "diff" and "recovery". */
json_t *ledger_of_chain(Db *db, const char *chain_id, GError **error);

/* The same for all changes to one host, from `first` on. */
json_t *ledger_since(Db *db, const char *host, const char *first, GError **error);

/* The same for the latest `count` changes, optionally of one chain, and older than the change `before`. */
json_t *ledger_latest(Db *db, const char *chain_id, const char *before, gint64 count, GError **error);

/* A host's pending changes, oldest first, with all their fields. */
json_t *ledger_pending(Db *db, const char *host, GError **error);

/* The ids of a host's chains that have not ended, whose backups must stay. */
json_t *ledger_live_chains(Db *db, const char *host, GError **error);
