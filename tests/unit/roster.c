#include "remote/runner/roster.h"

#include "base/fd.h"
#include "remote/runner/process/account.h"

#include <sys/mman.h>
#include <unistd.h>

#define THREADS 4
#define LOOKUPS 500

static void test_entries(void)
{
    const char *text = "root:x:0:0:root:/root:/bin/sh\n\n#old:x:7:7\n+::::::\nbroken\n"
                       "web:x:33:34::/var/www:/bin/false\ntwin:x:33:35::/srv:/bin/sh\nstaff:x:50:web,twin";
    auto_fd int fd = memfd_create("roster", MFD_CLOEXEC);
    g_assert_true(fd_write_all(fd, text, strlen(text)));
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(GArray) roster = roster_read(path);
    g_assert_cmpuint(roster->len, ==, 4);
    g_assert_cmpstr(roster_by_id(roster, 33)->home, ==, "/var/www");
    g_assert_cmpstr(roster_by_name(roster, "twin")->primary_group, ==, "35");
    g_assert_cmpstr(roster_by_name(roster, "staff")->members, ==, "web,twin");
    g_autofree char *unnamed = roster_label(roster, 7);
    g_assert_cmpstr(unnamed, ==, "7");
    g_autoptr(GArray) missing = roster_read("/nonexistent");
    g_assert_cmpuint(missing->len, ==, 0);
}

static void *look_up(void *data)
{
    const RosterEntry *wanted = data;
    for (int i = 0; i < LOOKUPS; i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Account) account = account_find(wanted->name, &error);
        if (geteuid() != 0 && wanted->id != geteuid()) {
            g_assert_true(error_is(error, JISR_ERROR_REFUSED));
            continue;
        }
        g_assert_no_error(error);
        g_assert_cmpuint(account->uid, ==, wanted->id);
        g_assert_cmpstr(account->name, ==, wanted->name);
    }
    return NULL;
}

static void test_threads(void)
{
    g_autoptr(GArray) users = roster_read(ROSTER_USERS);
    g_assert_cmpuint(users->len, >, 0);
    GThread *threads[THREADS];
    for (guint i = 0; i < THREADS; i++)
        threads[i] = g_thread_new("lookup", look_up, &g_array_index(users, RosterEntry, i * users->len / THREADS));
    for (guint i = 0; i < THREADS; i++)
        g_thread_join(threads[i]);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/roster/entries", test_entries);
    g_test_add_func("/roster/each-thread-gets-its-own-account", test_threads);
    return g_test_run();
}
