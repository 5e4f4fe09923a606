#include "remote/db/table.h"

#include "remote/db/catalog.h"

#define SHOWN_CHARACTERS 200

static const json_t *column_named(const Table *table, const char *name)
{
    FOR_JSON(column, table->columns)
        if (g_ascii_strcasecmp(cell(column, 0), name) == 0 &&
            (table->engine != ENGINE_POSTGRES || g_str_equal(cell(column, 0), name)))
            return column;
    return NULL;
}

/* The primary key, or else the first unique index whose columns cannot be NULL. */
static json_t *find_key(const Table *table, const json_t *indexes)
{
    json_t *key = json_array();
    bool fit = true;
    FOR_JSON(row, indexes) {
        const json_t *column = column_named(table, cell(row, 2));
        fit &= column && *cell(column, 2) == '0' && *cell(row, 3) == '0' && !g_str_equal(cell(row, 1), "index");
        json_array_append(key, json_array_get(column, 0));
        if (g_str_equal(cell(row, 0), cell(json_array_get(indexes, row_index + 1), 0)))
            continue;
        if (fit)
            break;
        json_array_clear(key);
        fit = true;
    }
    return key;
}

static char *quote_table(EngineKind engine, const char *schema, const char *name)
{
    GString *quoted = g_string_new(NULL);
    if (schema) {
        sql_add_name(quoted, engine, schema);
        g_string_append_c(quoted, '.');
    }
    sql_add_name(quoted, engine, name);
    return g_string_free(quoted, false);
}

const char *table_lock_clause(const Table *table)
{
    return table->engine == ENGINE_SQLITE ? "" : " FOR UPDATE";
}

Table *table_open(Session *session, const char *schema, const char *name, const Deadline *deadline, GError **error)
{
    EngineKind engine = session->endpoint->engine;
    g_autoptr(Table) table = g_new(Table, 1);
    *table = (Table){ session, deadline, engine, quote_table(engine, schema, name), json_array() };
    auto_batch batch = batch_new();
    if (engine == ENGINE_POSTGRES)
        batch_add(batch, "LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE", table->quoted);
    else
        batch_add(batch, "SELECT 1 FROM %s LIMIT 0%s", table->quoted, table_lock_clause(table));
    for (Question question = ASK_COLUMNS; question <= ASK_OBSTACLES; question++)
        catalog_ask_table(batch, engine, question, schema, name);
    if (!session_run(session, batch, deadline, error))
        return NULL;
    FOR_JSON(column, batch_rows(batch, 1))
        if (!g_str_equal(cell(column, 4), "generated"))
            json_array_append(table->columns, column);
    table->key = find_key(table, batch_rows(batch, 2));
    table->links = json_incref(batch_rows(batch, 3));
    table->obstacles = json_incref(batch_rows(batch, 4));
    return g_steal_pointer(&table);
}

void table_free(Table *table)
{
    json_t *parts[] = { table->columns, table->links, table->obstacles, table->key };
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        json_decref(parts[i]);
    g_free(table->quoted);
    g_free(table);
}

bool table_check_capturable(const Table *table, EditVerb verb, GError **error)
{
    FOR_JSON(obstacle, table->obstacles)
        if (verb == EDIT_UPDATE ? strstr(cell(obstacle, 1), "update") != NULL
                                : strstr(cell(obstacle, 1), "insert") || strstr(cell(obstacle, 1), "delete"))
            return fail(error, JISR_ERROR_UNSUPPORTED, "of the table %s, %s", table->quoted, cell(obstacle, 0));
    return json_array_size(table->key) ||
           fail(error, JISR_ERROR_UNSUPPORTED, "the table %s has no primary key, and no unique key without NULLs",
                table->quoted);
}

static void add_names(GString *out, EngineKind engine, const json_t *names)
{
    FOR_JSON(name, names)
        sql_add_name(g_string_append(out, name_index ? ", " : "("), engine, json_string_value(name));
    g_string_append_c(out, ')');
}

static void add_values(GString *out, const json_t *image, const json_t *names)
{
    FOR_JSON(name, names)
        g_string_append_printf(out, "%s%s", name_index ? ", " : "(",
                               field_text_or(image, json_string_value(name), "NULL"));
    g_string_append_c(out, ')');
}

/* (names) IN (the values that `sources` have in each image) */
static char *match(EngineKind engine, const json_t *names, const json_t *sources, json_t *images)
{
    if (!json_object_size(images))
        return g_strdup("1 = 0");
    GString *out = g_string_new(NULL);
    add_names(out, engine, names);
    const char *key, *separator = " IN (";
    json_t *image;
    json_object_foreach(images, key, image) {
        add_values(g_string_append(out, separator), image, sources);
        separator = ", ";
    }
    return g_string_free(g_string_append_c(out, ')'), false);
}

char *table_match(const Table *table, json_t *images)
{
    return match(table->engine, table->key, table->key, images);
}

bool table_check_followers(const Table *table, json_t *images, const RowEdit *edit, GError **error)
{
    json_auto_t *own = json_array(), *theirs = json_array(), *asked = json_array();
    auto_batch batch = batch_new();
    bool touched = !edit, known = true;
    FOR_JSON(link, table->links) {
        const json_t *column = column_named(table, cell(link, 5));
        json_array_append(theirs, json_array_get(link, 3));
        json_array_append(own, json_array_get(column, 0));
        known &= column != NULL;
        touched |= !column || (edit && row_edit_assigns(edit, cell(link, 5)));
        const json_t *next = json_array_get(table->links, link_index + 1);
        if (g_str_equal(cell(link, 0), cell(next, 0)) && g_str_equal(cell(link, 2), cell(next, 2)))
            continue;
        if (touched && *cell(link, 8) == '1' && !g_str_equal(cell(link, edit ? 7 : 6), "RESTRICT") &&
            !g_str_equal(cell(link, edit ? 7 : 6), "NO ACTION")) {
            g_autofree char *child = quote_table(table->engine, cell(link, 1), cell(link, 2)),
                            *condition = known ? match(table->engine, theirs, own, images) : g_strdup("1 = 1");
            batch_add(batch, "SELECT 1 FROM %s WHERE %s LIMIT 1%s", child, condition,
                      table->engine == ENGINE_MYSQL ? " LOCK IN SHARE MODE" : "");
            json_array_append(asked, link);
        }
        json_array_clear(own);
        json_array_clear(theirs);
        touched = !edit;
        known = true;
    }
    if (batch->len && !session_run(table->session, batch, table->deadline, error))
        return false;
    FOR_JSON(link, asked)
        if (json_array_size(batch_rows(batch, link_index)))
            return fail(error, JISR_ERROR_UNSUPPORTED,
                        "the foreign key %s (%s) would also change rows of %s; change or delete those first",
                        cell(link, 0), cell(link, edit ? 7 : 6), cell(link, 2));
    return true;
}

/* By the start of a MySQL type's name; @ is the column. FLOAT prints too few digits, and a TIMESTAMP's text is
 * ambiguous when the clocks go back. */
static const struct {
    const char *types, *literal;
} mysql_literals[] = {
    { "tinyint smallint mediumint int bigint decimal bit", "@ + 0" },
    { "float double", "CONCAT(@ + 0e0, IF(CONCAT(@ + 0e0) LIKE '%e%', '', 'e0'))" },
    { "timestamp", "IF(UNIX_TIMESTAMP(@) > 0, CONCAT('FROM_UNIXTIME(', UNIX_TIMESTAMP(@), ')'), QUOTE(@))" },
    { "date datetime time year json uuid inet4 inet6", "QUOTE(CONCAT(@))" },
};

static char *literal_of(EngineKind engine, const json_t *column)
{
    if (engine == ENGINE_POSTGRES)
        return g_strdup("pg_catalog.format('%L', @)");
    if (engine == ENGINE_SQLITE)
        return g_strdup("CASE WHEN typeof(@) = 'text' THEN '(CAST(x''' || hex(@) || ''' AS TEXT) || '''')' WHEN "
                        "typeof(@) = 'real' AND abs(@) = 9e999 THEN IIF(@ > 0, '9e999', '-9e999') ELSE quote(@) END");
    g_autofree char *type = g_strndup(cell(column, 1), strcspn(cell(column, 1), "( "));
    for (size_t i = 0; i < G_N_ELEMENTS(mysql_literals); i++)
        if (words_have(mysql_literals[i].types, type))
            return g_strdup_printf("IF(@ IS NULL, 'NULL', CONVERT(%s USING utf8mb4))", mysql_literals[i].literal);
    /* A value over max_allowed_packet yields NULL here, which is refused. */
    return g_strdup_printf("IF(@ IS NULL, 'NULL', CONCAT('%s%s x''', HEX(@), ''''))", *cell(column, 5) ? "_" : "",
                           cell(column, 5));
}

static void add_image_list(GString *out, const Table *table)
{
    FOR_JSON(column, table->columns) {
        g_autofree char *literal = literal_of(table->engine, column),
                        *both = g_strconcat(column_index ? ", " : "", literal, ", @", NULL);
        for (const char *at = both; *at; at++)
            *at == '@' ? sql_add_name(out, table->engine, cell(column, 0)) : (void)g_string_append_c(out, *at);
    }
}

static bool add_image(const Table *table, const json_t *row, json_t *images, json_t *shown, GError **error)
{
    json_auto_t *image = json_object(), *plain = json_object();
    FOR_JSON(column, table->columns) {
        const char *literal = cell(row, 2 * column_index),
                   *text = json_string_value(json_array_get(row, 2 * column_index + 1));
        if (!*literal || (json_has_text(table->key, cell(column, 0)) && !text))
            return fail(error, JISR_ERROR_UNSUPPORTED, "a value of %s is too large to save, or is a NULL in the key",
                        cell(column, 0));
        json_object_set(image, cell(column, 0), json_array_get(row, 2 * column_index));
        bool cut = text && g_utf8_strlen(text, -1) > SHOWN_CHARACTERS;
        json_object_set_new(plain, cell(column, 0), cut ? json_sprintf("%.*s…", (int)(g_utf8_offset_to_pointer(text, SHOWN_CHARACTERS) - text), text) : json_string(text) ?: json_null());
    }
    g_autoptr(GString) key = g_string_new(NULL);
    add_values(key, image, table->key);
    json_object_set(images, key->str, image);
    json_object_set(shown, key->str, plain);
    return true;
}

json_t *table_capture(const Table *table, const char *before, const char *after, gint64 limit, json_t *shown,
                      GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    add_image_list(list, table);
    auto_batch batch = batch_new();
    batch_add(batch, "%s %s %s", before, list->str, after);
    batch_step(batch, 0)->caps = (Caps){ limit, (gint64)2 * IMAGE_BYTES_MAX, G_MAXINT };
    if (!session_run(table->session, batch, table->deadline, error))
        return NULL;
    if (field_flag(batch_step(batch, 0)->result, "truncated"))
        return (gint64)json_array_size(batch_rows(batch, 0)) < limit
                   ? fail_null(
                         error, JISR_ERROR_TOO_LARGE,
                         "These rows are too large to save at once. Nothing was changed. Change fewer in each call.")
                   : fail_null(error, JISR_ERROR_TOO_LARGE,
                               "The statement would change more than %d rows. Nothing was changed. Narrow it, or raise "
                               "max_rows.",
                               (int)limit);
    json_auto_t *images = json_object();
    FOR_JSON(row, batch_rows(batch, 0))
        if (!add_image(table, row, images, shown, error))
            return NULL;
    return g_steal_pointer(&images);
}

json_t *table_reread(const Table *table, json_t *images, json_t *shown, GError **error)
{
    g_autofree char *condition = table_match(table, images),
                    *rest = g_strconcat("FROM ", table->quoted, " WHERE ", condition, table_lock_clause(table), NULL);
    return table_capture(table, "SELECT", rest, G_MAXINT, shown, error);
}

static void add_insert(Batch *batch, const Table *table, json_t *images)
{
    json_auto_t *names = json_array();
    FOR_JSON(column, table->columns)
        json_array_append(names, json_array_get(column, 0));
    g_autoptr(GString) sql = g_string_new(NULL);
    add_names(sql, table->engine, names);
    const char *key, *separator = table->engine == ENGINE_POSTGRES ? " OVERRIDING SYSTEM VALUE VALUES " : " VALUES ";
    json_t *image;
    json_object_foreach(images, key, image) {
        add_values(g_string_append(sql, separator), image, names);
        separator = ", ";
    }
    batch_add(batch, "INSERT %sINTO %s %s", table->engine == ENGINE_SQLITE ? "OR ABORT " : "", table->quoted, sql->str);
}

/* A column that stamps itself is set even if it does not differ, which keeps it from doing so. */
static void add_update(Batch *batch, const Table *table, const char *key, const json_t *from, json_t *to)
{
    g_autoptr(GString) sets = g_string_new(NULL);
    FOR_JSON(column, table->columns) {
        const char *name = cell(column, 0), *value = field_text_or(to, name, "NULL");
        if (field_is(from, name, value) && !g_str_equal(cell(column, 4), "on update"))
            continue;
        sql_add_name(g_string_append(sets, sets->len ? ", " : ""), table->engine, name);
        g_string_append_printf(sets, " = %s", value);
    }
    json_auto_t *one = json_pack("{s:O}", key, to);
    g_autofree char *condition = table_match(table, one);
    if (sets->len)
        batch_add(batch, "UPDATE %s%s SET %s WHERE %s", table->engine == ENGINE_SQLITE ? "OR ABORT " : "",
                  table->quoted, sets->str, condition);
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
    if (!table_check_capturable(table, verb, error) ||
        !check_rows(table, all, from, "have changed since, or the table's columns have", error) ||
        (verb == EDIT_DELETE && !table_check_followers(table, from, NULL, error)))
        return false;
    auto_batch batch = batch_new();
    g_autofree char *condition = table_match(table, from);
    const char *key;
    json_t *image;
    if (verb == EDIT_INSERT)
        add_insert(batch, table, to);
    else if (verb == EDIT_DELETE)
        batch_add(batch, "DELETE FROM %s WHERE %s", table->quoted, condition);
    else
        json_object_foreach(to, key, image)
            add_update(batch, table, key, json_object_get(from, key), image);
    return (!batch->len || session_run(table->session, batch, table->deadline, error)) &&
           check_rows(table, all, to, "can no longer hold their old values exactly", error);
}
