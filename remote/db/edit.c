#include "remote/db/edit.h"

#define JOINS "it joins other tables; put those in a subquery of the WHERE clause"

const char *const edit_verbs[] = { "insert", "update", "delete" };

static bool uncapturable(const char *why, GError **error)
{
    return fail(error, JISR_ERROR_UNSUPPORTED, "%s", why);
}

static char *name_at(const Sql *sql, int at)
{
    const Token *token = &sql->tokens[at];
    return sql->engine == ENGINE_POSTGRES && token->kind == TOKEN_WORD ? g_ascii_strdown(token->text, -1)
                                                                       : g_strdup(token->text);
}

/* Even with approval, only statements about tables and their rows: nothing that reaches files, programs or accounts. */
static bool refuse_other(const Sql *sql, GError **error)
{
    int object = 1;
    while (sql_is(sql, object, "or replace unique materialized fulltext spatial"))
        object++;
    if (sql_is(sql, 0, "create alter drop rename") && sql_is(sql, object, "table index view sequence type trigger"))
        return uncapturable("it changes the schema", error);
    if (sql_is(sql, 0, "truncate replace merge") ||
        (sql_is(sql, 0, "with") && sql_find(sql, 0, "insert update delete") < sql->count))
        return uncapturable("it is not a plain INSERT, UPDATE or DELETE", error);
    return fail(error, JISR_ERROR_REFUSED,
                "db_write takes one INSERT, UPDATE or DELETE, and this starts with \"%.40s\". Nothing was run. To "
                "read, call db_query.",
                sql->tokens[0].text);
}

static bool parse_insert(const Sql *sql, RowEdit *edit, GError **error)
{
    for (int at = sql_find(sql, edit->body, "on"); at < sql->count; at = sql_find(sql, at + 1, "on"))
        if (sql_is(sql, at + 1, "conflict duplicate"))
            return uncapturable("it is an upsert; send an UPDATE or an INSERT instead", error);
    edit->where = edit->end;
    return true;
}

static bool parse_filtered(const Sql *sql, RowEdit *edit, GError **error)
{
    int at = edit->body + sql_is(sql, edit->body, "as");
    edit->body = at + (sql_is_name(sql, at) && !sql_is(sql, at, "set where using order limit returning join"));
    edit->where = sql_find(sql, edit->body, "where");
    if (edit->where >= edit->end)
        return uncapturable("it has no WHERE clause; add one, such as WHERE 1 = 1 if every row is meant", error);
    int from = sql_find(sql, edit->body, "from");
    while (from < edit->where && sql_is(sql, from - 1, "distinct"))
        from = sql_find(sql, from + 1, "from");
    if ((edit->verb == EDIT_UPDATE ? !sql_is(sql, edit->body, "set") : edit->body != edit->where) || from < edit->where)
        return uncapturable(JOINS, error);
    return sql_find(sql, edit->where, "union intersect except into") == sql->count ||
           fail(error, JISR_ERROR_INVALID,
                "The WHERE clause runs into UNION or INTO. Put brackets around the subquery.");
}

bool row_edit_parse(const Sql *sql, RowEdit *edit, GError **error)
{
    *edit = (RowEdit){ sql, sql_is(sql, 0, "insert")   ? EDIT_INSERT
                            : sql_is(sql, 0, "update") ? EDIT_UPDATE
                                                       : EDIT_DELETE };
    for (int at = 0; at < sql->count; at++)
        if (sql_is(sql, at, "into") && sql_is(sql, at + 1, "outfile dumpfile"))
            return fail(error, JISR_ERROR_REFUSED, "The statement writes a file. Nothing was run.");
    if (!sql_is(sql, 0, "insert update delete"))
        return refuse_other(sql, error);
    if (edit->verb == EDIT_DELETE && !sql_is(sql, 1, "from") && sql_find(sql, 1, "join ,") < sql_find(sql, 1, "where"))
        return uncapturable(JOINS, error);
    int at = edit->target = edit->verb == EDIT_UPDATE ? 1 : 2;
    if ((at == 2 && !sql_is(sql, 1, "into from")) || !sql_is_name(sql, at) ||
        sql_is(sql, at, "or ignore only low_priority"))
        return uncapturable("it is not of the form INSERT INTO table, UPDATE table or DELETE FROM table", error);
    if (sql_is(sql, at + 1, ".") && sql_is_name(sql, at + 2)) {
        edit->schema = name_at(sql, at);
        at += 2;
    }
    edit->table = name_at(sql, at);
    edit->body = at + 1;
    edit->end = sql_find(sql, edit->body, "returning");
    return edit->verb == EDIT_INSERT ? parse_insert(sql, edit, error) : parse_filtered(sql, edit, error);
}

void row_edit_clear(RowEdit *edit)
{
    g_free(edit->schema);
    g_free(edit->table);
}

bool row_edit_assigns(const RowEdit *edit, const char *column)
{
    const Sql *sql = edit->sql;
    g_autofree char *name = sql_fold(column);
    for (int start = edit->body + 1; edit->verb == EDIT_UPDATE && start < edit->where;
         start = sql_find(sql, start, ",") + 1)
        for (int at = start, equals = sql_find(sql, start, "= ,"); at < equals; at++)
            if (g_str_equal(sql->tokens[at].folded, name) && !sql_is(sql, at + 1, "."))
                return true;
    return false;
}

char *row_edit_scope_name(const RowEdit *edit)
{
    bool usual = !edit->schema || g_strcmp0(edit->schema, edit->sql->engine == ENGINE_POSTGRES ? "public"
                                                          : edit->sql->engine == ENGINE_SQLITE ? "main"
                                                                                               : NULL) == 0;
    return usual ? g_strdup(edit->table) : g_strconcat(edit->schema, ".", edit->table, NULL);
}
