/* What differs between a snapshot and the present, while it is being made into a command's record. */
#pragma once
#include "remote/runner/snapshot/manifest.h"
#include "remote/runner/store/record.h"

typedef struct {
    StoreWork *work;
    const View *view;
    const Record *record; /* the pending one */
    const Manifest *before;
    GHashTable *entries; /* of Entry, by path; some may turn out not to differ */
    json_t *beside;      /* the ids of other commands that may have been given some of this one's work, or it theirs */
    json_t *covers;      /* the ids of changes to a path that this command changed both before and after them */
    json_t *flags;
    gint64 effective; /* the time by which an undo of several changes orders this one */
} Changes;

/* The entry for a path, made if need be as one that has stayed as the snapshot has it. */
Entry *changes_entry(Changes *changes, const char *path);

/* Takes out what the journals show that other changes did since the snapshot, and sets `effective`. */
bool changes_subtract_others(Changes *changes, GError **error);

/* Where the exact content of a hidden file has turned up under a visible name, hides that file too (access/copies.h).
 */
void changes_hide_copies(Changes *changes);
