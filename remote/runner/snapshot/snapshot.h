/* The backup of a command. Before it starts, all that it could change is saved and a pending record enters the journal.
 * When it has ended, the tree is compared with that snapshot and the record becomes an ordinary change of files. */
#pragma once
#include "remote/runner/snapshot/manifest.h"
#include "remote/runner/store/record.h"

typedef struct {
    int claim;            /* see claim.h */
    GPtrArray *protected; /* of Item */
} Snapshot;

/* Durable once it returns. It first waits for commands on the same paths that other calls are waiting for, so that
 * their changes stay apart. `facts` are added to the record. */
Snapshot *snapshot_take(const Request *request, const View *view, const json_t *reach, const json_t *facts,
                        GError **error);
void snapshot_free(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_free)

/* For a command that never started: the change did not happen. */
void snapshot_abandon(Runner *runner, const char *change_id);

/* Returns report_files's fields, with "unsaved" (volatile and protected paths that were seen to change).
 * It may be called again, also by another process, and then only reports. */
json_t *snapshot_finish(Runner *runner, const char *change_id, GError **error);

/* What a snapshot would hold: {"files", "bytes", "new_bytes": of those not saved yet; "volatile"[], "protected"[]}.
 * It changes nothing. */
json_t *snapshot_measure(const Request *request, const View *view, const json_t *reach, GError **error);

/* The folder of manifests, or -1. A command's own has the name of its claim. */
int snapshot_folder(StoreWork *work);
/* Lets go of the claim and the manifest of a change. */
void snapshot_drop(StoreWork *work, const char *change_id);
