/* Each kind of change in the ledger is one row: how its outcome is learned after a crash, and how it is undone. */
#pragma once
#include "gateway/tools/call.h"

typedef struct {
    const char *name;
    /* Learns what became of a pending change. Returns the result for ledger_applied; JSON false if it did not happen
     * and never can; JSON null if it is still under way. NULL here means that the host keeps no record. */
    json_t *(*settle)(Gateway *gateway, Host *host, const json_t *change, const Deadline *deadline, GError **error);
    /* Calls call_needs for what undoing another chain's change takes. Optional; paths are held by the runner. */
    bool (*needs)(Call *call, const json_t *change, GError **error);
    /* Undoes `changes` (whole ledger rows, newest first) as call->change_id, all or none, honouring call->dry_run.
     * The result's "undoes" lists their ids. */
    json_t *(*undo)(Call *call, const json_t *changes, GError **error);
    /* The kind whose `undo` takes these changes in one history with its own, if not this one. */
    const char *undone_with;
    /* The kind under which that undo is recorded, if not this one. */
    const char *undo_kind;
    /* Adds to a ledger row what change_read shows of it. Optional. */
    bool (*show)(Call *call, json_t *change, GError **error);
    /* It changed nothing, so an undo of several changes passes over it. */
    bool inert;
    /* For a kind without `undo`: why not, as the end of a sentence that starts with the change's id. */
    const char *why_not;
} ChangeKind;

/* An unknown name counts as "irreversible". */
const ChangeKind *change_kind_find(const char *name);
