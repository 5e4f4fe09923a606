/* The audit log: what verification finds, what trimming keeps sound, and that a search misses nothing. */
#include "gateway/audit.h"

#include "base/clock.h"

#define ENTRIES 1300

static Db *filled_log(void)
{
    Db *db = db_open(":memory:", NULL);
    for (int i = 1; i <= ENTRIES; i++) {
        g_autofree char *path = g_strdup_printf("app/%d.php", i);
        AuditEntry entry = { "call",
                             i % 3 ? "file_read" : "file_write",
                             i % 512 ? "ok" : "denied",
                             i % 7 ? "chat" : "chat 2",
                             .chain_id = i % 100 == 1 ? "chain_a" : NULL,
                             .path = path };
        g_assert_true(audit_record(db, DB_UNSYNCED, &entry, NULL));
    }
    return db;
}

/* `finding` is NULL for a log that is whole. */
static void assert_verdict(Db *db, const char *head, const char *finding)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *result = audit_verify(db, head, &error);
    if (!finding)
        g_assert_no_error(error);
    else if (result || !strstr(error->message, finding))
        g_test_fail_printf("Expected \"%s\", but got: %s", finding, error ? error->message : "no fault");
}

static void record_one(Db *db)
{
    g_assert_true(audit_record(db, DB_UNSYNCED, &(AuditEntry){ "login", "login", "ok" }, NULL));
}

static void test_tampering(void)
{
    static const char *const cases[][2] = {
        { "UPDATE audit SET outcome = 'ok' WHERE seq = 512", "Entry 512 was edited." },
        { "UPDATE audit SET detail = '' WHERE seq = 1300", "Entry 1300 was edited." },
        { "UPDATE audit SET at = at - 1 WHERE seq = 1", "Entry 1 was edited." },
        { "DELETE FROM audit WHERE seq = 501", "Entry 501 was removed." },
        { "DELETE FROM audit WHERE seq <= 10", "Entries 1 to 10 were removed." },
        { "DELETE FROM audit WHERE seq > 1297", "Entries 1298 to 1300 were removed." },
        { "DELETE FROM audit", "Entries 1 to 1300 were removed." },
        { "INSERT INTO audit (at, kind, name, outcome, hash) VALUES (1, '', '', '', '')", "Entry 1301 was " },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Db) db = filled_log();
        g_assert_true(db_run(db, NULL, cases[i][0]));
        assert_verdict(db, NULL, cases[i][1]);
        record_one(db);
        assert_verdict(db, NULL, cases[i][1]);
    }
}

static void test_kept_head(void)
{
    g_autoptr(Db) db = filled_log();
    g_autofree char *head = audit_head(db);
    record_one(db);
    assert_verdict(db, head, NULL);
    assert_verdict(db, "1300", "SEQ:HASH");

    g_assert_true(db_run(db, NULL, "DELETE FROM audit WHERE seq >= 1300"));
    g_assert_true(db_run(db, NULL, "UPDATE audit_ends SET (head_seq, head_hash) = (SELECT max(seq), hash FROM audit)"));
    assert_verdict(db, NULL, NULL);
    assert_verdict(db, head, "Entry 1300 was removed.");
    record_one(db);
    assert_verdict(db, head, "Entry 1300 was rewritten");
}

static void test_trimming(void)
{
    g_autoptr(Db) db = filled_log();
    g_autofree char *head = audit_head(db);
    g_assert_false(audit_trim(db, clock_now() - 3600000, NULL));
    gint64 cutoff = clock_now() + 1;
    while (clock_now() < cutoff)
        g_thread_yield();
    while (audit_trim(db, cutoff, NULL))
        assert_verdict(db, NULL, NULL);
    json_auto_t *left = db_rows(db, NULL, "SELECT DISTINCT name FROM audit");
    g_assert_cmpuint(json_array_size(left), ==, 1);
    g_assert_true(field_is(json_array_get(left, 0), "name", "trim"));
    assert_verdict(db, head, "starts after that head");
    g_assert_true(db_run(db, NULL, "DELETE FROM audit WHERE seq = 1301"));
    assert_verdict(db, NULL, "Entry 1301 was removed.");
}

static void test_backdating(void)
{
    g_autoptr(Db) db = filled_log();
    g_assert_true(db_run(db, NULL, "UPDATE audit SET at = 0 WHERE seq <= 5"));
    g_assert_false(audit_trim(db, clock_now() - 3600000, NULL));
    assert_verdict(db, NULL, "Entry 5 was edited.");
}

static void assert_finds(Db *db, const char *filters, const char *condition, gint64 limit)
{
    json_auto_t *query = json_loads(filters, 0, NULL);
    json_auto_t *found = json_array();
    field_set_int(query, "limit", limit);
    for (bool more = true; more;) {
        json_auto_t *page = audit_find(db, query, NULL);
        g_assert_nonnull(page);
        FOR_JSON(entry, json_object_get(page, "entries"))
            json_array_append_new(found, json_pack("{s:O}", "seq", json_object_get(entry, "seq")));
        g_autoptr(GString) lines = g_string_new(NULL);
        more = audit_export_page(page, query, lines);
    }
    g_autofree char *sql = g_strdup_printf("SELECT seq FROM audit WHERE %s ORDER BY seq DESC", condition);
    json_auto_t *expected = db_rows(db, NULL, sql);
    if (!json_equal(found, expected))
        g_test_fail_printf("%s in pages of %d", filters, (int)limit);
}

static void test_search(void)
{
    static const char *const cases[][2] = {
        { "{}", "1" },
        { "{\"tool\": \"file_write\", \"client\": \"chat\"}", "name = 'file_write' AND client = 'chat'" },
        { "{\"outcome\": \"denied\"}", "seq IN (512, 1024)" },
        { "{\"chain_id\": \"chain_a\"}", "chain_id NOT NULL" },
        { "{\"path\": \"/513.\"}", "seq = 513" },
        { "{\"path\": \"%\"}", "0" },
        { "{\"before\": 1025}", "seq < 1025" },
        { "{\"before\": 0}", "0" },
    };
    g_autoptr(Db) db = filled_log();
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
            for (gint64 limit = 1; limit <= AUDIT_PAGE_MOST; limit *= 23)
                assert_finds(db, cases[i][0], cases[i][1], limit);
        g_assert_true(audit_trim(db, G_MAXINT64, NULL));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/audit/tampering", test_tampering);
    g_test_add_func("/audit/kept-head", test_kept_head);
    g_test_add_func("/audit/trimming", test_trimming);
    g_test_add_func("/audit/backdating", test_backdating);
    g_test_add_func("/audit/search", test_search);
    return g_test_run();
}
