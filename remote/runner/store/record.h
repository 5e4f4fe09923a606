/* One change in a journal. It is text, so that an owner with nothing but a shell can find a file's saved content:
 *
 *   the facts, as one line of JSON
 *   PATH <tab> BEFORE <tab> AFTER <tab> FROM <tab> METHOD        for each entry; names are percent-encoded
 *   end
 *   at N.                                                        how far a file change has come, if that matters
 *
 * A state is empty, or "MODE UID GID SIZE INODE SHA256 TARGET XATTRS". Every hash that a record spells out, in its
 * facts too, keeps that blob alive: that is how row images and dumps are journalled.
 *
 * The facts that the runner acts on: "chain_id"; "at" (when it began); "pending" (the after states are not known yet);
 * "backup" (a checkpoint); "undo" and "undoes"; "checked" (see write/apply.c); "left" ([{path, why}]: changed but not
 * saved); and for a "command", "effective" and "covers" (see snapshot/changes.h). */
#pragma once
#include "remote/runner/op.h"
#include "remote/runner/store/state.h"

typedef struct {
    json_t *facts;
    GPtrArray *entries; /* of Entry, in the order in which they are applied */
    guint at;
} Record;

/* An empty record whose facts have the permit's "change_id" and "chain_id", and "at". */
Record *record_new(const Permit *permit);
void record_free(Record *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Record, record_free)

/* Makes the record and this work's blobs durable. Fails with JISR_ERROR_CONFLICT if its id is used or fenced. */
bool record_add(StoreWork *work, const Record *record, GError **error);
/* The same, atomically, over the record that was added earlier. */
bool record_replace(StoreWork *work, const Record *record, GError **error);

/* Fails with JISR_ERROR_NOT_FOUND if there is none. */
Record *record_load(StoreWork *work, const char *change_id, GError **error);

/* Sees to it that an id with no record never gets one. Leaves a record alone. */
bool record_fence(StoreWork *work, const char *change_id, GError **error);

/* The rest serves the transaction engine and retention. */

/* Whether `id` is fit to be a file name in the store. */
bool record_check_id(const char *id, GError **error);
/* Fails as record_add does. */
bool record_check_unused(const StoreWork *work, const char *change_id, GError **error);

/* Creates the file in open/, for store_sync to make durable, and returns it open for record_mark; or -1. */
int record_begin(StoreWork *work, const char *name, const Record *record, GError **error);
bool record_mark(int fd, guint at);

/* The text of a file of the store. On failure errno says why. */
GBytes *record_text(int folder, const char *name);
/* NULL unless the text is a whole record. */
Record *record_parse(GBytes *text);
json_t *record_parse_facts(GBytes *text);
