#include "remote/db/table.h"

#define SHOWN_CHARACTERS 200

static const json_t *column_named(const Table *table, const char *name)
{
    FOR_JSON(column, table->columns)
        if (g_ascii_strcasecmp(cell(column, COLUMN_NAME), name) == 0 &&
            (table->engine != ENGINE_POSTGRES || g_str_equal(cell(column, COLUMN_NAME), name)))
            return column;
    return NULL;
}

/* The primary key, or else the first unique index whose columns cannot be NULL. */
static json_t *find_key(const Table *table, const json_t *indexes)
{
    json_t *key = json_array();
    bool fit = true;
    FOR_JSON(row, indexes) {
        const json_t *column = column_named(table, cell(row, INDEX_COLUMN));
        fit &= column && *cell(column, COLUMN_NULLABLE) == '0' && *cell(row, INDEX_PARTIAL) == '0' &&
               !g_str_equal(cell(row, INDEX_KIND), "index");
        json_array_append(key, json_array_get(column, COLUMN_NAME));
        if (g_str_equal(cell(row, INDEX_NAME), cell(json_array_get(indexes, row_index + 1), INDEX_NAME)))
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
        if (!g_str_equal(cell(column, COLUMN_EXTRA), "generated"))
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

void table_add_names(GString *out, EngineKind engine, const json_t *names)
{
    FOR_JSON(name, names)
        sql_add_name(g_string_append(out, name_index ? ", " : "("), engine, json_string_value(name));
    g_string_append_c(out, ')');
}

void table_add_values(GString *out, const json_t *image, const json_t *names)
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
    table_add_names(out, engine, names);
    const char *key, *separator = " IN (";
    json_t *image;
    json_object_foreach(images, key, image) {
        table_add_values(g_string_append(out, separator), image, sources);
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
        if (*cell(link, LINK_TO_TABLE) != '1')
            continue;
        if (!last || !g_str_equal(cell(link, LINK_NAME), cell(last, LINK_NAME)) ||
            !g_str_equal(cell(link, LINK_CHILD_SCHEMA), cell(last, LINK_CHILD_SCHEMA)) ||
            !g_str_equal(cell(link, LINK_CHILD), cell(last, LINK_CHILD)))
            json_array_append_new(list, json_pack("{s:O, s:[], s:[]}", "link", link, "own", "theirs"));
        last = link;
        const json_t *referrer = json_array_get(list, json_array_size(list) - 1);
        json_array_append(json_object_get(referrer, "own"),
                          json_array_get(column_named(table, cell(link, LINK_PARENT_COLUMN)), COLUMN_NAME));
        json_array_append(json_object_get(referrer, "theirs"), json_array_get(link, LINK_CHILD_COLUMN));
    }
    return list;
}

static bool refers_to_itself(const json_t *referrer)
{
    return *cell(json_object_get(referrer, "link"), LINK_FROM_TABLE) == '1';
}

json_t *table_self_references(const Table *table)
{
    json_auto_t *all = referrers(table);
    json_t *list = json_array();
    FOR_JSON(referrer, all)
        if (refers_to_itself(referrer))
            json_array_append(list, referrer);
    return list;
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
    size_t rule = assigned ? LINK_ON_UPDATE : LINK_ON_DELETE;
    FOR_JSON(referrer, all) {
        json_t *link = json_object_get(referrer, "link");
        const json_t *own = json_object_get(referrer, "own"), *theirs = json_object_get(referrer, "theirs");
        bool known = json_array_size(own) == json_array_size(theirs);
        if ((assigned && known && !overlap(own, assigned)) || g_str_equal(cell(link, rule), "RESTRICT") ||
            g_str_equal(cell(link, rule), "NO ACTION"))
            continue;
        /* Rows that are deleted together may refer to one another. */
        g_autofree char *child = quote_table(table->engine, cell(link, LINK_CHILD_SCHEMA), cell(link, LINK_CHILD)),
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
                        cell(link, LINK_NAME), cell(link, rule), cell(link, LINK_CHILD));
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
    g_autofree char *type = g_strndup(cell(column, COLUMN_TYPE), strcspn(cell(column, COLUMN_TYPE), "( "));
    for (size_t i = 0; i < G_N_ELEMENTS(mysql_literals); i++)
        if (words_have(mysql_literals[i].types, type))
            return g_strdup_printf("IF(@ IS NULL, 'NULL', CONVERT(%s USING utf8mb4))", mysql_literals[i].literal);
    /* A value over max_allowed_packet yields NULL here, which is refused. */
    return g_strdup_printf("IF(@ IS NULL, 'NULL', CONCAT('%s%s x''', HEX(@), ''''))",
                           *cell(column, COLUMN_CHARSET) ? "_" : "", cell(column, COLUMN_CHARSET));
}

static void add_image_list(GString *out, const Table *table)
{
    FOR_JSON(column, table->columns) {
        g_autofree char *literal = literal_of(table->engine, column),
                        *both = g_strconcat(column_index ? ", " : "", literal, ", @", NULL);
        for (const char *at = both; *at; at++)
            *at == '@' ? sql_add_name(out, table->engine, cell(column, COLUMN_NAME))
                       : (void)g_string_append_c(out, *at);
    }
}

static json_t *shortened(const char *text)
{
    if (!text || g_utf8_strlen(text, -1) <= SHOWN_CHARACTERS)
        return json_string(text) ?: json_null();
    return json_sprintf("%.*s…", (int)(g_utf8_offset_to_pointer(text, SHOWN_CHARACTERS) - text), text);
}

static bool add_image(const Table *table, const json_t *row, json_t *images, json_t *shown, GError **error)
{
    json_auto_t *image = json_object(), *plain = json_object();
    FOR_JSON(column, table->columns) {
        const char *literal = cell(row, 2 * column_index),
                   *text = json_string_value(json_array_get(row, 2 * column_index + 1));
        if (!*literal || (json_has_text(table->key, cell(column, COLUMN_NAME)) && !text))
            return fail(error, JISR_ERROR_UNSUPPORTED, "a value of %s is too large to save, or is a NULL in the key",
                        cell(column, COLUMN_NAME));
        json_object_set(image, cell(column, COLUMN_NAME), json_array_get(row, 2 * column_index));
        json_object_set_new(plain, cell(column, COLUMN_NAME), shortened(text));
    }
    g_autoptr(GString) key = g_string_new(NULL);
    table_add_values(key, image, table->key);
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
