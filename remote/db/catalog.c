#include "remote/db/catalog.h"

#include "remote/db/lexer.h"

/* clang-format off */
#define MY_TABLE(schema, table) schema " = COALESCE($1, DATABASE()) AND " table " = $2"
#define MY_OWN MY_TABLE("table_schema", "table_name")
#define MY_PARENT "(" MY_TABLE("k.referenced_table_schema", "k.referenced_table_name") ")"
#define MY_CHILD "(" MY_TABLE("k.table_schema", "k.table_name") ")"
#define MY_LINKS(sides) \
    "SELECT k.constraint_name, k.table_schema, k.table_name, k.column_name, k.referenced_table_name, " \
    "k.referenced_column_name, r.delete_rule, r.update_rule, " sides " FROM information_schema.key_column_usage k " \
    "JOIN information_schema.referential_constraints r ON r.constraint_schema = k.constraint_schema " \
    "AND r.constraint_name = k.constraint_name AND r.table_name = k.table_name " \
    "WHERE k.referenced_table_name IS NOT NULL AND "
/* In two halves, since MariaDB looks only at one schema when it is given by an equation. */
#define MY_NAMED(cells, rest) \
    "SELECT table_schema, table_name, 1, " cells " FROM " rest " table_schema = DATABASE() AND table_name IN ($1) " \
    "UNION ALL SELECT table_schema, table_name, 0, " cells " FROM " rest " table_schema IN ($1) " \
    "AND table_name IN ($1) AND NOT HEX(table_schema) <=> HEX(DATABASE())"

static const char *const mysql[ASK_COUNT] = {
    [ASK_NAMED_COLUMNS] = MY_NAMED("column_name, ordinal_position", "information_schema.columns WHERE"),
    [ASK_VIEWS] =
        MY_NAMED("view_definition",
                 "information_schema.views WHERE table_schema NOT IN ('information_schema', 'mysql', 'sys') AND"),
    [ASK_FUNCTIONS] =
        "SELECT routine_name FROM information_schema.routines WHERE routine_type = 'FUNCTION' "
        "AND routine_name IN ($1) AND (routine_schema <> 'sys' OR routine_name NOT LIKE 'format%')",
    [ASK_LOADED] = "SELECT name FROM mysql.func",
    [ASK_SERVER] =
        "SELECT VERSION(), EXISTS (SELECT 1 FROM information_schema.user_privileges "
        "WHERE privilege_type IN ('SUPER', 'FILE') AND REPLACE(grantee, '''', '') = CURRENT_USER())",
    [ASK_TABLES] =
        "SELECT table_name, COALESCE(engine, 'view'), table_rows, data_length + index_length "
        "FROM information_schema.tables WHERE table_schema = DATABASE() ORDER BY 1",
    [ASK_ALL_COLUMNS] =
        "SELECT table_name, column_name, column_key = 'PRI' FROM information_schema.columns "
        "WHERE table_schema = DATABASE() ORDER BY table_name, ordinal_position",
    [ASK_ALL_LINKS] =
        MY_LINKS("0") "k.table_schema = DATABASE() AND r.constraint_schema = DATABASE() "
        "ORDER BY 3, 1, k.ordinal_position",
    [ASK_COLUMNS] =
        "SELECT column_name, column_type, is_nullable = 'YES', column_default, "
        "CASE WHEN extra REGEXP '(VIRTUAL|STORED) GENERATED' THEN 'generated' "
        "WHEN extra LIKE '%auto_increment%' THEN 'auto' WHEN extra LIKE '%on update%' THEN 'on update' END, "
        "character_set_name FROM information_schema.columns WHERE " MY_OWN " ORDER BY ordinal_position",
    [ASK_INDEXES] =
        "SELECT index_name, IF(index_name = 'PRIMARY', 'primary', IF(non_unique, 'index', 'unique')), column_name, 0 "
        "FROM information_schema.statistics WHERE " MY_OWN " "
        "ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index",
    [ASK_LINKS] =
        MY_LINKS(MY_PARENT ", " MY_CHILD) "(" MY_PARENT " OR " MY_CHILD ") ORDER BY 2, 3, 1, k.ordinal_position",
    [ASK_OBSTACLES] =
        "SELECT CONCAT('it is not a plain InnoDB table, but ', COALESCE(engine, ''), ' ', table_type), "
        "'insert update delete' FROM information_schema.tables "
        "WHERE " MY_OWN " AND (table_type <> 'BASE TABLE' OR engine <> 'InnoDB') "
        "UNION ALL SELECT CONCAT('it has the trigger ', trigger_name), LOWER(event_manipulation) "
        "FROM information_schema.triggers WHERE " MY_TABLE("event_object_schema", "event_object_table"),
};

#define PG_TABLE "to_regclass(COALESCE(quote_ident($1) || '.', '') || quote_ident($2))"
#define PG_OWN \
    "c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition " \
    "AND c.relnamespace::regnamespace::text !~ '^(pg_|information_schema$)'"
#define PG_RULE(column) \
    "CASE " column " WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL' WHEN 'd' THEN 'SET DEFAULT' " \
    "WHEN 'r' THEN 'RESTRICT' ELSE 'NO ACTION' END"
#define PG_LINKS(sides) \
    "SELECT k.conname, n.nspname, c.relname, a.attname, k.confrelid::regclass, b.attname, " \
    PG_RULE("k.confdeltype") ", " PG_RULE("k.confupdtype") ", " sides " FROM pg_constraint k " \
    "JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace " \
    "CROSS JOIN unnest(k.conkey, k.confkey) WITH ORDINALITY u(own, other, place) " \
    "JOIN pg_attribute a ON (a.attrelid, a.attnum) = (k.conrelid, u.own) " \
    "JOIN pg_attribute b ON (b.attrelid, b.attnum) = (k.confrelid, u.other) WHERE k.contype = 'f' "
#define PG_NAMED(cells) \
    "SELECT n.nspname, c.relname, pg_table_is_visible(c.oid)::int, " cells " FROM pg_class c " \
    "JOIN pg_namespace n ON n.oid = c.relnamespace "

static const char *const postgres[ASK_COUNT] = {
    [ASK_NAMED_COLUMNS] =
        PG_NAMED("a.attname, a.attnum") "JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 "
        "WHERE c.relname IN ($1)",
    [ASK_VIEWS] =
        PG_NAMED("COALESCE('SELECT * FROM ' || i.inhparent::regclass, pg_get_viewdef(c.oid))")
        "LEFT JOIN pg_inherits i ON i.inhrelid = c.oid WHERE c.relname IN ($1) "
        "AND (c.relkind IN ('v', 'm') OR i.inhparent IS NOT NULL) "
        "AND n.nspname NOT IN ('pg_catalog', 'information_schema')",
    [ASK_FUNCTIONS] =
        "SELECT DISTINCT proname FROM pg_proc "
        "WHERE provolatile = 'v' AND prorettype <> 'trigger'::regtype AND proname IN ($1)",
    [ASK_SERVER] = "SELECT current_setting('server_version'), (current_setting('is_superuser') = 'on')::int",
    [ASK_TABLES] =
        "SELECT c.oid::regclass, CASE c.relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' "
        "WHEN 'f' THEN 'foreign' WHEN 'p' THEN 'partitioned' ELSE 'table' END, "
        "CASE WHEN c.reltuples >= 0 THEN c.reltuples::bigint ELSE pg_stat_get_live_tuples(c.oid) END, "
        "pg_total_relation_size(c.oid) FROM pg_class c WHERE " PG_OWN " ORDER BY c.oid::regclass::text",
    [ASK_ALL_COLUMNS] =
        "SELECT c.oid::regclass, a.attname, EXISTS (SELECT FROM pg_index i "
        "WHERE i.indrelid = c.oid AND i.indisprimary AND a.attnum = ANY (i.indkey))::int "
        "FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped "
        "WHERE " PG_OWN " ORDER BY c.oid, a.attnum",
    [ASK_ALL_LINKS] = PG_LINKS("0") "ORDER BY 3, k.oid, u.place",
    [ASK_COLUMNS] =
        "SELECT attname, format_type(atttypid, atttypmod), (NOT attnotnull)::int, pg_get_expr(adbin, adrelid), "
        "CASE WHEN attgenerated <> '' THEN 'generated' WHEN attidentity <> '' THEN 'auto' END, NULL "
        "FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) "
        "WHERE attrelid = " PG_TABLE " AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
    [ASK_INDEXES] =
        "SELECT indexrelid::regclass, "
        "CASE WHEN indisprimary THEN 'primary' WHEN indisunique THEN 'unique' ELSE 'index' END, "
        "COALESCE(attname::text, pg_get_indexdef(indexrelid, place, true)), "
        "(indpred IS NOT NULL OR NOT indisvalid)::int FROM pg_index CROSS JOIN generate_series(1, indnkeyatts) place "
        "LEFT JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[place - 1]) "
        "WHERE indrelid = " PG_TABLE " ORDER BY NOT indisprimary, indexrelid, place",
    [ASK_LINKS] =
        PG_LINKS("(k.confrelid = " PG_TABLE ")::int, (k.conrelid = " PG_TABLE ")::int")
        "AND " PG_TABLE " IN (k.conrelid, k.confrelid) ORDER BY k.oid, u.place",
    [ASK_OBSTACLES] =
        "SELECT 'it is a view, or a foreign, partitioned or inherited table', 'insert update delete' "
        "FROM pg_class WHERE oid = " PG_TABLE " AND (relkind <> 'r' OR relhassubclass) "
        "UNION ALL SELECT 'it has the trigger ' || tgname, concat_ws(' ', CASE WHEN tgtype & 4 > 0 THEN 'insert' END, "
        "CASE WHEN tgtype & 8 > 0 THEN 'delete' END, CASE WHEN tgtype & 16 > 0 THEN 'update' END) "
        "FROM pg_trigger WHERE tgrelid = " PG_TABLE " AND NOT tgisinternal AND tgenabled <> 'D' "
        "UNION ALL SELECT 'it has the rule ' || rulename, 'insert update delete' "
        "FROM pg_rewrite WHERE ev_class = " PG_TABLE,
};

#define LITE_OWN "m.type IN ('table', 'view') AND m.name NOT LIKE 'sqlite~_%' ESCAPE '~'"
#define LITE_PARENT "f.`table` = $2 COLLATE NOCASE"
#define LITE_CHILD "m.name = $2 COLLATE NOCASE"
#define LITE_LINKS(sides) \
    "SELECT m.name || '_' || f.id, 'main', m.name, f.`from`, f.`table`, " \
    "COALESCE(f.`to`, (SELECT name FROM pragma_table_info(f.`table`) WHERE pk = f.seq + 1)), " \
    "f.on_delete, f.on_update, " sides " FROM sqlite_master m, pragma_foreign_key_list(m.name) f " \
    "WHERE m.type = 'table' "

static const char *const sqlite[ASK_COUNT] = {
    [ASK_NAMED_COLUMNS] =
        "SELECT 'main', m.name, 1, c.name, c.cid + 1 FROM sqlite_master m, pragma_table_xinfo(m.name) c "
        "WHERE m.type IN ('table', 'view') AND m.name COLLATE NOCASE IN ($1) "
        "UNION ALL SELECT 'main', 'sqlite_dbpage', 1, 'data', 1",
    [ASK_VIEWS] = "SELECT 'main', name, 1, sql FROM sqlite_master WHERE type = 'view' AND name COLLATE NOCASE IN ($1)",
    [ASK_SERVER] = "SELECT sqlite_version(), 0",
    [ASK_TABLES] = "SELECT name, type, NULL, NULL FROM sqlite_master m WHERE " LITE_OWN " ORDER BY 1",
    [ASK_ALL_COLUMNS] =
        "SELECT m.name, c.name, c.pk > 0 FROM sqlite_master m, pragma_table_xinfo(m.name) c "
        "WHERE " LITE_OWN " AND m.rootpage > 0 ORDER BY m.name, c.cid",
    [ASK_ALL_LINKS] = LITE_LINKS("0") "ORDER BY 1, f.seq",
    [ASK_COLUMNS] =
        "SELECT name, type, NOT `notnull` AND NOT pk, dflt_value, CASE WHEN hidden THEN 'generated' END, NULL "
        "FROM pragma_table_xinfo($2)",
    [ASK_INDEXES] =
        "SELECT * FROM (SELECT 'PRIMARY', 'primary', name, 0 FROM pragma_table_info($2) WHERE pk ORDER BY pk) "
        "UNION ALL SELECT i.name, IIF(i.`unique`, 'unique', 'index'), COALESCE(c.name, '(expression)'), i.partial "
        "FROM pragma_index_list($2) i, pragma_index_info(i.name) c WHERE i.origin <> 'pk'",
    [ASK_LINKS] = LITE_LINKS(LITE_PARENT ", " LITE_CHILD) "AND (" LITE_PARENT " OR " LITE_CHILD ") ORDER BY 1, f.seq",
    [ASK_OBSTACLES] =
        "SELECT IIF(type = 'trigger', 'it has the trigger ' || name, 'it is a view or a virtual table'), "
        "IIF(type = 'trigger', lower(sql), 'insert update delete') "
        "FROM sqlite_master WHERE tbl_name = $2 COLLATE NOCASE AND rootpage = 0",
};
/* clang-format on */

guint catalog_ask(Batch *batch, EngineKind engine, Question question, const char *first, const char *second)
{
    static const char *const *const questions[] = {
        [ENGINE_MYSQL] = mysql, [ENGINE_POSTGRES] = postgres, [ENGINE_SQLITE] = sqlite
    };
    g_autoptr(GString) sql = g_string_new(NULL);
    for (const char *at = questions[engine][question] ?: "SELECT 1 WHERE false"; *at; at++) {
        if (*at == '$' && g_ascii_isdigit(at[1]))
            g_string_append(sql, *++at == '1' ? first : second);
        else
            g_string_append_c(sql, *at);
    }
    guint index = batch_add(batch, "%s", sql->str);
    batch_step(batch, index)->optional = question == ASK_LOADED;
    return index;
}

guint catalog_ask_names(Batch *batch, EngineKind engine, Question question, json_t *names)
{
    g_autoptr(GString) list = g_string_new("''");
    const char *name;
    json_t *unused;
    json_object_foreach(names, name, unused)
        sql_add_text(g_string_append_c(list, ','), engine, name);
    return catalog_ask(batch, engine, question, list->str, NULL);
}

guint catalog_ask_table(Batch *batch, EngineKind engine, Question question, const char *schema, const char *table)
{
    g_autoptr(GString) first = g_string_new(schema ? NULL : "NULL"), second = g_string_new(NULL);
    if (schema)
        sql_add_text(first, engine, schema);
    sql_add_text(second, engine, table);
    return catalog_ask(batch, engine, question, first->str, second->str);
}
