/* db_schema: enough in one call to write a join. */
#include "gateway/tools/db/work.h"

#define SCHEMA_SECONDS 30
#define MEASURE_SECONDS 2

static void append(json_t *object, const char *key, const char *text, const char *suffix)
{
    const char *earlier = field_text(object, key);
    field_set_format(object, key, "%s%s%s%s", earlier ?: "", earlier ? ", " : "", text, suffix);
}

/* The last object of the list if it has this name, and otherwise a new one. */
static json_t *group(json_t *list, const char *name)
{
    if (!field_is(json_array_get(list, json_array_size(list) - 1), "name", name))
        json_array_append_new(list, json_pack("{s:s}", "name", name));
    return json_array_get(list, json_array_size(list) - 1);
}

static json_t *links_of(const json_t *rows, const json_t *tables)
{
    json_t *links = json_array();
    FOR_JSON(row, rows) {
        if (tables && !json_object_get(tables, cell(row, LINK_CHILD)) &&
            !json_object_get(tables, cell(row, LINK_PARENT)))
            continue;
        json_t *link = group(links, cell(row, LINK_NAME));
        g_autofree char *from = g_strconcat(cell(row, LINK_CHILD), ".", cell(row, LINK_CHILD_COLUMN), NULL),
                        *to = g_strconcat(cell(row, LINK_PARENT), ".", cell(row, LINK_PARENT_COLUMN), NULL);
        append(link, "from", from, "");
        append(link, "to", to, "");
        field_set_text(link, "on_delete", cell(row, LINK_ON_DELETE));
    }
    return links;
}

/* SQLite keeps no estimates, so its tables are measured for as long as that is quick. */
static void measure_sqlite(DbWork *work, json_t *tables, const char *key, void (*form)(GString *, const char *))
{
    auto_batch batch = batch_new();
    g_autoptr(GPtrArray) measured = g_ptr_array_new();
    FOR_JSON(table, tables) {
        if (!field_text(table, "columns"))
            continue;
        g_autoptr(GString) sql = g_string_new(NULL);
        form(sql, field_text(table, "name"));
        g_ptr_array_add(measured, table);
        batch_add(batch, "%s", sql->str);
    }
    Deadline soon = deadline_from(&work->deadline, MEASURE_SECONDS);
    session_run(work->session, batch, &soon, NULL);
    for (guint i = 0; i < measured->len; i++)
        if (json_array_size(batch_rows(batch, i)))
            field_set_int(measured->pdata[i], key,
                          g_ascii_strtoll(cell(json_array_get(batch_rows(batch, i), 0), 0), NULL, 10));
}

static void ask_rows(GString *sql, const char *table)
{
    sql_add_name(g_string_append(sql, "SELECT count(*) FROM "), ENGINE_SQLITE, table);
}

/* With its indexes, as on the other engines. */
static void ask_bytes(GString *sql, const char *table)
{
    g_string_append(sql,
                    "SELECT sum((SELECT pgsize FROM dbstat('main', 1) s WHERE s.name = m.name)) FROM sqlite_master m "
                    "WHERE m.rootpage > 0 AND m.tbl_name = ");
    sql_add_text(sql, ENGINE_SQLITE, table);
}

static bool describe_all(DbWork *work, json_t *result, GError **error)
{
    auto_batch batch = batch_new();
    for (Question question = ASK_SERVER; question <= ASK_ALL_LINKS; question++)
        catalog_ask(batch, work->engine, question, NULL, NULL);
    if (work->engine == ENGINE_SQLITE ? !session_run(work->session, batch, &work->deadline, error)
                                      : !db_work_finish(work, batch, error))
        return false;
    field_set_text(result, "version", cell(json_array_get(batch_rows(batch, 0), 0), 0));
    if (*cell(json_array_get(batch_rows(batch, 0), 0), 1) == '1')
        field_set_text(result, "note",
                       "This account is an admin. The owner can name a read-only one in the host's DB_KEYS setting.");
    g_autofree char *given = sql_fold(arg_text(work->call, "pattern") ?: ""),
                    *pattern = strpbrk(given, "*%") ? g_strdelimit(g_strdup(given), "%", '*')
                                                    : g_strconcat("*", given, "*", NULL);
    json_auto_t *by_name = json_object();
    json_t *tables = json_array();
    json_object_set_new(result, "tables", tables);
    FOR_JSON(row, batch_rows(batch, 1)) {
        g_autofree char *name = sql_fold(cell(row, 0));
        if (!g_pattern_match_simple(pattern, name))
            continue;
        json_t *table = group(tables, cell(row, 0));
        json_object_set(by_name, cell(row, 0), table);
        field_set_text(table, "kind", cell(row, 1));
        for (size_t i = 2; i < 4; i++)
            if (*cell(row, i))
                field_set_int(table, i == 2 ? "rows" : "bytes", g_ascii_strtoll(cell(row, i), NULL, 10));
        if (hiding_table(&work->hiding, "", name))
            field_set_flag(table, "hidden", true);
    }
    FOR_JSON(row, batch_rows(batch, 2))
        if (json_object_get(by_name, cell(row, 0)))
            append(json_object_get(by_name, cell(row, 0)), "columns", cell(row, 1),
                   *cell(row, 2) == '1'                                       ? " (key)"
                   : hiding_column(&work->hiding, cell(row, 0), cell(row, 1)) ? " (hidden)"
                                                                              : "");
    json_object_set_new(result, "foreign_keys", links_of(batch_rows(batch, 3), by_name));
    if (work->engine == ENGINE_SQLITE) {
        measure_sqlite(work, tables, "rows", ask_rows);
        measure_sqlite(work, tables, "bytes", ask_bytes);
    }
    return true;
}

static bool describe_table(DbWork *work, const char *given, json_t *result, GError **error)
{
    g_auto(GStrv) parts = g_strsplit_set(given, ".", 2);
    for (GStrv part = parts; *part; part++)
        g_strstrip(g_strdelimit(*part, "\"`", ' '));
    const char *name = parts[1] ?: parts[0];
    auto_batch batch = batch_new();
    for (Question question = ASK_COLUMNS; question <= ASK_LINKS; question++)
        catalog_ask_table(batch, work->engine, question, parts[1] ? parts[0] : NULL, name);
    if (!db_work_finish(work, batch, error))
        return false;
    if (!json_array_size(batch_rows(batch, 0)))
        return fail(error, JISR_ERROR_NOT_FOUND,
                    "There is no table \"%.100s\". Call db_schema without `table` to list them.", given);
    json_t *columns = json_array(), *indexes = json_array();
    FOR_JSON(row, batch_rows(batch, 0))
        json_array_append_new(
            columns, json_pack("{s:s, s:s, s:b, s:s*, s:s*, s:o*}", "name", cell(row, COLUMN_NAME), "type",
                               cell(row, COLUMN_TYPE), "nullable", *cell(row, COLUMN_NULLABLE) == '1', "default",
                               json_string_value(json_array_get(row, COLUMN_DEFAULT)), "extra",
                               json_string_value(json_array_get(row, COLUMN_EXTRA)), "hidden",
                               hiding_column(&work->hiding, name, cell(row, COLUMN_NAME)) ? json_true() : NULL));
    FOR_JSON(row, batch_rows(batch, 1)) {
        field_set_text(group(indexes, cell(row, INDEX_NAME)), "kind", cell(row, INDEX_KIND));
        append(group(indexes, cell(row, INDEX_NAME)), "columns", cell(row, INDEX_COLUMN), "");
    }
    json_object_update_new(result, json_pack("{s:s, s:o, s:o, s:o}", "table", name, "columns", columns, "indexes",
                                             indexes, "foreign_keys", links_of(batch_rows(batch, 2), NULL)));
    return true;
}

static json_t *db_schema(Call *call, GError **error)
{
    g_autoptr(DbWork) work = db_work_begin(call, ACCESS_READ, SCHEMA_SECONDS, NULL, NULL, error);
    if (!work)
        return NULL;
    const char *table = arg_text(call, "table");
    json_auto_t *result =
        json_pack("{s:s, s:s*}", "engine", engine_names[work->engine], "database", work->session->endpoint->database);
    return (table && *table ? describe_table(work, table, result, error) : describe_all(work, result, error))
               ? g_steal_pointer(&result)
               : NULL;
}

const Tool tool_db_schema = {
    .name = "db_schema",
    .title = "Describe the database",
    .summary = "List tables with their columns, sizes and foreign keys; with `table`, its types, defaults and indexes.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST,
    .params = PARAMS(
        { "table", PARAM_TEXT, OPTIONAL, "One table, as NAME or SCHEMA.NAME." },
        { "pattern", PARAM_TEXT, OPTIONAL, "List only tables whose name holds this, or matches it with * or %." }),
    .run = db_schema,
};
