#include "base/db.h"

#include <glib/gstdio.h>

/* Not G_TEST_OPTION_ISOLATE_DIRS, which leaks on purpose and so fails under LeakSanitizer. */
static char *folder;

static void remove_and_free(void *path)
{
    g_remove(path);
    g_free(path);
}

/* The running test's own database, which is removed when the test ends. */
static Db *open_db(GError **error)
{
    char *path = g_build_filename(folder, "jisr.db", NULL);
    g_test_queue_destroy(remove_and_free, path);
    return db_open(path, error);
}

static void test_values(void)
{
    g_autoptr(Db) db = open_db(NULL);
    json_auto_t *list = json_pack("[s, i]", "a", 1);
    g_assert_true(db_run(db, NULL, "CREATE TABLE t (a TEXT, b INTEGER, c JSON_TEXT, d TEXT, e INTEGER)"));
    g_assert_true(db_run(db, NULL, "INSERT INTO t VALUES (?, ?, ?, ?, ?)", "it's", G_MAXINT64, list, NULL, true));

    json_auto_t *row = db_row(db, NULL, "SELECT * FROM t");
    g_autofree char *text = json_encode(row);
    g_assert_cmpstr(text, ==, "{\"a\":\"it's\",\"b\":9223372036854775807,\"c\":[\"a\",1],\"e\":1}");
    json_auto_t *none = db_row(db, NULL, "SELECT * FROM t WHERE b = ?", 0);
    g_assert_true(json_is_null(none));
}

static void insert(Db *db, const char *key, bool commit)
{
    g_autoptr(DbTransaction) transaction = db_begin(db, DB_UNSYNCED, NULL);
    g_assert_true(db_run(db, NULL, "INSERT INTO facts VALUES (?, 'test')", key));
    g_assert_true(!commit || db_commit(transaction, NULL));
}

static void test_nesting(void)
{
    g_autoptr(Db) db = open_db(NULL);
    for (int commit = 0; commit < 2; commit++) {
        g_autoptr(DbTransaction) outer = db_begin(db, DB_SYNCED, NULL);
        insert(db, commit ? "kept" : "outer dropped", true);
        insert(db, "inner dropped", false);
        g_assert_true(!commit || db_commit(outer, NULL));
    }
    json_auto_t *row = db_row(db, NULL, "SELECT group_concat(key) AS keys FROM facts WHERE value = 'test'");
    g_assert_cmpstr(field_text(row, "keys"), ==, "kept");
}

static void test_reopens_whole(void)
{
    g_autoptr(Db) first = open_db(NULL);
    insert(first, "kept", true);
    g_clear_pointer(&first, db_free);

    g_autoptr(Db) second = open_db(NULL);
    json_auto_t *row = db_row(second, NULL, "SELECT value FROM facts WHERE key = 'kept'");
    g_assert_cmpstr(field_text(row, "value"), ==, "test");
}

static void test_refuses_a_later_release(void)
{
    g_autoptr(Db) first = open_db(NULL);
    g_assert_true(db_run(first, NULL, "PRAGMA user_version = 9999"));
    g_clear_pointer(&first, db_free);

    g_autoptr(GError) error = NULL;
    g_assert_null(open_db(&error));
    g_assert_error(error, JISR_ERROR, JISR_ERROR_UNSUPPORTED);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    folder = g_dir_make_tmp("jisr-db-XXXXXX", NULL);
    g_test_add_func("/db/values", test_values);
    g_test_add_func("/db/nesting", test_nesting);
    g_test_add_func("/db/reopens-whole", test_reopens_whole);
    g_test_add_func("/db/refuses-a-later-release", test_refuses_a_later_release);
    int status = g_test_run();
    remove_and_free(folder);
    return status;
}
