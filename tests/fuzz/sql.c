/* The SQL lexer and judge, for each engine. SQLite itself gives a second opinion on what is let through for it. */
#include "remote/db/hidden.h"
#include "remote/db/judge.h"
#include "tests/fuzz/support/fuzz.h"

#include <sqlite3.h>

#define SCHEMA "CREATE TABLE users (id, password); CREATE TABLE sessions (id); CREATE TABLE orders (id);"
#define COLUMN(table, name) "[\"main\", \"" table "\", \"1\", \"" name "\"]"
#define CATALOG                                                                                                 \
    "[" COLUMN("users", "id") "," COLUMN("users", "password") "," COLUMN("sessions", "id") "," COLUMN("orders", \
                                                                                                      "id") "]"

static void check_tokens(const Sql *sql)
{
    /* It is this text that the engine gets. */
    g_autofree char *sent = g_strconcat(" ", sql->text, NULL);
    g_autoptr(Sql) again = sql_lex(sql->engine, sent, NULL);
    g_assert_true(again && again->count == sql->count);
    for (int at = 0; at < sql->count; at++) {
        const Token *token = &sql->tokens[at];
        g_assert_true(token->start < token->end && token->start >= sql_token(sql, at - 1)->end);
        g_assert_true(token->kind == again->tokens[at].kind && g_str_equal(token->text, again->tokens[at].text));
        g_assert_true(token->parent == -1 || (token->parent < at && sql->tokens[token->parent].partner > at));
        g_assert_true(!sql_is(sql, at, "( [ ) ]") || sql->tokens[token->partner].partner == at);
    }
}

static void check_quoting(EngineKind engine, const char *text)
{
    g_autoptr(GString) statement = g_string_new(NULL);
    sql_add_text(statement, engine, text);
    sql_add_name(g_string_append_c(statement, ','), engine, text);
    g_autoptr(Sql) sql = sql_lex(engine, statement->str, NULL);
    g_assert_true(sql && sql->count == 3);
    g_assert_cmpstr(sql->tokens[0].text, ==, text);
    g_assert_true(sql->tokens[2].kind == TOKEN_QUOTED && g_str_has_prefix(text, sql->tokens[2].text));
}

static int note_hidden_table(void *seen, int action, const char *table, const char *column, const char *schema,
                             G_GNUC_UNUSED const char *view)
{
    *(bool *)seen |= action == SQLITE_READ && schema && *column && g_str_equal(table, "sessions");
    return SQLITE_OK;
}

/* The statement is prepared, and never run. */
static void ask_sqlite(const Sql *sql)
{
    static sqlite3 *db;
    static bool reads_hidden;
    if (!db) {
        g_assert_true(sqlite3_open(":memory:", &db) == SQLITE_OK && !sqlite3_exec(db, SCHEMA, NULL, NULL, NULL));
        sqlite3_set_authorizer(db, note_hidden_table, &reads_hidden);
    }
    sqlite3_stmt *statement = NULL;
    const char *rest = NULL;
    reads_hidden = false;
    if (sqlite3_prepare_v2(db, sql->text, -1, &statement, &rest) != SQLITE_OK)
        return;
    g_assert_cmpstr(rest, ==, "");
    g_assert_true(sql_is(sql, 0, "pragma") ||
                  ((sqlite3_stmt_readonly(statement) || sqlite3_stmt_isexplain(statement)) && !reads_hidden));
    sqlite3_finalize(statement);
}

static bool is_let_through(const Sql *sql)
{
    json_auto_t *columns = json_loads(CATALOG, 0, NULL);
    g_autoptr(GError) error = NULL;
    json_auto_t *masked = judge_read(sql, &error) && judge_calls(sql, NULL, NULL, &error)
                              ? judge_hidden(sql, columns, &(Hiding){ 0 }, &error)
                              : NULL;
    assert_explained(masked, error);
    return masked;
}

void fuzz_one(Input input)
{
    const char *text = take_text(&input);
    for (EngineKind engine = ENGINE_MYSQL; engine <= ENGINE_SQLITE; engine++) {
        if (g_utf8_validate(text, -1, NULL))
            check_quoting(engine, text);
        g_autoptr(GError) error = NULL;
        g_autoptr(Sql) sql = sql_lex(engine, text, &error);
        assert_explained(sql, error);
        if (!sql)
            continue;
        check_tokens(sql);
        if (is_let_through(sql) && engine == ENGINE_SQLITE)
            ask_sqlite(sql);
    }
}
