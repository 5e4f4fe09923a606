/* The one way in which files change. An op begins a transaction, adds entries, and commits: the before states are
 * durable in the store before anything is touched, and then all entries are applied or none (apply.h). Transactions of
 * all runners that share a store take turns. */
#pragma once
#include "remote/runner/access/place.h"
#include "remote/runner/write/apply.h"

/* The largest file that is held in memory, to be edited or compared. */
#define EDITABLE_BYTES_MAX ((size_t)64 << 20)

typedef struct {
    Request *request;
    View *view;
    StoreWork *work;
    Record *record;
    json_t *reply; /* a check may add to it */
    bool discreet; /* the reply gets no diff */
    /* Optional. `planned` runs before anything is touched, for a preview too; `installed` runs once all is in place. */
    Check planned, installed;
} Transaction;

/* Takes the store's lock and recovers whatever a dead runner left. */
Transaction *transaction_begin(Request *request, GError **error);
void transaction_free(Transaction *transaction);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Transaction, transaction_free)

/* place_find_writable, for this transaction's permit. */
Place *transaction_place(const Transaction *transaction, const char *path, PlaceFlags flags, GError **error);

/* Adds an entry, which the transaction owns. */
Entry *transaction_add(Transaction *transaction, const char *path, const State *before, const State *after);

/* Adds entries for the folders that are missing above a path, and tells how a new entry of `type` should look there:
 * no more open than its folder, and owned by the folder's owner if we are root. */
bool transaction_make_room(Transaction *transaction, const char *path, mode_t type, State *state, GError **error);

/* The entry for a regular file that is to get new content; the same one if it is asked for twice. `old_bytes` is NULL
 * if the file is missing or too large to hold. */
Entry *transaction_file(Transaction *transaction, const Place *place, GError **error);
void entry_set_content(Entry *entry, GBytes *content);

/* Takes "644" or "0644". */
bool parse_mode(const char *text, mode_t *mode, GError **error);

/* Returns the reply (report.h). With the permit's dry_run it is the same reply, and nothing is changed. */
json_t *transaction_commit(Transaction *transaction, GError **error);
