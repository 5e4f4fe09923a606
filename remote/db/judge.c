#include "remote/db/judge.h"

#include "remote/wire/rows.h"

static const char *const forbidden_calls[] = {
    [ENGINE_MYSQL] =
        "load_file sleep benchmark get_lock release_lock release_all_locks master_pos_wait source_pos_wait "
        "master_gtid_wait wait_for_executed_gtid_set wait_until_sql_thread_after_gtids nextval setval sys_exec "
        "sys_eval",
    /* The catalog names the volatile ones. These are not marked so. */
    [ENGINE_POSTGRES] =
        "table_to_xml table_to_xml_and_xmlschema schema_to_xml schema_to_xml_and_xmlschema database_to_xml "
        "database_to_xml_and_xmlschema txid_current pg_current_xact_id crosstab crosstab2 crosstab3 crosstab4 "
        "connectby xpath_table",
    [ENGINE_SQLITE] = "fsdir zipfile readfile writefile edit load_extension fts3_tokenizer",
};

static const char harmless_volatile[] =
    "random random_normal clock_timestamp timeofday gen_random_uuid uuidv4 uuidv7 uuid_generate_v4 system bernoulli "
    "pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size pg_database_size pg_tablespace_size "
    "pg_blocking_pids pg_is_in_recovery pg_current_wal_lsn pg_last_wal_receive_lsn pg_last_wal_replay_lsn "
    "pg_last_xact_replay_timestamp pg_lock_status pg_partition_tree pg_partition_ancestors pg_sequence_last_value "
    "pg_current_wal_insert_lsn pg_current_wal_flush_lsn pg_is_wal_replay_paused pg_ls_waldir "
    "pg_prepared_xact pg_safe_snapshot_blocking_pids pg_notification_queue_usage "
    "pg_stat_statements current_query pg_jit_available pg_xact_commit_timestamp gen_salt gen_random_bytes";

static const char pragmas_with_argument[] = "table_info table_xinfo table_list index_list index_info index_xinfo "
                                            "foreign_key_list foreign_key_check integrity_check quick_check";
static const char pragmas_alone[] =
    "application_id auto_vacuum busy_timeout cache_size collation_list compile_options data_version database_list "
    "encoding foreign_keys freelist_count function_list journal_mode journal_size_limit locking_mode max_page_count "
    "mmap_size "
    "module_list page_count page_size pragma_list schema_version synchronous temp_store user_version "
    "wal_autocheckpoint";

static bool refuse(const char *why, const char *word, GError **error)
{
    return fail(error, JISR_ERROR_REFUSED,
                "db_query only reads, and \"%.60s\" %s. Nothing was run. It takes SELECT, WITH, VALUES, TABLE, SHOW, "
                "DESCRIBE, EXPLAIN and reading PRAGMAs. To change rows, call db_write in a chain.",
                word, why);
}

/* A write can follow a WITH list, or be one of its members. */
static bool starts_write(const Sql *sql, int at)
{
    if (!sql_is(sql, at - 1, "( )"))
        return false;
    /* Stopping at a second UPDATE keeps a statement that is full of them from taking quadratic time. */
    if (sql_is(sql, at, "update"))
        return sql_find(sql, at + 1, "set update") < sql->count;
    return sql_is(sql, at, "delete") &&
           (sql->engine != ENGINE_POSTGRES ||
            (sql_is(sql, at + 1, "from") && sql_is(sql, at - 1, "(") == sql_is(sql, at - 2, "as materialized")));
}

static bool judge_query(const Sql *sql, int first, GError **error)
{
    while (sql_is(sql, first, "("))
        first++;
    if (!sql_is(sql, first, "select with values table"))
        return refuse("starts no query", sql_token(sql, first)->text, error);
    for (int at = first; at < sql->count; at++) {
        if (sql->engine == ENGINE_MYSQL && sql_is(sql, at, "outfile dumpfile") &&
            sql_token(sql, at + 1)->kind == TOKEN_STRING)
            return refuse("writes a file", sql->tokens[at].text, error);
        /* PostgreSQL takes any keyword for a column's name after AS. */
        if (sql->engine == ENGINE_POSTGRES && sql_is(sql, at - 1, "as") && !sql_is(sql, at - 2, "as"))
            continue;
        if (sql_is(sql, at, "into") || starts_write(sql, at) ||
            (sql_is(sql, at - 1, ")") && sql_is(sql, at, "insert replace") && sql->engine == ENGINE_MYSQL &&
             sql_is_name(sql, at + 1) && !sql_is(sql, at + 1, "from")))
            return refuse("writes", sql->tokens[at].text, error);
        if ((sql_is(sql, at, "for") && sql_is(sql, at + 1, "update share no key")) ||
            (sql_is(sql, at, "lock") && sql_is(sql, at + 1, "in") && sql_is(sql, at + 2, "share")))
            return refuse("starts a clause that locks rows", sql->tokens[at].text, error);
        if (sql_is(sql, at, "procedure") && sql->engine == ENGINE_MYSQL)
            return refuse("runs a procedure", sql->tokens[at].text, error);
    }
    return true;
}

static bool judge_explained_write(const Sql *sql, GError **error)
{
    for (int at = 1; at < sql->verb; at++)
        if (words_have("analyze analyse", sql->tokens[at].folded))
            return refuse("would run the write that it explains", sql->tokens[at].text, error);
    return sql->engine != ENGINE_MYSQL ||
           fail(error, JISR_ERROR_REFUSED,
                "MySQL explains no write in a read-only transaction. Nothing was run. EXPLAIN a SELECT with the same "
                "WHERE clause, or call db_write with dry_run.");
}

static bool judge_explain(const Sql *sql, GError **error)
{
    if (sql->verb)
        return judge_explained_write(sql, error);
    int at = 1;
    if (sql->engine == ENGINE_POSTGRES && sql_is(sql, at, "(") && !sql_is(sql, at + 1, "( select with values table"))
        at = sql->tokens[at].partner + 1;
    while (at + 1 < sql->count && sql_is(sql, at, SQL_EXPLAIN_OPTIONS))
        at++;
    int after_table = sql_is(sql, 2, ".") ? 4 : 2;
    bool describes = sql->engine == ENGINE_MYSQL && !sql_is(sql, 0, "analyze") && sql_is_name(sql, 1) &&
                     sql->count <= after_table + 1 &&
                     !sql_is(sql, 1, "select table update delete insert replace analyze");
    return describes || judge_query(sql, at, error);
}

static bool judge_pragma(const Sql *sql, GError **error)
{
    int name = sql_is(sql, 2, ".") ? 3 : 1;
    const char *word = sql_token(sql, name)->folded;
    return words_have(pragmas_with_argument, word) || (words_have(pragmas_alone, word) && sql->count == name + 1) ||
           refuse("is not a pragma that only reports, in this form", word, error);
}

static bool judge_show(const Sql *sql, GError **error)
{
    if (sql_is(sql, 1, "grants binlog relaylog") && !sql_is(sql, 2, "status"))
        return fail(error, JISR_ERROR_HIDDEN,
                    "That shows password hashes or hidden rows. For privileges, query "
                    "information_schema.user_privileges and schema_privileges.");
    if (sql_is(sql, 1, "create") && sql_is(sql, 2, "user server"))
        return fail(error, JISR_ERROR_HIDDEN, "That shows credentials, which are hidden.");
    int subquery = 1;
    while (subquery < sql->count && !sql_is(sql, subquery, "select"))
        subquery++;
    return subquery == sql->count || judge_query(sql, subquery, error);
}

bool judge_read(const Sql *sql, GError **error)
{
    bool sqlite = sql->engine == ENGINE_SQLITE;
    if (sql_is(sql, 0, sql->engine == ENGINE_MYSQL ? "explain describe desc analyze" : "explain"))
        return (!sql_is(sql, 0, "analyze") || !sql_is(sql, 1, "table") ||
                refuse("changes statistics", "ANALYZE TABLE", error)) &&
               judge_explain(sql, error);
    if (sql_is(sql, 0, sqlite ? "pragma" : "show"))
        return sqlite ? judge_pragma(sql, error) : judge_show(sql, error);
    return judge_query(sql, 0, error);
}

/* PostgreSQL reads x.f as f(x). */
static bool may_be_call(const Sql *sql, int at)
{
    return sql_is_name(sql, at) && !sql_is(sql, at - 1, "into") &&
           (sql_is(sql, at + 1, "(") || (sql->engine == ENGINE_POSTGRES && sql_is(sql, at - 1, ".")));
}

bool judge_calls(const Sql *sql, const json_t *suspects, const char *const *approved, GError **error)
{
    json_auto_t *names = json_object();
    FOR_JSON(row, suspects) {
        g_autofree char *name = sql_fold(cell(row, 0));
        json_object_set_new(names, name, json_true());
    }
    for (; approved && *approved; approved++) {
        g_autofree char *name = sql_fold(*approved);
        json_object_del(names, name);
    }
    for (int at = 0; at < sql->count; at++) {
        const char *name = sql->tokens[at].folded;
        if (!may_be_call(sql, at))
            continue;
        if (words_have(forbidden_calls[sql->engine], name))
            return fail(error, JISR_ERROR_REFUSED,
                        "%s() reaches files, takes locks, waits or runs other SQL. Nothing was run. Leave it out.",
                        name);
        if (json_object_get(names, name) && !(sql->engine == ENGINE_POSTGRES && words_have(harmless_volatile, name)))
            return fail(
                error, JISR_ERROR_REFUSED,
                "%s() may have effects that no rollback takes back. Nothing was run. Leave it out, or if it only "
                "reads, the owner can list it in the host's DB_FUNCTIONS setting.",
                name);
    }
    return true;
}

json_t *judge_call_names(const Sql *sql)
{
    return sql_names(sql, may_be_call);
}
