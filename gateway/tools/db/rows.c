#include "gateway/tools/db/rows.h"

#include "base/mask.h"
#include "gateway/tools/db/stored.h"
#include "remote/db/restore.h"

#define ROWS_SHOWN 20
#define SETTLE_SECONDS 6

static json_t *masked_row(const DbWork *work, const char *table, json_t *row)
{
    json_t *masked = json_copy(row), *value;
    const char *column;
    json_object_foreach(row, column, value)
        if (json_string_length(value) &&
            (hiding_column(&work->hiding, table, column) || hidden_is_masked(work->masked, column)))
            json_object_set_new(masked, column, json_string(MASK_MARKER));
    return masked;
}

void rows_report(json_t *result, const DbWork *work, const char *table, json_t *before, json_t *after)
{
    json_t *all = json_object_size(before) ? before : after, *sides[] = { before, after }, *unused;
    static const char *const names[] = { "before", "after" };
    field_set_int(result, "affected", field_int(result, "affected", 0) + (gint64)json_object_size(all));
    g_autoptr(GString) diff = g_string_new(field_text(result, "diff"));
    g_string_append_printf(diff, "--- table %s\n+++ table %s\n", table, table);
    size_t count = 0;
    const char *key;
    json_object_foreach(all, key, unused) {
        if (count++ == ROWS_SHOWN) {
            field_set_format(result, "more", "Only the first %d rows are shown; all are saved.", ROWS_SHOWN);
            break;
        }
        for (size_t side = 0; side < G_N_ELEMENTS(sides); side++) {
            json_t *row =
                json_object_get(sides[side], key) ? masked_row(work, table, json_object_get(sides[side], key)) : NULL;
            if (!json_object_get(result, names[side]))
                json_object_set_new(result, names[side], json_array());
            if (!row)
                continue;
            json_array_append_new(json_object_get(result, names[side]), row);
            json_encode_to(g_string_append_c(diff, side ? '+' : '-'), row);
            g_string_append_c(diff, '\n');
        }
    }
    field_set_text(result, "diff", diff->str);
}

static char *database_of(const DbWork *work)
{
    const Endpoint *endpoint = work->session->endpoint;
    return g_strconcat(engine_names[endpoint->engine], " database ", endpoint->database, NULL);
}

/* PostgreSQL can be asked later what became of a transaction. */
static bool note_transaction(DbWork *work, json_t *saved, GError **error)
{
    auto_batch batch = batch_new();
    batch_add(batch, "SELECT pg_catalog.txid_current()");
    if (!session_run(work->session, batch, &work->deadline, error))
        return false;
    field_set_text(saved, "transaction", cell(json_array_get(batch_rows(batch, 0), 0), 0));
    return true;
}

bool rows_commit(DbWork *work, json_t *steps, json_t *undoes, GError **error)
{
    Call *call = work->call;
    if (call->dry_run)
        return true;
    g_autofree char *database = database_of(work);
    json_auto_t *saved = json_pack("{s:s, s:O, s:O*}", "database", database, "steps", steps, "undoes", undoes);
    if (work->engine == ENGINE_POSTGRES && !note_transaction(work, saved, error))
        return false;
    char *text = json_encode(saved);
    /* In base64, so that a row which happens to hold the masking marker can be saved. */
    char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    g_free(text);
    g_autoptr(GBytes) body = g_bytes_new_take(encoded, strlen(encoded));
    return stored_save(call, body, error) && db_work_commit(work, error);
}

static json_t *load(Call *call, const json_t *change, GError **error)
{
    g_autoptr(GBytes) body = stored_load(call, change, error);
    if (!body)
        return NULL;
    g_autofree char *text = g_strndup(g_bytes_get_data(body, NULL) ?: "", g_bytes_get_size(body));
    gsize size = 0;
    if (strlen(text) > 1)
        g_base64_decode_inplace(text, &size);
    return json_decode(text, size, error);
}

static Table *open_table(DbWork *work, const json_t *saved, const json_t *step, GError **error)
{
    g_autofree char *database = database_of(work);
    if (!field_is(saved, "database", database))
        return fail_null(error, JISR_ERROR_CONFLICT,
                         "That change was made to the %s, but the application now uses the %s. Nothing was undone.",
                         field_text_or(saved, "database", ""), database);
    return table_open(work->session, field_text(step, "schema"), field_text_or(step, "table", ""), &work->deadline,
                      error);
}

static json_t *rows_of(const json_t *step)
{
    return json_object_size(json_object_get(step, "before")) ? json_object_get(step, "before")
                                                             : json_object_get(step, "after");
}

typedef enum { FATE_OPEN, FATE_COMMITTED, FATE_LOST, FATE_UNCLEAR } Fate;

static Fate ask_postgres(DbWork *work, const json_t *saved)
{
    auto_batch batch = batch_new();
    batch_add(batch, "SELECT pg_catalog.txid_status(%" G_GINT64_FORMAT ")",
              g_ascii_strtoll(field_text(saved, "transaction"), NULL, 10));
    if (!db_work_finish(work, batch, NULL))
        return FATE_OPEN;
    const char *status = cell(json_array_get(batch_rows(batch, 0), 0), 0);
    return g_str_equal(status, "committed") ? FATE_COMMITTED
           : g_str_equal(status, "aborted") ? FATE_LOST
           : *status                        ? FATE_OPEN
                                            : FATE_UNCLEAR;
}

/* Locking the rows waits for the old transaction to end. Each row that the change made different then has a vote. */
static Fate ask_rows(DbWork *work, const json_t *saved)
{
    size_t committed = 0, lost = 0;
    FOR_JSON(step, json_object_get(saved, "steps")) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(Table) table = open_table(work, saved, step, &failure);
        json_auto_t *now =
            table && json_array_size(table->key) ? table_reread(table, rows_of(step), NULL, &failure) : NULL;
        if (!now)
            return error_is(failure, JISR_ERROR_TIMEOUT) || error_is(failure, JISR_ERROR_UNREACHABLE) ? FATE_OPEN
                                                                                                      : FATE_UNCLEAR;
        const char *key;
        json_t *unused, *rows = rows_of(step);
        json_object_foreach(rows, key, unused) {
            const json_t *row = json_object_get(now, key) ?: json_null();
            bool is_after = json_equal(row, json_object_get(json_object_get(step, "after"), key) ?: json_null());
            bool is_before = json_equal(row, json_object_get(json_object_get(step, "before"), key) ?: json_null());
            committed += is_after && !is_before;
            lost += is_before && !is_after;
        }
    }
    return committed && !lost ? FATE_COMMITTED : lost && !committed ? FATE_LOST : FATE_UNCLEAR;
}

static json_t *recovery_of(const json_t *steps)
{
    json_t *tables = json_array();
    FOR_JSON(step, steps)
        json_array_append(tables, json_object_get(step, "scope"));
    return json_pack("{s:o}", "tables", tables);
}

/* A database that is down leaves the change pending, and must not hold up the file changes that would mend it. */
static json_t *settle(Gateway *gateway, Host *host, const json_t *change, const Deadline *deadline,
                      G_GNUC_UNUSED GError **error)
{
    Call call = { .gateway = gateway, .host = host, .deadline = deadline_within(deadline, SETTLE_SECONDS) };
    g_autoptr(GError) failure = NULL;
    json_auto_t *saved = load(&call, change, &failure);
    if (!saved)
        return error_is(failure, JISR_ERROR_NOT_FOUND) ? json_false() : json_null();
    g_autoptr(DbWork) work = db_work_begin(&call, ACCESS_RESTORE, SETTLE_SECONDS, NULL, NULL, NULL);
    Fate fate = !work                                                                 ? FATE_OPEN
                : field_text(saved, "transaction") && work->engine == ENGINE_POSTGRES ? ask_postgres(work, saved)
                                                                                      : ask_rows(work, saved);
    if (fate == FATE_OPEN || fate == FATE_LOST)
        return fate == FATE_OPEN ? json_null() : json_false();
    json_t *result = json_pack("{s:o}", "recovery", recovery_of(json_object_get(saved, "steps")));
    if (fate == FATE_UNCLEAR)
        json_object_set_new(result, "flags",
                            json_pack("[s]", "interrupted, and its rows do not tell whether it was committed"));
    else
        field_copy(result, saved, "undoes", NULL);
    return result;
}

static bool needs(Call *call, const json_t *change, GError **error)
{
    const json_t *tables = json_object_get(json_object_get(change, "recovery"), "tables");
    FOR_TEXT(table, tables)
        if (!call_needs(call, error, "table:%s", table))
            return false;
    return json_array_size(tables) ||
           fail(error, JISR_ERROR_CONFLICT, "%s has not been settled. Call change_read, and then try again.",
                field_text(change, "change_id"));
}

static bool undo_step(DbWork *work, const json_t *saved, const json_t *step, json_t *steps, json_t *result,
                      GError **error)
{
    g_autoptr(Table) table = open_table(work, saved, step, error);
    json_auto_t *before = json_object(), *after = json_object();
    if (!table || !json_object_size(rows_of(step)))
        return table != NULL;
    if (!json_array_size(table->key))
        return fail(error, JISR_ERROR_UNSUPPORTED, "the table has no key");
    json_auto_t *was = table_reread(table, rows_of(step), before, error);
    json_auto_t *is =
        was && table_restore(table, json_object_get(step, "after"), json_object_get(step, "before"), error)
            ? table_reread(table, rows_of(step), after, error)
            : NULL;
    if (!is)
        return false;
    json_t *inverse = json_pack("{s:O, s:O}", "before", was, "after", is);
    field_copy(inverse, step, "schema", "table", "scope", NULL);
    json_array_append_new(steps, inverse);
    rows_report(result, work, field_text_or(step, "table", ""), before, after);
    return true;
}

static json_t *undo(Call *call, const json_t *changes, GError **error)
{
    json_auto_t *records = json_array(), *ids = json_array(), *steps = json_array(), *result = json_object();
    FOR_JSON(change, changes) {
        json_array_append(ids, json_object_get(change, "change_id"));
        if (json_array_append_new(records, load(call, change, error)) < 0)
            return NULL;
    }
    g_autoptr(DbWork) work = db_work_begin(call, ACCESS_RESTORE, WRITE_SECONDS, NULL, NULL, error);
    if (!work)
        return NULL;
    g_autoptr(GError) failure = NULL;
    FOR_JSON(saved, records)
        for (size_t i = json_array_size(json_object_get(saved, "steps")); !failure && i-- > 0;)
            undo_step(work, saved, json_array_get(json_object_get(saved, "steps"), i), steps, result, &failure);
    if (failure && error_is(failure, JISR_ERROR_UNSUPPORTED))
        return fail_null(error, JISR_ERROR_CONFLICT, "Nothing was undone, because now %s.", failure->message);
    if (failure ? !fail_with(error, &failure) : !rows_commit(work, steps, ids, error))
        return NULL;
    json_object_update_new(result, json_pack("{s:O, s:o}", "undoes", ids, "recovery", recovery_of(steps)));
    return g_steal_pointer(&result);
}

const ChangeKind change_kind_rows = { .name = "rows", .settle = settle, .needs = needs, .undo = undo };
