#include "chain/ledger.h"

#include "base/clock.h"

#define BRIEF "change_id, chain_id, host, tool, kind, summary, at, state, undone_by, job_id, files, flags, undoes"
#define WHOLE BRIEF ", recovery, diff"

bool ledger_begin(Db *db, const Intent *intent, GError **error)
{
    return db_run(
        db, error,
        "INSERT INTO changes (change_id, chain_id, host, tool, kind, summary, at) VALUES (?, ?, ?, ?, ?, ?, ?)",
        intent->id, intent->chain_id, intent->host, intent->tool, intent->kind, intent->summary, clock_now());
}

typedef struct {
    char *id;
    char *undone_by; /* NULL to put the change back in force */
} Mark;

static void mark_free(void *data)
{
    Mark *mark = data;
    g_free(mark->id);
    g_free(mark->undone_by);
    g_free(mark);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mark, mark_free)

/* Changes are undone newest first and put back oldest first. The last one pushed is the first one taken. */
static void push_marks(GPtrArray *stack, const json_t *ids, const char *undone_by)
{
    size_t count = json_array_size(ids);
    for (size_t i = 0; i < count; i++) {
        const char *id = json_string_value(json_array_get(ids, undone_by ? count - 1 - i : i));
        g_ptr_array_add(stack, g_memdup2(&(Mark){ g_strdup(id), g_strdup(undone_by) }, sizeof(Mark)));
    }
}

/* Undoing an undo puts back what it undid, and so on down. */
static bool mark_undone(Db *db, const json_t *ids, const char *undone_by, GError **error)
{
    g_autoptr(GPtrArray) stack = g_ptr_array_new_with_free_func(mark_free);
    push_marks(stack, ids, undone_by);
    while (stack->len) {
        g_autoptr(Mark) mark = g_ptr_array_steal_index(stack, stack->len - 1);
        json_auto_t *row = db_row(db, error,
                                  "UPDATE changes SET state = iif(?1 IS NULL, 'applied', 'undone'), undone_by = ?1"
                                  " WHERE change_id = ?2 AND state != 'pending' RETURNING undoes",
                                  mark->undone_by, mark->id);
        if (!row)
            return false;
        push_marks(stack, json_object_get(row, "undoes"), mark->undone_by ? NULL : mark->id);
    }
    return true;
}

bool ledger_applied(Db *db, const char *id, const json_t *result, GError **error)
{
    /* If a power cut loses this, the change is still pending, and is settled again from the host's journal. */
    g_autoptr(DbTransaction) transaction = db_begin(db, DB_UNSYNCED, error);
    if (!transaction)
        return false;
    json_auto_t *row =
        db_row(db, error,
               "UPDATE changes SET state = iif(?1 IS NULL, 'applied', 'pending'), job_id = coalesce(?1, job_id),"
               " files = ?2, flags = ?3, undoes = ?4, recovery = coalesce(?5, recovery), diff = ?6"
               " WHERE change_id = ?7 AND state = 'pending' RETURNING state, undoes",
               field_text(result, "job_id"), json_object_get(result, "files"), json_object_get(result, "flags"),
               json_object_get(result, "undoes"), json_object_get(result, "recovery"), field_text(result, "diff"), id);
    if (!row || (field_is(row, "state", "applied") && !mark_undone(db, json_object_get(row, "undoes"), id, error)))
        return false;
    return db_commit(transaction, error);
}

bool ledger_withdraw(Db *db, const char *id, GError **error)
{
    return db_run(db, error, "DELETE FROM changes WHERE change_id = ? AND state = 'pending'", id);
}

json_t *ledger_get(Db *db, const char *id, GError **error)
{
    json_t *change = db_row(db, error, "SELECT " WHOLE " FROM changes WHERE change_id = ?", id);
    if (json_is_null(change))
        return fail_null(error, JISR_ERROR_NOT_FOUND, "There is no change %s. Call change_read {} for the list.", id);
    return change;
}

json_t *ledger_of_chain(Db *db, const char *chain_id, GError **error)
{
    return db_rows(db, error, "SELECT " BRIEF " FROM changes WHERE chain_id = ? ORDER BY seq", chain_id);
}

json_t *ledger_since(Db *db, const char *host, const char *first, GError **error)
{
    return db_rows(db, error,
                   "SELECT " BRIEF " FROM changes"
                   " WHERE host = ? AND seq >= (SELECT seq FROM changes WHERE change_id = ?) ORDER BY seq",
                   host, first);
}

json_t *ledger_latest(Db *db, const char *chain_id, const char *before, gint64 count, GError **error)
{
    return db_rows(db, error,
                   "SELECT " BRIEF " FROM (SELECT * FROM changes WHERE (?1 IS NULL OR chain_id = ?1)"
                   " AND (?2 IS NULL OR seq < (SELECT seq FROM changes WHERE change_id = ?2))"
                   " ORDER BY seq DESC LIMIT ?3) ORDER BY seq",
                   chain_id, before, count);
}

json_t *ledger_pending(Db *db, const char *host, GError **error)
{
    return db_rows(db, error, "SELECT " WHOLE " FROM changes WHERE host = ? AND state = 'pending' ORDER BY seq", host);
}

json_t *ledger_live_chains(Db *db, const char *host, GError **error)
{
    json_auto_t *rows = db_rows(db, error, "SELECT id FROM chains WHERE ending IS NULL AND host = ?", host);
    json_t *ids = rows ? json_array() : NULL;
    FOR_JSON(row, rows)
        json_array_append(ids, json_object_get(row, "id"));
    return ids;
}
