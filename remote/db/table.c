#include "remote/db/table.h"

#include "remote/db/catalog.h"
#include "remote/db/order.h"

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
    table->indexes = json_incref(batch_rows(batch, 2));
    table->key = find_key(table, table->indexes);
    table->links = json_incref(batch_rows(batch, 3));
    table->obstacles = json_incref(batch_rows(batch, 4));
    return g_steal_pointer(&table);
}

void table_free(Table *table)
{
    json_t *parts[] = { table->columns, table->indexes, table->links, table->obstacles, table->key };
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

/* The foreign keys that refer to the table, as {"link": a row of the catalog, "own", "theirs": names}. A generated
 * column is missing from "own". */
static json_t *referrers(const Table *table)
{
    json_t *list = json_array();
    const json_t *last = NULL;
    FOR_JSON(link, table->links) {
        if (*cell(link, 8) != '1')
            continue;
        if (!last || !g_str_equal(cell(link, 0), cell(last, 0)) || !g_str_equal(cell(link, 1), cell(last, 1)) ||
            !g_str_equal(cell(link, 2), cell(last, 2)))
            json_array_append_new(list, json_pack("{s:O, s:[], s:[]}", "link", link, "own", "theirs"));
        last = link;
        const json_t *referrer = json_array_get(list, json_array_size(list) - 1);
        json_array_append(json_object_get(referrer, "own"), json_array_get(column_named(table, cell(link, 5)), 0));
        json_array_append(json_object_get(referrer, "theirs"), json_array_get(link, 3));
    }
    return list;
}

static bool refers_to_itself(const json_t *referrer)
{
    return *cell(json_object_get(referrer, "link"), 9) == '1';
}

static bool overlap(const json_t *names, const json_t *others)
{
    FOR_TEXT(name, names)
        if (json_has_text(others, name))
            return true;
    return false;
}

bool table_check_followers(const Table *table, json_t *images, const json_t *assigned, GError **error)
{
    json_auto_t *all = referrers(table), *asked = json_array();
    auto_batch batch = batch_new();
    size_t rule = assigned ? 7 : 6;
    FOR_JSON(referrer, all) {
        json_t *link = json_object_get(referrer, "link");
        const json_t *own = json_object_get(referrer, "own"), *theirs = json_object_get(referrer, "theirs");
        bool known = json_array_size(own) == json_array_size(theirs);
        if ((assigned && known && !overlap(own, assigned)) || g_str_equal(cell(link, rule), "RESTRICT") ||
            g_str_equal(cell(link, rule), "NO ACTION"))
            continue;
        /* Rows that are deleted together may refer to one another. */
        g_autofree char *child = quote_table(table->engine, cell(link, 1), cell(link, 2)),
                        *condition = known ? match(table->engine, theirs, own, images) : g_strdup("1 = 1"),
                        *saved = table_match(table, !assigned && refers_to_itself(referrer) ? images : NULL);
        batch_add(batch, "SELECT 1 FROM %s WHERE %s AND NOT (%s) LIMIT 1%s", child, condition, saved,
                  table->engine == ENGINE_MYSQL ? " LOCK IN SHARE MODE" : "");
        json_array_append(asked, link);
    }
    if (batch->len && !session_run(table->session, batch, table->deadline, error))
        return false;
    FOR_JSON(link, asked)
        if (json_array_size(batch_rows(batch, link_index)))
            return fail(error, JISR_ERROR_UNSUPPORTED,
                        "the foreign key %s (%s) would also change rows of %s; change or delete those first",
                        cell(link, 0), cell(link, rule), cell(link, 2));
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
    if (batch_truncated(batch, 0))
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

/* Which of the rows wait for which: a row comes after the one that it refers to. */
static json_t *parents_of(const Table *table, json_t *images)
{
    json_auto_t *all = referrers(table);
    json_t *waits = json_object();
    FOR_JSON(referrer, all)
        if (refers_to_itself(referrer))
            order_tie(waits, images, json_object_get(referrer, "theirs"), images, json_object_get(referrer, "own"));
    return waits;
}

static void add_insert(Batch *batch, const Table *table, json_t *images)
{
    json_auto_t *waits = parents_of(table, images), *order = order_rows(images, waits);
    json_auto_t *names = json_array();
    FOR_JSON(column, table->columns)
        json_array_append(names, json_array_get(column, 0));
    g_autoptr(GString) sql = g_string_new(NULL);
    add_names(sql, table->engine, names);
    const char *separator = table->engine == ENGINE_POSTGRES ? " OVERRIDING SYSTEM VALUE VALUES " : " VALUES ";
    FOR_TEXT(key, order) {
        add_values(g_string_append(sql, separator), json_object_get(images, key), names);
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
        const char *name = cell(column, 0), *value = field_text_or(to, name, "NULL");
        if (field_is(from, name, value) && !g_str_equal(cell(column, 4), "on update"))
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
        json_array_append(names, json_array_get(row, 2));
        if (g_str_equal(cell(row, 0), cell(json_array_get(table->indexes, row_index + 1), 0)))
            continue;
        if (!g_str_equal(cell(row, 1), "index"))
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
            if (!field_is(json_object_get(to, key), cell(column, 0), field_text_or(image, cell(column, 0), "NULL"))) {
                json_array_append(names, json_array_get(column, 0));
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
