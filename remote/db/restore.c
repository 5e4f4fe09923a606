#include "remote/db/restore.h"

#include "remote/db/order.h"

/* Which of the rows wait for which: a row comes after the one that it refers to. */
static json_t *parents_of(const Table *table, json_t *images)
{
    json_auto_t *all = table_self_references(table);
    json_t *waits = json_object();
    FOR_JSON(referrer, all)
        order_tie(waits, images, json_object_get(referrer, "theirs"), images, json_object_get(referrer, "own"));
    return waits;
}

static void add_insert(Batch *batch, const Table *table, json_t *images)
{
    json_auto_t *waits = parents_of(table, images), *order = order_rows(images, waits);
    json_auto_t *names = json_array();
    FOR_JSON(column, table->columns)
        json_array_append(names, json_array_get(column, COLUMN_NAME));
    g_autoptr(GString) sql = g_string_new(NULL);
    table_add_names(sql, table->engine, names);
    const char *separator = table->engine == ENGINE_POSTGRES ? " OVERRIDING SYSTEM VALUE VALUES " : " VALUES ";
    FOR_TEXT(key, order) {
        table_add_values(g_string_append(sql, separator), json_object_get(images, key), names);
        separator = ", ";
    }
    batch_add(batch, "INSERT %sINTO %s %s", table->engine == ENGINE_SQLITE ? "OR ABORT " : "", table->quoted, sql->str);
}

static char *match_one(const Table *table, const char *key, json_t *image)
{
    json_auto_t *one = json_pack("{s:O}", key, image);
    return table_match(table, one);
}

static void add_delete(Batch *batch, const Table *table, json_t *images)
{
    json_auto_t *waits = parents_of(table, images), *order = order_rows(images, waits);
    if (!json_object_size(waits)) {
        g_autofree char *condition = table_match(table, images);
        batch_add(batch, "DELETE FROM %s WHERE %s", table->quoted, condition);
        return;
    }
    for (size_t i = json_array_size(order); i-- > 0;) {
        g_autofree char *condition = match_one(table, cell(order, i), json_object_get(images, cell(order, i)));
        batch_add(batch, "DELETE FROM %s WHERE %s", table->quoted, condition);
    }
}

/* A column that stamps itself is set even if it does not differ, which keeps it from doing so. */
static void add_update(Batch *batch, const Table *table, const char *key, const json_t *from, json_t *to)
{
    g_autoptr(GString) sets = g_string_new(NULL);
    FOR_JSON(column, table->columns) {
        const char *name = cell(column, COLUMN_NAME), *value = field_text_or(to, name, "NULL");
        if (field_is(from, name, value) && !g_str_equal(cell(column, COLUMN_EXTRA), "on update"))
            continue;
        sql_add_name(g_string_append(sets, sets->len ? ", " : ""), table->engine, name);
        g_string_append_printf(sets, " = %s", value);
    }
    g_autofree char *condition = match_one(table, key, to);
    if (sets->len)
        batch_add(batch, "UPDATE %s%s SET %s WHERE %s", table->engine == ENGINE_SQLITE ? "OR ABORT " : "",
                  table->quoted, sets->str, condition);
}

/* A row gets a unique value back only after the row that holds it now has let go. */
static void add_updates(Batch *batch, const Table *table, json_t *from, json_t *to)
{
    json_auto_t *waits = json_object(), *names = json_array();
    FOR_JSON(row, table->indexes) {
        json_array_append(names, json_array_get(row, INDEX_COLUMN));
        if (g_str_equal(cell(row, INDEX_NAME), cell(json_array_get(table->indexes, row_index + 1), INDEX_NAME)))
            continue;
        if (!g_str_equal(cell(row, INDEX_KIND), "index"))
            order_tie(waits, to, names, from, names);
        json_array_clear(names);
    }
    /* Only a deferrable constraint lets rows exchange values, and then no order will do. */
    if (table->engine == ENGINE_POSTGRES)
        batch_add(batch, "SET CONSTRAINTS ALL DEFERRED");
    json_auto_t *order = order_rows(to, waits);
    FOR_TEXT(key, order)
        add_update(batch, table, key, json_object_get(from, key), json_object_get(to, key));
}

static json_t *differing_columns(const Table *table, json_t *from, const json_t *to)
{
    json_t *names = json_array(), *image;
    const char *key;
    FOR_JSON(column, table->columns)
        json_object_foreach(from, key, image)
            if (!field_is(json_object_get(to, key), cell(column, COLUMN_NAME),
                          field_text_or(image, cell(column, COLUMN_NAME), "NULL"))) {
                json_array_append(names, json_array_get(column, COLUMN_NAME));
                break;
            }
    return names;
}

static bool check_rows(const Table *table, json_t *all, const json_t *expected, const char *complaint, GError **error)
{
    json_auto_t *now = table_reread(table, all, NULL, error);
    return now &&
           (json_equal(now, expected) ||
            fail(error, JISR_ERROR_CONFLICT,
                 "Rows of %s %s. Nothing was undone. Look at them with db_query, and put them right with db_write.",
                 table->quoted, complaint));
}

bool table_restore(const Table *table, json_t *from, json_t *to, GError **error)
{
    json_t *all = json_object_size(to) ? to : from;
    EditVerb verb = !json_object_size(from) ? EDIT_INSERT : json_object_size(to) ? EDIT_UPDATE : EDIT_DELETE;
    if (!json_object_size(all))
        return true;
    json_auto_t *assigned = verb == EDIT_UPDATE ? differing_columns(table, from, to) : NULL;
    if (!table_check_capturable(table, verb, error) ||
        !check_rows(table, all, from, "have changed since, or the table's columns have", error) ||
        (verb != EDIT_INSERT && !table_check_followers(table, from, assigned, error)))
        return false;
    auto_batch batch = batch_new();
    if (verb == EDIT_INSERT)
        add_insert(batch, table, to);
    else if (verb == EDIT_DELETE)
        add_delete(batch, table, from);
    else
        add_updates(batch, table, from, to);
    return (!batch->len || session_run(table->session, batch, table->deadline, error)) &&
           check_rows(table, all, to, "can no longer hold their old values exactly", error);
}
