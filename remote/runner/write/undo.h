/* Plans the way back from recorded changes, as one new transaction. */
#pragma once
#include "remote/runner/write/transaction.h"

/* Adds the entries that take back `changes` (ids, newest first). A path that several of them touched goes straight to
 * its earliest state. Fails with JISR_ERROR_CONFLICT, naming the paths, where the present is not what a change left.
 * Paths at or under `skip` stay as they are. A backup's files are restored whatever they hold now. */
bool undo_plan(Transaction *transaction, const json_t *changes, const json_t *skip, GError **error);

/* Fails with JISR_ERROR_HIDDEN if the rename would bring anything hidden into view. */
bool move_check_hidden(const Transaction *transaction, const char *from, const char *to, GError **error);
