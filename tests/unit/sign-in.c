/* The parts of signing in that depend on the passing of time. */
#include "gateway/console/throttle.h"
#include "gateway/oauth/clients.h"
#include "gateway/oauth/grants.h"

#define SECOND ((gint64)1000)
#define DAY (86400 * SECOND)

static Db *new_db(void)
{
    Db *db = db_open(":memory:", NULL);
    g_assert_nonnull(db);
    return db;
}

static int wait_for(Db *db, const char *source, bool known, gint64 now)
{
    int seconds = -1;
    g_assert_true(throttle_charge(db, &(Attempt){ source, known, now }, &seconds, NULL));
    return seconds;
}

static void test_waits_double_up_to_an_hour(void)
{
    g_autoptr(Db) db = new_db();
    gint64 now = DAY;
    for (int i = 0; i < THROTTLE_FREE_FAILURES; i++)
        g_assert_cmpint(wait_for(db, "a", false, now), ==, 0);
    static const int waits[] = { 30, 60, 120, 240, 480, 960, 1920, 3600, 3600 };
    for (size_t i = 0; i < G_N_ELEMENTS(waits); i++) {
        g_assert_cmpint(wait_for(db, "a", false, now), ==, waits[i]);
        now += waits[i] * SECOND;
        g_assert_cmpint(wait_for(db, "a", false, now), ==, 0);
    }
    now += DAY + 1;
    g_assert_cmpint(wait_for(db, "a", false, now), ==, 0);
    g_assert_cmpint(wait_for(db, "a", false, now), ==, 0);
}

static void test_many_addresses_are_slowed_together(void)
{
    g_autoptr(Db) db = new_db();
    for (int i = 0; i < THROTTLE_CROWD_FAILURES; i++) {
        g_autofree char *source = g_strdup_printf("address %d", i);
        g_assert_cmpint(wait_for(db, source, false, DAY), ==, 0);
    }
    g_assert_cmpint(wait_for(db, "new", false, DAY), ==, THROTTLE_FIRST_SECONDS);
    g_assert_cmpint(wait_for(db, "phone", true, DAY), ==, 0);
    g_assert_cmpint(wait_for(db, "new", false, DAY + THROTTLE_FIRST_SECONDS * SECOND), ==, 0);
}

static void add_client(Db *db, const char *id, ClientKind kind, const char *source)
{
    json_auto_t *uris = json_pack("[s]", "http://localhost/callback");
    json_auto_t *client = client_save(db, &(Registration){ id, kind, "Client", uris, .source = source }, NULL);
    g_assert_nonnull(client);
}

static gint64 count(Db *db, const char *sql)
{
    json_auto_t *rows = db_rows(db, NULL, sql);
    g_assert_nonnull(rows);
    return json_array_size(rows);
}

static void test_a_flood_of_registrations_displaces_its_own(void)
{
    g_autoptr(Db) db = new_db();
    add_client(db, "early", CLIENT_DYNAMIC, "home");
    for (int i = 0; i < CLIENTS_MOST_UNUSED + 10; i++)
        add_client(db, NULL, CLIENT_DYNAMIC, "flood");
    g_assert_cmpint(count(db, "SELECT 1 FROM clients"), ==, CLIENTS_MOST_UNUSED);
    g_assert_cmpint(count(db, "SELECT 1 FROM clients WHERE client_id = 'early'"), ==, 1);
}

static void test_only_unused_registrations_age(void)
{
    g_autoptr(Db) db = new_db();
    add_client(db, "unused", CLIENT_DYNAMIC, "home");
    add_client(db, "approved", CLIENT_DYNAMIC, "home");
    add_client(db, "added", CLIENT_OWNER, NULL);
    g_assert_true(db_run(db, NULL, "UPDATE clients SET created_at = created_at - ?, approved = client_id = 'approved'",
                         CLIENT_UNUSED_DAYS * DAY + 1));
    add_client(db, "new", CLIENT_DYNAMIC, "home");
    g_assert_cmpint(count(db, "SELECT 1 FROM clients"), ==, 3);
    g_assert_cmpint(count(db, "SELECT 1 FROM clients WHERE client_id = 'unused'"), ==, 0);
}

static void test_use_is_noted_once_a_minute(void)
{
    g_autoptr(Db) db = new_db();
    json_auto_t *grant = grant_create(db, NULL, "script", false, NULL);
    g_autofree char *token = grant_issue(db, field_text(grant, "grant_id"), TOKEN_ACCESS, 0, NULL);
    json_auto_t *before = db_row(db, NULL, "SELECT total_changes() AS n");
    for (int i = 0; i < 20; i++) {
        json_auto_t *found = grant_for_token(db, token, NULL);
        g_assert_cmpstr(field_text(found, "name"), ==, "script");
    }
    json_auto_t *after = db_row(db, NULL, "SELECT total_changes() AS n");
    g_assert_cmpint(field_int(after, "n", 0) - field_int(before, "n", 0), ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/throttle/waits-double-up-to-an-hour", test_waits_double_up_to_an_hour);
    g_test_add_func("/throttle/many-addresses-are-slowed-together", test_many_addresses_are_slowed_together);
    g_test_add_func("/clients/a-flood-displaces-its-own", test_a_flood_of_registrations_displaces_its_own);
    g_test_add_func("/clients/only-unused-registrations-age", test_only_unused_registrations_age);
    g_test_add_func("/grants/use-is-noted-once-a-minute", test_use_is_noted_once_a_minute);
    return g_test_run();
}
