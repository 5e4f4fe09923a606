/* Hidden tables and columns. A hidden value may leave only as a whole column of the outermost SELECT, where it is
 * masked; no subquery can yield one, so subqueries need no tracing. */
#include "remote/db/judge.h"
#include "remote/db/session.h"

static const char *const hidden_tables[] = {
    "mysql.user",
    "mysql.global_priv",
    "mysql.servers",
    "mysql.password_history",
    "mysql.slave_master_info",
    "mysql.general_log",
    "mysql.column_stats",
    "information_schema.column_statistics",
    "information_schema.user_mapping_options",
    "pg_authid",
    "pg_shadow",
    "pg_user_mapping",
    "pg_user_mappings",
    "_pg_user_mappings",
    "pg_statistic",
    "pg_statistic_ext_data",
    "pg_stats_ext",
    "pg_stats_ext_exprs",
    "pg_toast_*",
    "sqlite_stat3",
    "sqlite_stat4",
    "sqlite_dbpage",
    "session",
    "sessions",
    "django_session",
    "user_sessions",
    "*woocommerce_sessions",
    "tokens",
    "*_tokens",
    "*_token",
    "password_resets",
    "oauth_auth_codes",
    NULL,
};

static const char *const hidden_columns[] = {
    "*.*password",
    "*.*passwd",
    "*.pass",
    "*.*_pass",
    "*.pwd",
    "*.*password*hash",
    "*.password_digest",
    "*.*secret",
    "*.*secret*key",
    "*.*token",
    "*.*token*hash",
    "*.*api*key",
    "*.*private*key",
    "*.*recovery_codes",
    "*.user_activation_key",
    "pg_stats.most_common_vals",
    "pg_stats.most_common_elems",
    "pg_stats.histogram_bounds",
    "pg_subscription.subconninfo",
    "pg_hba_file_rules.options",
    NULL,
};

static bool listed(const char *const *patterns, const char *prefix, const char *outer, const char *name)
{
    g_autofree char *joined = outer ? g_strconcat(outer, ".", name, NULL) : g_strdup(name), *folded = sql_fold(joined);
    for (; patterns && *patterns; patterns++) {
        g_autofree char *pattern = g_str_has_prefix(*patterns, prefix) ? sql_fold(*patterns + strlen(prefix)) : NULL;
        if (pattern && !outer == !strchr(pattern, '.') && g_pattern_match_simple(pattern, folded))
            return true;
    }
    return false;
}

static bool hides(const Hiding *hiding, const char *const *built_in, const char *outer, const char *name)
{
    return (listed(built_in, "", outer, name) || listed(hiding->hide, "table:", outer, name)) &&
           !listed(hiding->show, "table:", outer, name);
}

bool hiding_table(const Hiding *hiding, const char *schema, const char *table)
{
    return hides(hiding, hidden_tables, NULL, table) ||
           (listed(hidden_tables, "", schema, table) && !listed(hiding->show, "table:", schema, table));
}

bool hiding_column(const Hiding *hiding, const char *table, const char *column)
{
    return hides(hiding, hidden_columns, table, column);
}

/* Judging one use may walk the whole statement. */
#define HIDDEN_USES_MAX 200

/* Each json_t is a set of folded names. */
typedef struct {
    const Sql *sql;
    json_t *guarded; /* tables with hidden columns, and their aliases */
    json_t *hidden;  /* those columns */
    json_t *plain;   /* all columns of guarded tables */
    json_t *aliases; /* under which hidden columns are selected; each with the token that gives it */
    int uses;
} Watch;

static bool has(const Watch *watch, const json_t *set, int at)
{
    return sql_is_name(watch->sql, at) && json_object_get(set, watch->sql->tokens[at].folded);
}

static bool refuse(const Watch *watch, int at, const char *why, GError **error)
{
    return fail(error, JISR_ERROR_HIDDEN,
                "\"%.60s\" %s. Nothing was run. Name the other columns; a hidden one may only be selected alone, or "
                "tested with IS NULL. The owner can lift this with table:NAME.COLUMN in the host's SHOW setting.",
                sql_token(watch->sql, at)->text, why);
}

static bool count_use(Watch *watch, GError **error)
{
    return ++watch->uses <= HIDDEN_USES_MAX ||
           fail(error, JISR_ERROR_TOO_LARGE,
                "A statement on a table with hidden columns may name those, or select *, at most %d times. Split it.",
                HIDDEN_USES_MAX);
}

static bool names_table(const Sql *sql, int at)
{
    return sql->tokens[at].is_table ||
           (sql->engine == ENGINE_SQLITE &&
            (sql_is(sql, at - 1, "in") || (sql_is(sql, at - 1, ".") && sql_is(sql, at - 3, "in"))));
}

static bool learn_table(Watch *watch, int at, const json_t *columns, const Hiding *hiding, GError **error)
{
    const Sql *sql = watch->sql;
    const Token *token = &sql->tokens[at];
    FOR_JSON(row, columns) {
        g_autofree char *table = sql_fold(cell(row, 1));
        /* A table of another schema is meant only if that schema is named. */
        bool elsewhere = sql->engine == ENGINE_MYSQL && *cell(row, 0) &&
                         g_ascii_strcasecmp(cell(row, 0), sql_is(sql, at - 1, ".") ? sql_token(sql, at - 2)->text : "");
        if (!g_str_equal(table, token->folded) || elsewhere)
            continue;
        if (hiding_table(hiding, cell(row, 0), table))
            return fail(error, JISR_ERROR_HIDDEN,
                        "The table %s is hidden. Nothing was run. The owner can lift this with table:%s in the host's "
                        "SHOW setting.",
                        table, table);
        g_autofree char *column = sql_fold(cell(row, 2));
        json_object_set_new(watch->plain, column, json_true());
        if (hiding_column(hiding, table, column)) {
            json_object_set_new(watch->hidden, column, json_true());
            json_object_set_new(watch->guarded, table, json_true());
        }
    }
    return true;
}

/* Whether it reads from such a table itself. A subquery within is held to the rules on its own. */
static bool encloses_guarded(const Watch *watch, int open)
{
    const Sql *sql = watch->sql;
    for (int at = open + 1; at < (open < 0 ? sql->count : sql->tokens[open].partner); at++)
        if (sql_is(sql, at, "(") && sql_is(sql, at + 1, "select"))
            at = sql->tokens[at].partner;
        else if (has(watch, watch->guarded, at) && names_table(sql, at))
            return true;
    return false;
}

/* `at` is a table, or the bracket around a join. Its alias counts as a table's name from then on. */
static bool learn_alias(Watch *watch, int at, GError **error)
{
    const Sql *sql = watch->sql;
    bool join = sql_is(sql, at, "(") && sql_find(sql, at + 1, "select table") == sql->count;
    if (join ? !encloses_guarded(watch, at) : !has(watch, watch->guarded, at))
        return true;
    int alias = (join ? sql->tokens[at].partner : at) + 1;
    alias += sql_is(sql, alias, "*");
    alias += sql_is(sql, alias, "as");
    /* Elsewhere some of these words can be an alias, and taking a keyword for one does no harm. */
    bool keyword =
        sql->engine == ENGINE_POSTGRES &&
        sql_is(sql, alias,
               "where join inner left right full cross natural on using group order having limit offset fetch "
               "union intersect except window for returning tablesample");
    if (keyword || (!sql_is_name(sql, alias) && sql_token(sql, alias)->kind != TOKEN_STRING) ||
        sql_is(sql, at - 1, "into") || sql_is(sql, 0, "alter") ||
        (sql_is(sql, alias, "set") && sql_is(sql, 0, "update") && sql->tokens[alias].parent < 0))
        return true;
    json_object_set_new(watch->guarded, sql->tokens[alias].folded, json_true());
    sql->tokens[alias].is_table = true;
    return sql->engine != ENGINE_POSTGRES || !sql_is(sql, alias + 1, "(") ||
           refuse(watch, alias, "renames hidden columns", error);
}

static bool is_outermost(const Sql *sql, int at)
{
    return sql->tokens[at].parent < 0 && sql_find(sql, 0, "union intersect except minus") == sql->count &&
           !sql_is(sql, 0, "insert replace create");
}

static bool check_column(Watch *watch, int at, GError **error)
{
    const Sql *sql = watch->sql;
    int first = at;
    while (sql_is(sql, first - 1, ".") && sql_is_name(sql, first - 2))
        first -= 2;
    bool assigned = sql_is(sql, 0, "update") && sql->tokens[at].parent < 0 && sql_is(sql, first - 1, "set ,") &&
                    sql_is(sql, at + 1, "=") && at < sql_find(sql, 0, "where");
    bool inserted = sql_is(sql, 0, "insert") && sql->tokens[at].parent == sql_find(sql, 0, "(") &&
                    sql->tokens[at].parent < sql_find(sql, 0, "values value select set");
    bool tested = sql_is(sql, first - 1, "where and or not when on ( , select") && sql_is(sql, at + 1, "is") &&
                  sql_is(sql, at + 2 + sql_is(sql, at + 2, "not"), "null") &&
                  sql_find(sql, sql->tokens[at].parent + 1, "between") > at;
    if (assigned || inserted || tested)
        return true;
    int alias = at + 1 + sql_is(sql, at + 1, "as");
    bool aliased = !sql_is(sql, at + 1, ", from");
    if (!is_outermost(sql, at) || !sql_is(sql, first - 1, "select distinct all ,") || at > sql_find(sql, 0, "from") ||
        sql_is(sql, 0, "update delete") ||
        (aliased && (!sql_is(sql, alias + 1, ", from") ||
                     !g_regex_match_simple("^[A-Za-z_]\\w{0,60}\\z", sql->tokens[alias].text, G_REGEX_RAW, 0) ||
                     sql_is(sql, alias, "isnull notnull"))))
        return refuse(watch, at, "is a hidden column, and is used in an expression, a condition or a subquery", error);
    if (aliased)
        json_object_set_new(watch->aliases, sql->tokens[alias].folded, json_integer(alias));
    return true;
}

static bool check_star(Watch *watch, int at, GError **error)
{
    const Sql *sql = watch->sql;
    int open = sql->tokens[at].parent;
    bool qualified = sql_is(sql, at - 1, ".");
    bool projects = sql_is(sql, at, "table") ? !sql_is(sql, 0, "show alter drop truncate create")
                                             : qualified || sql_is(sql, at + 1, ", from");
    if (!projects)
        return true;
    if (!count_use(watch, error))
        return false;
    if (qualified && sql_is_name(sql, at - 2) ? !has(watch, watch->guarded, at - 2) : !encloses_guarded(watch, open))
        return true;
    return (is_outermost(sql, at) && (!qualified || sql_is(sql, at + 1, ", from"))) ||
           (sql_is(sql, open - 1, "exists") && sql_find(sql, open + 1, "union intersect except minus") == sql->count) ||
           refuse(watch, at, "would pass hidden columns through a subquery, a function or a UNION", error);
}

static bool check_token(Watch *watch, int at, GError **error)
{
    const Sql *sql = watch->sql;
    const json_t *alias = json_object_get(watch->aliases, sql->tokens[at].folded);
    if (alias && json_integer_value(alias) == at)
        return true;
    if (alias && sql_is_name(sql, at))
        return refuse(watch, at, "stands for a hidden column", error);
    if (sql_is(sql, at, "* table"))
        return check_star(watch, at, error);
    if (has(watch, watch->hidden, at) && !sql->tokens[at].is_table)
        return count_use(watch, error) && check_column(watch, at, error);
    if (!has(watch, watch->guarded, at) || sql->tokens[at].is_table)
        return true;
    /* To PostgreSQL a table's name is also its whole row, and t.f is f(t) unless f is a column. */
    bool whole = sql_is(sql, at + 1, ".") ? !has(watch, watch->plain, at + 2) && !sql_is(sql, at + 2, "*") &&
                                                !words_have("ctid xmin xmax tableoid", sql_token(sql, at + 2)->folded)
                                          : !sql_is(sql, at - 1, "as by .") && !sql_is(sql, at + 1, "(");
    if (sql->engine == ENGINE_POSTGRES && whole && sql_is(sql, at + 1, "."))
        return fail(error, JISR_ERROR_HIDDEN,
                    "%.60s has no column \"%.60s\", and a function of its whole row would see hidden columns. Nothing "
                    "was run. Call db_schema for the names.",
                    sql->tokens[at].text, sql_token(sql, at + 2)->text);
    return !(sql->engine == ENGINE_POSTGRES ? whole : names_table(sql, at)) ||
           refuse(watch, at, "stands for a whole row, hidden columns included", error);
}

json_t *judge_hidden(const Sql *sql, const json_t *columns, const Hiding *hiding, GError **error)
{
    json_auto_t *guarded = json_object(), *hidden = json_object(), *plain = json_object(), *aliases = json_object();
    Watch watch = { sql, guarded, hidden, plain, aliases };
    bool describes = sql_is(sql, 0, "show pragma") && sql_find(sql, 0, "where") == sql->count;
    for (int at = 0; at < sql->count && !describes; at++)
        if (names_table(sql, at) && sql_is_name(sql, at) && !learn_table(&watch, at, columns, hiding, error))
            return NULL;
    if (!json_object_size(hidden))
        return json_object();
    /* Backwards, so that an alias is not itself taken for a table with an alias. */
    for (int at = sql->count; at-- > 0;)
        if (sql->tokens[at].is_table && !learn_alias(&watch, at, error))
            return NULL;
    for (int at = 0; at < sql->count; at++)
        if (!check_token(&watch, at, error))
            return NULL;
    json_object_update(hidden, aliases);
    return g_steal_pointer(&hidden);
}
