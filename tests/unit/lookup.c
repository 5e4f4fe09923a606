/* A name server that does not answer. This getaddrinfo takes the place of the C library's, so no query is sent. */
#include "gateway/net/fetch.h"
#include "remote/remote.h"

#include <netdb.h>

/* Far longer than any caller should wait. A lookup that is still there at the end of its test is let go. */
#define SILENCE_SECONDS 60

static GMutex lock;
static GCond changed;
static int waiting;
static bool released;

int getaddrinfo(G_GNUC_UNUSED const char *name, G_GNUC_UNUSED const char *service,
                G_GNUC_UNUSED const struct addrinfo *req, G_GNUC_UNUSED struct addrinfo **pai)
{
    Deadline silence = deadline_in(SILENCE_SECONDS);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    waiting++;
    while (!released && deadline_wait(&silence, &changed, &lock))
        continue;
    waiting--;
    g_cond_broadcast(&changed);
    return EAI_AGAIN;
}

static void assert_lookup_was_left_behind(void)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    g_assert_cmpint(waiting, ==, 1);
    released = true;
    g_cond_broadcast(&changed);
    while (waiting)
        g_cond_wait(&changed, &lock);
    released = false;
}

static void test_host(void)
{
    RemoteConfig config = { .name = "main", .ssh_host = "server.invalid", .ssh_timeout = 1 };
    json_auto_t *nothing = json_object();
    Remote *remote = remote_new(&config, ".", nothing);
    Deadline deadline = deadline_in(SILENCE_SECONDS / 2.0);
    g_autoptr(GError) error = NULL;
    g_assert_false(remote_call(remote, "resolve", REMOTE_READ, &(Message){ nothing }, &deadline, NULL, &error));
    g_assert_error(error, JISR_ERROR, JISR_ERROR_UNREACHABLE);
    g_assert_nonnull(strstr(error->message, "name server did not answer"));
    remote_free(remote);
    assert_lookup_was_left_behind();
}

static void test_web(void)
{
    Deadline deadline = deadline_in(1);
    g_autoptr(GError) error = NULL;
    g_assert_null(fetch_url(&(Fetch){ "http://site.invalid/" }, &deadline, &error));
    g_assert_error(error, JISR_ERROR, JISR_ERROR_TIMEOUT);
    assert_lookup_was_left_behind();
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/lookup/a host's is given up in time", test_host);
    g_test_add_func("/lookup/a URL's is given up in time", test_web);
    return g_test_run();
}
