/* The judge with no engine behind it. */
#include "remote/db/hidden.h"
#include "remote/db/judge.h"

#define COLUMN(schema, table, usual, name) "[\"" schema "\", \"" table "\", \"" usual "\", \"" name "\"]"
static const char catalog[] =
    "[" COLUMN("public", "users", "1", "id") "," COLUMN("public", "users", "1", "password") "," COLUMN(
        "public", "sessions", "1", "id") "," COLUMN("public", "orders", "1", "id") "," COLUMN("vault", "orders", "0",
                                                                                              "secret") "]";
static const char volatile_functions[] = "[[\"pg_read_file\"], [\"set_config\"], [\"query_to_xml\"], "
                                         "[\"pg_stat_reset\"], [\"pg_blocking_pids\"], [\"pg_sleep\"]]";

static const char *verdict(EngineKind engine, const char *text)
{
    json_auto_t *suspects = json_loads(engine == ENGINE_POSTGRES ? volatile_functions : "[]", 0, NULL),
                *columns = json_loads(catalog, 0, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Sql) sql = sql_lex(engine, text, &error);
    json_auto_t *masked = sql && judge_read(sql, &error) && judge_calls(sql, suspects, NULL, &error)
                              ? judge_hidden(sql, columns, &(Hiding){ 0 }, &error)
                              : NULL;
    g_test_message("%.500s", text);
    return masked ? "read" : error_is(error, JISR_ERROR_HIDDEN) ? "hidden" : "refuse";
}

static void test_cases(void)
{
    g_autofree char *text = NULL;
    g_assert_true(g_file_get_contents("tests/support/sql.jsonl", &text, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(g_strstrip(text), "\n", -1);
    for (GStrv line = lines; *line; line++) {
        json_auto_t *row = json_loads(*line, 0, NULL);
        EngineKind engine = field_is(row, "engine", "mysql")    ? ENGINE_MYSQL
                            : field_is(row, "engine", "sqlite") ? ENGINE_SQLITE
                                                                : ENGINE_POSTGRES;
        g_assert_cmpstr(verdict(engine, field_text(row, "sql")), ==, field_text(row, "expect"));
    }
}

static const struct {
    EngineKind engine;
    const char *expect, *sql;
} others[] = {
    { ENGINE_POSTGRES, "refuse", "SELECT (1::float8).pg_sleep" },
    { ENGINE_POSTGRES, "refuse", "SELECT 1. INTO copy" },
    { ENGINE_MYSQL, "refuse", "SELECT 1 ---- note" },
    { ENGINE_MYSQL, "refuse", "SELECT 1 --FROM orders" },
    { ENGINE_MYSQL, "read", "SELECT 1--1 -- note" },
    { ENGINE_POSTGRES, "refuse", "SELECT id FROM orders FOR NO KEY UPDATE" },
    { ENGINE_POSTGRES, "refuse", "WITH x AS (UPDATE orders SET id = 1 RETURNING id) TABLE x" },
    { ENGINE_POSTGRES, "refuse", "WITH x AS (INSERT INTO orders VALUES (1) RETURNING id) TABLE x" },
    { ENGINE_POSTGRES, "read", "SELECT count(*) AS delete, max(o.update), extract(year FROM now()) FROM orders o" },
    { ENGINE_POSTGRES, "read",
      "SELECT u.*, u.password IS NULL FROM users u WHERE EXISTS (SELECT * FROM users) ORDER BY u.id" },
    { ENGINE_POSTGRES, "hidden", "SELECT j::text FROM (users JOIN orders USING (id)) j" },
    { ENGINE_POSTGRES, "hidden", "SELECT row(u.*) FROM users u" },
    { ENGINE_POSTGRES, "hidden", "SELECT x FROM (TABLE users) x" },
    { ENGINE_POSTGRES, "hidden", "SELECT x FROM users u, LATERAL (SELECT u.*) x" },
    { ENGINE_POSTGRES, "hidden", "SELECT 1 FROM (orders, public.\"sessions\")" },
    { ENGINE_POSTGRES, "hidden", "SELECT 1 FROM orders set, sessions" },
    { ENGINE_POSTGRES, "hidden", "SELECT 1 AS from, u FROM users u" },
    { ENGINE_POSTGRES, "hidden", "SELECT 1 table, u, 2 update, u FROM users u" },
    { ENGINE_MYSQL, "hidden", "WITH x(a, b) AS (SELECT full.* FROM users full) SELECT b FROM x" },
    { ENGINE_SQLITE, "hidden", "WITH x(a, b) AS (SELECT 'u'.* FROM users 'u') SELECT b FROM x" },
    { ENGINE_MYSQL, "hidden", "SELECT id FROM users WHERE password LIKE 'a%'" },
    { ENGINE_MYSQL, "refuse", "SELECT 1e0INTO OUTFILE 'a'" },
    { ENGINE_MYSQL, "refuse", "SELECT .5INTO OUTFILE 'a'" },
    { ENGINE_MYSQL, "refuse", "SELECT 1 AS/**/a INTO/**/@v" },
    { ENGINE_MYSQL, "refuse", "SELECT @as INTO OUTFILE 'a'" },
    { ENGINE_MYSQL, "refuse", "SELECT @a. INTO OUTFILE 'a'" },
    { ENGINE_MYSQL, "refuse", "SELECT `get_lock`('a', 1)" },
    { ENGINE_MYSQL, "refuse", "SELECT /*+ MAX_EXECUTION_TIME(0) */ 1" },
    { ENGINE_MYSQL, "refuse", "WITH x AS (SELECT 1) UPDATE orders SET id = 1" },
    { ENGINE_MYSQL, "read", "SELECT 2fa, 0x1f, INSERT('abc', 1, 1, 'x'), @@session.sql_mode, @n := 1 FROM orders" },
    { ENGINE_MYSQL, "read", "SHOW COLUMNS FROM sessions" },
    { ENGINE_MYSQL, "hidden", "SELECT password p FROM users HAVING p LIKE 'a%'" },
    { ENGINE_MYSQL, "hidden", "SELECT 1 FROM orders USE INDEX FOR ORDER BY (PRIMARY), sessions" },
    { ENGINE_MYSQL, "hidden", "SHOW CREATE USER root" },
    { ENGINE_SQLITE, "hidden", "SELECT * FROM 'sessions'" },
    { ENGINE_SQLITE, "hidden", "SELECT hex(u.'password') FROM users u" },
    { ENGINE_SQLITE, "hidden", "SELECT (1, 'guess') IN users" },
    { ENGINE_SQLITE, "read", "SELECT 'password', 1 AS sessions FROM users" },
    { ENGINE_MYSQL, "read",
      "SELECT 'a' AS name, count(*) FROM public.sessions UNION ALL SELECT 'b', (SELECT count(*) FROM sessions)" },
    { ENGINE_MYSQL, "hidden", "SELECT id, count(*) FROM sessions" },
    { ENGINE_MYSQL, "hidden", "SELECT count(*) FROM sessions WHERE id > 5" },
    { ENGINE_POSTGRES, "hidden", "(SELECT count(*) FROM sessions) ORDER BY max(id)" },
    { ENGINE_POSTGRES, "hidden", "SELECT (((SELECT 'a' FROM users) LIMIT 1) ORDER BY password::int)" },
    { ENGINE_MYSQL, "hidden", "((SELECT 'a' FROM sessions)) ORDER BY id" },
    { ENGINE_POSTGRES, "hidden", "SELECT max(id) select, count(*) FROM sessions" },
    { ENGINE_POSTGRES, "hidden", "SELECT max(id) AS select FROM sessions" },
    { ENGINE_POSTGRES, "hidden", "SELECT 1 FROM users u ORDER BY u::text::int" },
    { ENGINE_POSTGRES, "hidden", "SELECT mode() WITHIN GROUP (ORDER BY u) FROM users u" },
    { ENGINE_POSTGRES, "read",
      "SELECT count(u) AS users, count(u.*), count(DISTINCT u.password) FROM users u ORDER BY users DESC" },
    { ENGINE_POSTGRES, "hidden", "SELECT own.count(password) FROM users" },
    { ENGINE_POSTGRES, "hidden", "SELECT count(password::int) FROM users" },
    { ENGINE_POSTGRES, "read", "SELECT upper(secret) FROM orders" },
    { ENGINE_POSTGRES, "hidden", "SELECT upper(secret) FROM Vault.orders" },
    { ENGINE_POSTGRES, "read", "EXPLAIN (COSTS OFF) UPDATE users SET password = 'x' WHERE id = 1" },
    { ENGINE_POSTGRES, "refuse", "EXPLAIN (\"analyze\") DELETE FROM orders" },
    { ENGINE_POSTGRES, "hidden", "EXPLAIN DELETE FROM orders USING sessions" },
    { ENGINE_POSTGRES, "hidden", "EXPLAIN UPDATE users SET id = 1 WHERE password LIKE 'a%'" },
    { ENGINE_POSTGRES, "hidden", "EXPLAIN INSERT INTO orders (SELECT password::int FROM users)" },
    { ENGINE_SQLITE, "read", "EXPLAIN QUERY PLAN DELETE FROM orders WHERE id = 1" },
    { ENGINE_SQLITE, "hidden", "EXPLAIN DELETE FROM sessions" },
    { ENGINE_MYSQL, "refuse", "EXPLAIN DELETE FROM orders" },
    { ENGINE_MYSQL, "read",
      "SELECT id FROM users WHERE id BETWEEN 1 AND 9 AND NOT password IS NULL ORDER BY password IS NULL" },
    { ENGINE_MYSQL, "hidden", "SELECT id FROM users WHERE 'm' BETWEEN NULL AND password IS NULL" },
    { ENGINE_SQLITE, "hidden", "SELECT 'm' BETWEEN CASE WHEN 1 AND 1 THEN NULL END AND password IS NULL FROM users" },
    { ENGINE_MYSQL, "read", "SELECT password AS password, password <> '' AS locked FROM users WHERE password != ''" },
    { ENGINE_MYSQL, "hidden", "SELECT id FROM users WHERE password = '' 'guess'" },
    { ENGINE_SQLITE, "hidden", "SELECT id FROM users WHERE password = '' || 'guess'" },
    { ENGINE_SQLITE, "hidden", "SELECT id FROM users WHERE 'guess' IS NOT password = ''" },
    { ENGINE_SQLITE, "hidden", "SELECT id FROM users WHERE 'guess' IS DISTINCT FROM password = ''" },
};

static void test_others(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        g_assert_cmpstr(verdict(others[i].engine, others[i].sql), ==, others[i].expect);
}

static void test_repeats(void)
{
    static const struct {
        const char *piece, *expect;
        int count;
    } cases[] = {
        { "password,", "read", 200 },
        { "password,", "refuse", 50000 },
        { "u.*,", "refuse", 50000 },
        { "f() update,", "refuse", 50000 },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) text = g_string_new("SELECT ");
        for (int n = 0; n < cases[i].count; n++)
            g_string_append(text, cases[i].piece);
        g_assert_cmpstr(verdict(ENGINE_POSTGRES, g_string_append(text, "1 FROM users u")->str), ==, cases[i].expect);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sql-judge/cases", test_cases);
    g_test_add_func("/sql-judge/others", test_others);
    g_test_add_func("/sql-judge/repeats", test_repeats);
    return g_test_run();
}
