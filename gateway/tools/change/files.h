/* The gateway's side of changes that a runner journals in its store. */
#pragma once
#include "gateway/tools/change/kind.h"

/* "files" is any record whose entries have before and after states. "backup" is one that only saved files; its undo
 * restores them. "discard" is recorded, but saves nothing. */
extern const ChangeKind change_kind_files, change_kind_backup, change_kind_discard;

/* call_write for an op that replies with a report (remote/runner/write/report.h); returns the tool's result. If the
 * link is cut meanwhile it asks the journal at once, so that the outcome is unknown only if the host stays away. */
json_t *files_write(Call *call, const char *op, json_t *args, GBytes *body, GError **error);

/* Whether a row of the ledger changed files whose states, before and after, are in the store. */
bool files_are_recorded(const json_t *change);

/* Adds "live_chains" to an op's arguments, which lets the runner apply retention (store_tidy). */
void files_allow_tidying(const Call *call, json_t *args);

/* A ChangeKind's `settle` for any record in the store. The record's facts come as "recovery". */
json_t *files_settle(Gateway *gateway, Host *host, const json_t *change, const Deadline *deadline, GError **error);

/* "files" and "diff" from the earliest state that `changes` (ids, oldest first) saved to what the paths hold now. */
json_t *files_compare(Call *call, json_t *changes, GError **error);
