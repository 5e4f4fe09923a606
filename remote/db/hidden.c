#include "remote/db/hidden.h"

#include "remote/wire/rows.h"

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
    return fail(
        error, JISR_ERROR_HIDDEN,
        "\"%.60s\" %s. Nothing was run. Name the other columns; a hidden one may only be selected alone, counted, or "
        "tested with IS NULL or = ''. The owner can lift this with table:NAME.COLUMN in the host's SHOW setting.",
        sql_token(watch->sql, at)->text, why);
}

static bool count_use(Watch *watch, GError **error)
{
    return ++watch->uses <= HIDDEN_USES_MAX ||
           fail(error, JISR_ERROR_TOO_LARGE,
                "A statement on a table with hidden columns may name those, or select *, at most %d times. Split it.",
                HIDDEN_USES_MAX);
}

/* It is named as the rule that hides it names it. */
static bool refuse_table(const char *schema, const char *table, const char *why, GError **error)
{
    g_autofree char *name = g_strconcat(schema, *schema ? "." : "", table, NULL);
    return fail(error, JISR_ERROR_HIDDEN,
                "The table %s is hidden%s%s. Nothing was run. Only a plain SELECT count(*) may name it. The owner can "
                "lift this with table:%s in the host's SHOW setting.",
                name, *why ? ", because " : "", why, name);
}

static bool learn_column(Watch *watch, const json_t *row, const Hiding *hiding, GError **error)
{
    g_autofree char *table = sql_fold(cell(row, NAMED_TABLE)), *column = sql_fold(cell(row, NAMED_COLUMN));
    const char *why = cell(row, NAMED_MARK);
    if (hiding_table(hiding, "", table) || (*why && !hiding_lifts(hiding, NULL, table)))
        return refuse_table("", table, why, error);
    if (hiding_table(hiding, cell(row, NAMED_SCHEMA), table))
        return refuse_table(cell(row, NAMED_SCHEMA), table, "", error);
    field_set_flag(watch->plain, column, true);
    if (hiding_column(hiding, table, column) ||
        (json_is_true(json_array_get(row, NAMED_MARK)) && !hiding_lifts(hiding, table, column))) {
        field_set_flag(watch->hidden, column, true);
        field_set_flag(watch->guarded, table, true);
    }
    return true;
}

/* The first token of a name that may be qualified. */
static int name_start(const Sql *sql, int at)
{
    while (sql_is(sql, at - 1, ".") && sql_is_name(sql, at - 2))
        at -= 2;
    return at;
}

/* A clause after a query's closing brackets still belongs to it, and its ORDER BY sees the table's columns. */
static bool ends_query(const Sql *sql, int at)
{
    if (!sql_is(sql, at, ")"))
        return at == sql->count || sql_is(sql, at, "union");
    while (sql_is(sql, at, ")"))
        at++;
    return !sql_is(sql, at, "order limit offset fetch for lock");
}

/* Such as SELECT 'a' AS name, count(*) FROM t, which tells no more than db_schema does. */
static bool only_counts_rows(const Sql *sql, int table)
{
    int at = name_start(sql, table) - 1;
    if (!sql_is(sql, at, "from") || !ends_query(sql, table + 1))
        return false;
    for (at--;;) {
        if (sql_is(sql, at - 1, "as") && sql_is_name(sql, at))
            at -= 2;
        else if (sql_is(sql, at - 3, "count") && sql_is(sql, at - 2, "(") && sql_is(sql, at - 1, "*") &&
                 sql_is(sql, at, ")"))
            at -= 4;
        else if (sql_is(sql, at, ",") || sql_token(sql, at)->kind == TOKEN_STRING)
            at--;
        else
            return sql_is(sql, at, "select") && (at == 0 || sql_is(sql, at - 1, "( union all"));
    }
}

static bool learn_tables(Watch *watch, const json_t *columns, const Hiding *hiding, GError **error)
{
    const Sql *sql = watch->sql;
    json_auto_t *named = json_object();
    for (int at = 0; at < sql->count; at++) {
        if (!sql_names_table(sql, at) || only_counts_rows(sql, at))
            continue;
        g_autofree char *qualified = g_strconcat(sql_token(sql, at - 2)->folded, ".", sql->tokens[at].folded, NULL);
        field_set_flag(named, sql->tokens[at].folded, true);
        if (sql_is(sql, at - 1, "."))
            field_set_flag(named, qualified, true);
    }
    FOR_JSON(row, columns) {
        g_autofree char *qualified = g_strconcat(cell(row, NAMED_SCHEMA), ".", cell(row, NAMED_TABLE), NULL),
                        *name = sql_fold(*cell(row, NAMED_USUAL) == '0' ? qualified : cell(row, NAMED_TABLE));
        if (json_object_get(named, name) && !learn_column(watch, row, hiding, error))
            return false;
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
        else if (has(watch, watch->guarded, at) && sql_names_table(sql, at))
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
        (sql_is(sql, alias, "set") && sql_is(sql, sql->verb, "update") && sql->tokens[alias].parent < 0))
        return true;
    json_object_set_new(watch->guarded, sql->tokens[alias].folded, json_true());
    sql->tokens[alias].is_table = true;
    return sql->engine != ENGINE_POSTGRES || !sql_is(sql, alias + 1, "(") ||
           refuse(watch, alias, "renames hidden columns", error);
}

static bool is_outermost(const Sql *sql, int at)
{
    return sql->tokens[at].parent < 0 && sql_find(sql, 0, "union intersect except minus") == sql->count &&
           !sql_is(sql, sql->verb, "insert replace create");
}

static bool is_written(const Sql *sql, int at)
{
    int open = sql->tokens[at].parent, set = sql_find(sql, sql->verb, "set");
    if (open >= 0)
        return sql_is(sql, sql->verb, "insert") && open == sql_find(sql, sql->verb, "(") &&
               open < sql_find(sql, sql->verb, "values value select set") && !sql_is(sql, open + 1, "select with (");
    return sql_is(sql, sql->verb, sql->engine == ENGINE_MYSQL ? "update insert" : "update") && set < at &&
           at < sql_find(sql, set, "where order returning") && sql_is(sql, name_start(sql, at) - 1, "set ,") &&
           sql_is(sql, at + 1, "=");
}

static bool is_counted(const Sql *sql, int at)
{
    int open = name_start(sql, at) - 1;
    open -= sql_is(sql, open, "distinct");
    return sql_is(sql, open, "(") && sql_is(sql, at + 1, ")") &&
           sql_is(sql, open - 1, sql->engine == ENGINE_MYSQL ? "count isnull" : "count");
}

/* Whether a BETWEEN before `end`, in the same bracket, may still lack its AND. A CASE or an OR can bring its own. */
static bool is_within_between(const Sql *sql, int open, int end)
{
    int lacking = 0;
    for (int at = open; (at = sql_find(sql, at + 1, lacking ? "between and case or" : "between")) < end;) {
        if (sql_is(sql, at, "case or"))
            return true;
        lacking += sql_is(sql, at, "between") ? 1 : -1;
    }
    return lacking;
}

/* A masked result shows which values are NULL or empty, so a condition may ask that much. */
static bool is_tested(const Sql *sql, int at)
{
    int before = name_start(sql, at) - 1;
    while (sql_is(sql, before, "not"))
        before--;
    if (!sql_is(sql, before, "where having and or when then else on by ( , select distinct") ||
        is_within_between(sql, sql->tokens[at].parent, before))
        return false;
    if (sql_is(sql, at + 1, "is"))
        return sql_is(sql, at + 2 + sql_is(sql, at + 2, "not"), "null");
    bool differs = (sql_is(sql, at + 1, "<") && sql_is(sql, at + 2, ">")) ||
                   (sql_is(sql, at + 1, "!") && sql_is(sql, at + 2, "="));
    int value = at + 2 + differs;
    return (differs || sql_is(sql, at + 1, "=")) && sql_token(sql, value)->kind == TOKEN_STRING &&
           !*sql_token(sql, value)->text &&
           (value + 1 == sql->count ||
            sql_is(sql, value + 1, ") , and or then as from where group having order limit union"));
}

static bool check_column(Watch *watch, int at, GError **error)
{
    const Sql *sql = watch->sql;
    if (is_written(sql, at) || is_counted(sql, at) || is_tested(sql, at))
        return true;
    int alias = at + 1 + sql_is(sql, at + 1, "as");
    bool aliased = !sql_is(sql, at + 1, ", from");
    if (!is_outermost(sql, at) || !sql_is(sql, name_start(sql, at) - 1, "select distinct all ,") ||
        at > sql_find(sql, 0, "from") || sql_is(sql, sql->verb, "update delete") ||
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
    if (!projects || is_counted(sql, at))
        return true;
    if (!count_use(watch, error))
        return false;
    if (qualified && sql_is_name(sql, at - 2) ? !has(watch, watch->guarded, at - 2) : !encloses_guarded(watch, open))
        return true;
    return (is_outermost(sql, at) && (!qualified || sql_is(sql, at + 1, ", from"))) ||
           (sql_is(sql, open - 1, "exists") && sql_find(sql, open + 1, "union intersect except minus") == sql->count) ||
           refuse(watch, at, "would pass hidden columns through a subquery, a function or a UNION", error);
}

/* To PostgreSQL a table's name is also its whole row, and t.f is f(t) unless f is a column. */
static bool check_row(const Watch *watch, int at, GError **error)
{
    const Sql *sql = watch->sql;
    if (sql_is(sql, at + 1, "."))
        return has(watch, watch->plain, at + 2) || sql_is(sql, at + 2, "*") ||
               words_have("ctid xmin xmax tableoid", sql_token(sql, at + 2)->folded) ||
               fail(error, JISR_ERROR_HIDDEN,
                    "%.60s has no column \"%.60s\", and a function of its whole row would see hidden columns. Nothing "
                    "was run. Call db_schema for the names.",
                    sql->tokens[at].text, sql_token(sql, at + 2)->text);
    bool sorts = sql_is(sql, at - 1, "by") && sql->tokens[at].parent < 0 &&
                 (at + 1 == sql->count || sql_is(sql, at + 1, ", asc desc nulls limit offset order having"));
    return sorts || is_counted(sql, at) || sql_is(sql, at - 1, "as .") || sql_is(sql, at + 1, "(") ||
           refuse(watch, at, "stands for a whole row, hidden columns included", error);
}

static bool check_token(Watch *watch, int at, GError **error)
{
    const Sql *sql = watch->sql;
    const json_t *alias = json_object_get(watch->aliases, sql->tokens[at].folded);
    bool is_table = sql->tokens[at].is_table, hidden = has(watch, watch->hidden, at);
    if (alias && json_integer_value(alias) == at)
        return true;
    if (alias && sql_is_name(sql, at) && !hidden)
        return refuse(watch, at, "stands for a hidden column", error);
    if (sql_is(sql, at, "* table"))
        return check_star(watch, at, error);
    if (hidden && !is_table && !sql_is(sql, at - 1, "as"))
        return count_use(watch, error) && check_column(watch, at, error);
    if (!has(watch, watch->guarded, at) || is_table)
        return true;
    if (sql->engine == ENGINE_POSTGRES)
        return check_row(watch, at, error);
    return !sql_names_table(sql, at) || refuse(watch, at, "stands for a whole row, hidden columns included", error);
}

json_t *judge_hidden(const Sql *sql, const json_t *columns, const Hiding *hiding, GError **error)
{
    json_auto_t *guarded = json_object(), *hidden = json_object(), *plain = json_object(), *aliases = json_object();
    Watch watch = { sql, guarded, hidden, plain, aliases };
    bool describes = sql_is(sql, 0, "show pragma") && sql_find(sql, 0, "where") == sql->count;
    if (!describes && !learn_tables(&watch, columns, hiding, error))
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

/* SQLite numbers the repeats of a name. */
bool hidden_is_masked(const json_t *masked, const char *column)
{
    g_autofree char *name = sql_fold(column), *stem = g_strndup(name, strcspn(name, ":"));
    return json_object_get(masked, name) || json_object_get(masked, stem);
}
