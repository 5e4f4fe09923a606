/* Applies a record's entries, all or none, whatever dies meanwhile. The caller holds the store's lock.
 *
 * The record is durable in open/ before the first entry is touched, and moves to the journal after the last. A record
 * that is found in open/ is therefore rolled back, by whichever runner comes next. Most entries tell by their present
 * state whether they were applied. Moves and writes in place do not, so the record is marked before and after each. */
#pragma once
#include "remote/runner/store/record.h"

/* Judges a change. Failing refuses it, or once it is installed, rolls it back. */
typedef struct {
    bool (*run)(const Record *record, void *data, GError **error);
    void *data;
} Check;

/* Saves what would be lost, and applies. `installed` may have no function. Fails with JISR_ERROR_OUTCOME_UNKNOWN only
 * if the rollback failed too. */
bool apply_record(StoreWork *work, Record *record, const Check *installed, GError **error);

/* Finishes with whatever a dead runner of any gateway left open. */
bool apply_recover(StoreWork *work, GError **error);

/* Whether this gateway's change is still open, because it could not be rolled back. */
bool apply_is_stuck(const StoreWork *work, const char *change_id);
