/* db_write: one statement, run on just the rows whose images were taken under lock. */
#include "chain/scope.h"
#include "gateway/tools/db/dump.h"
#include "gateway/tools/db/rows.h"
#include "remote/db/inserted.h"

#define ROWS_DEFAULT 100
#define ROWS_MAX 5000
#define IRREVERSIBLE "db:irreversible"

typedef struct {
    DbWork *work;
    RowEdit edit;
    Table *table;
    gint64 limit;
    char *given_keys, *generated_keys;  /* of a MySQL INSERT: one of these conditions finds its rows */
    json_t *before, *after;             /* images */
    json_t *shown_before, *shown_after; /* the same rows, for people */
} Write;

static void write_clear(Write *write)
{
    json_t *parts[] = { write->before, write->after, write->shown_before, write->shown_after };
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        json_decref(parts[i]);
    g_free(write->given_keys);
    g_free(write->generated_keys);
    g_clear_pointer(&write->table, table_free);
    row_edit_clear(&write->edit);
    g_clear_pointer(&write->work, db_work_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Write, write_clear)

static bool prepare_insert(Write *write, GError **error)
{
    write->before = json_object();
    if (write->table->engine != ENGINE_MYSQL)
        return true;
    write->given_keys = inserted_given_keys(&write->edit, write->table);
    write->generated_keys = inserted_generated_keys(write->table);
    return write->given_keys || write->generated_keys ||
           fail(error, JISR_ERROR_UNSUPPORTED, "the keys of the new rows are neither plain values nor generated");
}

/* Locks what the statement would change, and changes nothing. JISR_ERROR_UNSUPPORTED says why it cannot be captured. */
static bool prepare(Write *write, Call *call, GError **error)
{
    *write = (Write){ .limit = arg_int(call, "max_rows", ROWS_DEFAULT),
                      .shown_before = json_object(),
                      .shown_after = json_object() };
    DbWork *work = write->work = db_work_begin(call, ACCESS_WRITE, WRITE_SECONDS, arg_text(call, "sql"), NULL, error);
    const RowEdit *edit = &write->edit;
    if (!work || !row_edit_parse(work->sql, &write->edit, error))
        return false;
    g_autofree char *scope_name = row_edit_scope_name(edit);
    Table *table = write->table = call_needs(call, error, "table:%s", scope_name)
                                      ? table_open(work->session, edit->schema, edit->table, &work->deadline, error)
                                      : NULL;
    if (!table || !table_check_capturable(table, edit->verb, error))
        return false;
    FOR_TEXT(column, table->key)
        if (row_edit_assigns(edit, column))
            return fail(error, JISR_ERROR_UNSUPPORTED,
                        "it changes the key column %s; insert the new row and delete the old one instead", column);
    if (edit->verb == EDIT_INSERT)
        return prepare_insert(write, error);
    g_autofree char *target = sql_slice(work->sql, edit->target, edit->body),
                    *filter = sql_slice(work->sql, edit->where, edit->end);
    g_autofree char *rest = g_strdup_printf("FROM %s %s%s", target, filter, table_lock_clause(table));
    write->before = table_capture(table, "SELECT", rest, write->limit, write->shown_before, error);
    json_auto_t *assigned = edit->verb == EDIT_UPDATE ? json_array() : NULL;
    FOR_JSON(column, table->columns)
        if (row_edit_assigns(edit, cell(column, COLUMN_NAME)))
            json_array_append(assigned, json_array_get(column, COLUMN_NAME));
    return write->before && table_check_followers(table, write->before, assigned, error);
}

/* SQLite's tables can ask for conflicts to be settled by deleting other rows. */
static char *statement_head(const Write *write)
{
    const RowEdit *edit = &write->edit;
    g_autofree char *rest = sql_slice(edit->sql, 1, edit->where);
    return g_strconcat(edit_verbs[edit->verb],
                       write->table->engine == ENGINE_SQLITE && edit->verb != EDIT_DELETE ? " OR ABORT " : " ", rest,
                       NULL);
}

/* MySQL changes rows in this order, which counters and unique columns depend on. */
static char *statement_order(const Write *write)
{
    const RowEdit *edit = &write->edit;
    int from = write->table->engine == ENGINE_MYSQL ? sql_find(edit->sql, edit->where, "order") : edit->end;
    return sql_slice(edit->sql, from, MIN(sql_find(edit->sql, from, "limit"), edit->end));
}

/* MySQL has no RETURNING. The rows are those that the transaction sees now and did not see before, which its snapshot
 * keeps apart from everyone else's; they are sought from the first generated key on, or among the given keys. */
static bool insert_without_returning(Write *write, const char *head, GError **error)
{
    const char *given = write->given_keys, *condition = given ?: write->generated_keys;
    auto_batch batch = batch_new();
    batch_add(batch, "DO LAST_INSERT_ID(0)");
    batch_add(batch, "SELECT 1 FROM %s WHERE %s LIMIT 1", write->table->quoted, given ?: "1 = 1");
    batch_add(batch, "%s", head);
    if (!session_run(write->work->session, batch, &write->work->deadline, error))
        return false;
    g_autofree char *rest = g_strconcat("FROM ", write->table->quoted, " WHERE ", condition, NULL);
    write->after = table_capture(write->table, "SELECT", rest, write->limit, write->shown_after, error);
    bool told = !(given && json_array_size(batch_rows(batch, 1))) &&
                (gint64)json_object_size(write->after) == field_int(batch_step(batch, 2)->result, "affected", -1);
    return write->after &&
           (told || fail(error, JISR_ERROR_UNSUPPORTED,
                         "the new rows cannot be told from the others; give every key as a plain value, or none"));
}

static bool apply(Write *write, GError **error)
{
    g_autofree char *head = statement_head(write);
    if (write->edit.verb == EDIT_INSERT && write->table->engine == ENGINE_MYSQL)
        return insert_without_returning(write, head, error);
    if (write->edit.verb == EDIT_INSERT) {
        g_autofree char *returning = g_strconcat(head, " RETURNING", NULL);
        json_auto_t *made = table_capture(write->table, returning, "", write->limit, NULL, error);
        return made && (write->after = table_reread(write->table, made, write->shown_after, error));
    }
    g_autofree char *condition = table_match(write->table, write->before), *order = statement_order(write);
    auto_batch batch = batch_new();
    batch_add(batch, "%s WHERE %s %s", head, condition, order);
    if (!session_run(write->work->session, batch, &write->work->deadline, error) ||
        !(write->after = table_reread(write->table, write->before, write->shown_after, error)))
        return false;
    size_t count = json_object_size(write->before), left = json_object_size(write->after),
           affected = (size_t)field_int(batch_step(batch, 0)->result, "affected", -1);
    /* A saved row that goes with its saved parent is not counted. */
    return (write->edit.verb == EDIT_UPDATE ? affected == count && left == count : affected <= count && !left) ||
           fail(error, JISR_ERROR_UNSUPPORTED,
                "it did not change exactly the rows that were saved, and was rolled back");
}

static json_t *write_rows(Write *write, GError **error)
{
    g_autofree char *scope_name = row_edit_scope_name(&write->edit);
    json_auto_t *steps =
        json_pack("[{s:s*, s:s, s:s, s:O, s:O}]", "schema", write->edit.schema, "table", write->edit.table, "scope",
                  scope_name, "before", write->before, "after", write->after);
    if (!rows_commit(write->work, steps, NULL, error))
        return NULL;
    json_t *result = json_pack("{s:s, s:{s:[s]}}", "table", scope_name, "recovery", "tables", scope_name);
    rows_report(result, write->work, write->edit.table, write->shown_before, write->shown_after);
    return result;
}

static json_t *refuse_uncapturable(const char *why, GError **error)
{
    return fail_null(
        error, JISR_ERROR_REFUSED,
        "This could not be undone row by row, because %s. Nothing was changed. To run it anyway, after a dump "
        "of the database, call chain_return with action \"replan\" and add \"" IRREVERSIBLE "\" to the scope.",
        why);
}

/* Adds to `result` where the dump is. */
static bool dump_first(Call *call, json_t *result, GError **error)
{
    json_auto_t *dump = dump_before(call, DUMP_FRESH, error);
    if (json_is_object(dump))
        json_object_set(result, "dump", dump);
    return dump != NULL;
}

/* MySQL commits a change of schema by itself, and MyISAM commits everything, so a dry run runs nothing. */
static json_t *write_irreversibly(Call *call, GError **error)
{
    json_auto_t *result = json_pack("{s:[s]}", "flags", "cannot be undone row by row");
    if (call->dry_run) {
        field_set_text(result, "diff", arg_text(call, "sql"));
        return g_steal_pointer(&result);
    }
    if (!dump_first(call, result, error))
        return NULL;
    g_autoptr(DbWork) work = db_work_begin(call, ACCESS_WRITE, CALL_SECONDS, arg_text(call, "sql"), NULL, error);
    if (!work)
        return NULL;
    auto_batch batch = batch_new();
    batch_add(batch, "%s", work->sql->text);
    g_autoptr(GError) failure = NULL;
    if (!session_run(work->session, batch, &work->deadline, &failure) && work->engine == ENGINE_MYSQL &&
        work->session->broken)
        return fail_null(error, JISR_ERROR_OUTCOME_UNKNOWN,
                         "The statement was cut off, and may have taken effect. Look with db_schema or db_query before "
                         "you repeat it.");
    if (failure ? !fail_with(error, &failure) : !db_work_commit(work, error))
        return NULL;
    field_copy(result, batch_step(batch, 0)->result, "affected", NULL);
    return g_steal_pointer(&result);
}

static json_t *db_write(Call *call, GError **error)
{
    if (g_str_equal(call->change_kind, "irreversible"))
        return write_irreversibly(call, error);
    g_auto(Write) write = { 0 };
    g_autoptr(GError) failure = NULL;
    if (prepare(&write, call, &failure) && apply(&write, &failure))
        return write_rows(&write, error);
    if (write.work && error_is(failure, JISR_ERROR_UNSUPPORTED))
        return refuse_uncapturable(failure->message, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

/* The table's own entry is checked in prepare, once the engine is known. The ledger needs the kind beforehand, so a
 * chain that may do the irreversible has its statement tried first. */
static bool needs(Call *call, GError **error)
{
    if (call->chain && scope_covers(call->chain->scope, IRREVERSIBLE)) {
        g_auto(Write) write = { 0 };
        g_autoptr(GError) failure = NULL;
        if (!prepare(&write, call, &failure) && write.work && error_is(failure, JISR_ERROR_UNSUPPORTED))
            call->change_kind = "irreversible";
        return true;
    }
    FOR_TEXT(entry, call->chain ? call->chain->scope : NULL)
        if (g_str_has_prefix(entry, "table:"))
            return true;
    /* No table is in scope, so the host need not be asked; any dialect will do to name the missing entry. */
    g_autoptr(Sql) sql = sql_lex(ENGINE_SQLITE, arg_text(call, "sql"), NULL);
    g_auto(RowEdit) edit = { 0 };
    bool plain = !sql || row_edit_parse(sql, &edit, NULL) || edit.table;
    return plain ? call_needs(call, error, "table:%s", edit.table ?: "NAME") : call_needs(call, error, IRREVERSIBLE);
}

const Tool tool_db_write = {
    .name = "db_write",
    .title = "Change rows",
    .summary = "Run one INSERT, UPDATE or DELETE (scope table:NAME). Old rows are saved for change_undo. Try dry_run.",
    .effect = EFFECT_WRITE,
    .flags = TOOL_HOST | TOOL_PREVIEWS | TOOL_SLOW,
    .params =
        PARAMS({ "sql", PARAM_TEXT, REQUIRED, "One statement on one table. UPDATE and DELETE need a WHERE clause." },
               { "max_rows", PARAM_INT, OPTIONAL, "Refuse if more rows would change. 100 by default.", .least = 1,
                 .most = ROWS_MAX },
               { "dry_run", PARAM_FLAG, OPTIONAL, "Show the rows before and after, and roll back." }),
    .needs = needs,
    .change_kind = "rows",
    .run = db_write,
};
