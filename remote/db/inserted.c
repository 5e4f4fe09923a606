#include "remote/db/inserted.h"

/* Such as 7, -7, 'a' or x'07'. */
static bool is_plain_value(const Sql *sql, int at, int end)
{
    TokenKind kind = sql_token(sql, end - 1)->kind;
    return end == at + 1 ? !sql_is_name(sql, at)
                         : end == at + 2 && sql_is(sql, at, kind == TOKEN_STRING ? "x" : "-") &&
                               (kind == TOKEN_STRING || kind == TOKEN_NUMBER);
}

static void note_key(const RowEdit *edit, const Table *table, json_t *key, const char *name, int at, int end)
{
    g_autofree char *value = is_plain_value(edit->sql, at, end) ? sql_slice(edit->sql, at, end) : NULL;
    FOR_TEXT(column, table->key)
        if (!g_ascii_strcasecmp(column, name))
            field_set_text(key, column, value);
}

/* The key columns that have plain values in the row of VALUES that opens at `row`. */
static json_t *key_in_values(const RowEdit *edit, const Table *table, int row)
{
    const Sql *sql = edit->sql;
    json_t *key = json_object();
    int list = edit->body, close = sql->tokens[row].partner;
    for (int at = row + 1, index = 0, end; at < close; at = end + 1, index++) {
        end = MIN(sql_find(sql, at, ","), close);
        note_key(edit, table, key,
                 sql_is(sql, list, "(") ? sql_token(sql, list + 1 + 2 * index)->text
                                        : cell(json_array_get(table->columns, index), COLUMN_NAME),
                 at, end);
    }
    return key;
}

/* The same for INSERT ... SET. */
static json_t *key_in_assignments(const RowEdit *edit, const Table *table)
{
    const Sql *sql = edit->sql;
    json_t *key = json_object();
    for (int at = edit->body + 1, end; at < edit->end; at = end + 1) {
        int equals = sql_find(sql, at, "= ,");
        end = MIN(sql_find(sql, at, ","), edit->end);
        if (equals < end)
            note_key(edit, table, key, sql->tokens[equals - 1].text, equals + 1, end);
    }
    return key;
}

char *inserted_given_keys(const RowEdit *edit, const Table *table)
{
    const Sql *sql = edit->sql;
    json_auto_t *rows = json_array(), *keys = json_object();
    if (sql_is(sql, edit->body, "set"))
        json_array_append_new(rows, key_in_assignments(edit, table));
    else
        for (int row = sql_find(sql, edit->body, "values value") + 1; sql_is(sql, row, "(");
             row = sql->tokens[row].partner + 2)
            json_array_append_new(rows, key_in_values(edit, table, row));
    FOR_JSON(key, rows) {
        if (json_object_size(key) != json_array_size(table->key))
            return NULL;
        g_autofree char *place = g_strdup_printf("%zu", key_index);
        json_object_set(keys, place, key);
    }
    return json_object_size(keys) ? table_match(table, keys) : NULL;
}

char *inserted_generated_keys(const Table *table)
{
    GString *condition = NULL;
    FOR_JSON(column, table->columns)
        if (g_str_equal(cell(column, COLUMN_EXTRA), "auto"))
            sql_add_name(condition = g_string_new("LAST_INSERT_ID() > 0 AND LAST_INSERT_ID() <= "), ENGINE_MYSQL,
                         cell(column, COLUMN_NAME));
    return condition ? g_string_free(condition, false) : NULL;
}
