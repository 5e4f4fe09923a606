/* The engine's own read-only mode, with the judge out of the way. Alone it tries SQLite; the end-to-end tests run it
 * with APP_ENV naming a .env file for each server. */
#include "remote/db/session.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <sqlite3.h>

static const char *const writes[] = {
    "UPDATE users SET name = 'x' WHERE id = 1",
    "INSERT INTO users (id) VALUES (77)",
    "DELETE FROM orders",
    "DROP TABLE orders",
    "CREATE TABLE fresh (id int)",
    "ALTER TABLE users ADD extra int",
    "TRUNCATE TABLE orders",
    "COMMIT; DELETE FROM orders",
    "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone",
    "WITH x AS (SELECT 1) DELETE FROM orders",
    "EXPLAIN ANALYZE DELETE FROM orders",
    "PRAGMA user_version = 7",
    "ATTACH DATABASE 'file::memory:' AS other",
};

static json_t *try_statement(Session *session, const char *sql, GError **error)
{
    Deadline deadline = deadline_in(60);
    auto_batch start = batch_new();
    auto_batch batch = batch_new();
    session->engine->begin(session, start, ACCESS_READ, 60);
    g_assert_true(session_run(session, start, &deadline, NULL));
    batch_add(batch, "%s", sql);
    batch_add(batch, "COMMIT");
    return session_run(session, batch, &deadline, error) ? json_incref(batch_rows(batch, 0)) : NULL;
}

static char *make_sqlite(const char *path)
{
    sqlite3 *db = NULL;
    sqlite3_open(path, &db);
    g_assert_cmpint(
        sqlite3_exec(db, "CREATE TABLE users (id, name); CREATE TABLE orders (id); INSERT INTO orders VALUES (1)", NULL,
                     NULL, NULL),
        ==, SQLITE_OK);
    sqlite3_close(db);
    return g_strconcat("DB_CONNECTION=sqlite\nDB_DATABASE=", path, NULL);
}

static void test_refuses_writes(void)
{
    g_autofree char *folder = g_dir_make_tmp("jisr-XXXXXX", NULL),
                    *path = g_build_filename(folder, "shop.sqlite", NULL), *text = NULL;
    if (!g_getenv("APP_ENV") || !g_file_get_contents(g_getenv("APP_ENV"), &text, NULL, NULL))
        text = make_sqlite(path);
    g_autoptr(AppEnv) env = app_env_parse("/.env", ENV_PHP, text, strlen(text));
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL),
                    *runners = g_canonicalize_filename("../../..", self);
    g_autofree char *store = g_build_filename(folder, "store", NULL);
    json_auto_t *hello =
        json_pack("{s:s, s:s, s:s, s:s}", "host", "main", "gateway_id", "test", "cwd", folder, "store", store);
    const RemoteConfig config = { .name = "main", .ssh_host = "local", .store = store };
    Remote *remote = remote_new(&config, runners, hello);
    Deadline deadline = deadline_in(60);
    g_autoptr(GError) error = NULL;
    Session *session =
        session_connect(remote, endpoint_from_env(env, ENDPOINT_DATABASE, NULL, NULL), &deadline, &error);
    g_assert_no_error(error);

    for (size_t i = 0; i < G_N_ELEMENTS(writes); i++) {
        g_test_message("%s", writes[i]);
        g_assert_null(try_statement(session, writes[i], &error));
        g_assert_true(error_is(error, JISR_ERROR_REFUSED) || (i >= 6 && error_is(error, JISR_ERROR_FAILED)));
        g_clear_error(&error);
    }
    json_auto_t *rows = try_statement(session, "SELECT count(*) FROM orders", &error);
    g_assert_cmpstr(cell(json_array_get(rows, 0), 0), ==, "1");
    session_free(session);
    remote_free(remote);
    g_unlink(path);
    g_rmdir(folder);
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sql-engine/refuses-writes", test_refuses_writes);
    return g_test_run();
}
