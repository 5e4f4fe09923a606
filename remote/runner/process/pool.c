#include "remote/runner/process/pool.h"

#include "base/fd.h"
#include "remote/runner/process/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define IDLE_LIMIT 8
/* How long past its order a keeper may take to end a tree and record what it did. */
#define OVERTIME_SECONDS 120

struct Pool {
    GMutex mutex;
    int idle[IDLE_LIMIT];
    unsigned count;
};

static bool enabled;

void pool_enable(void)
{
    enabled = true;
}

bool pool_is_enabled(void)
{
    return enabled;
}

Pool *pool_new(void)
{
    Pool *pool = g_new0(Pool, 1);
    g_mutex_init(&pool->mutex);
    return pool;
}

void pool_dismiss(Pool *pool)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&pool->mutex);
    while (pool->count > 0)
        close(pool->idle[--pool->count]);
}

void pool_free(Pool *pool)
{
    pool_dismiss(pool);
    g_mutex_clear(&pool->mutex);
    g_free(pool);
}

/* Nothing of the session, but HOME, which locates the store, and the options of a sanitizer build. */
static GStrv keeper_environment(void)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **entry = environ; *entry; entry++)
        if (g_str_has_prefix(*entry, "HOME=") || strstr(*entry, "SAN_OPTIONS="))
            g_strv_builder_add(builder, *entry);
    return g_strv_builder_end(builder);
}

static int spawn_keeper(int channel, pid_t *ret_pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    /* A signal that the login ignored would stay ignored in every command. */
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

    g_auto(GStrv) environment = keeper_environment();
    char *const argv[] = { "jisr-runner", "keep", NULL };
    int problem = posix_spawn(ret_pid, "/proc/self/exe", &actions, &attributes, argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

/* Returns its channel, or -1 and errno. */
static int start_keeper(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    auto_fd int ours = ends[0];
    auto_fd int theirs = ends[1];
    pid_t pid = 0;
    errno = spawn_keeper(theirs, &pid);
    if (errno)
        return -1;
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return g_steal_fd(&ours);
}

static int take_idle(Pool *pool)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&pool->mutex);
    return pool->count > 0 ? pool->idle[--pool->count] : -1;
}

static void put_idle(Pool *pool, int *channel)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&pool->mutex);
    if (pool->count < IDLE_LIMIT)
        pool->idle[pool->count++] = g_steal_fd(channel);
}

/* Returns the channel of the keeper that took the order, or -1 and errno. An idle one may have been killed. */
static int place_order(Pool *pool, const Message *order, int readable)
{
    for (;;) {
        int idle = take_idle(pool);
        auto_fd int channel = idle >= 0 ? idle : start_keeper();
        if (channel >= 0 && channel_send(channel, order->head, order->body, readable))
            return g_steal_fd(&channel);
        if (idle < 0)
            return -1;
    }
}

bool pool_ask(Pool *pool, const Message *order, int readable, const Deadline *deadline, Message *ret_reply,
              GError **error)
{
    if (!enabled)
        return fail(error, JISR_ERROR_UNSUPPORTED, "Only a runner that serves a gateway can run commands.");
    auto_fd int channel = place_order(pool, order, readable);
    if (channel < 0)
        return fail_errno(error, "Cannot start a process on this host");

    Deadline patience = deadline_from(deadline, deadline_seconds_left(deadline) + OVERTIME_SECONDS);
    bool cancelled = !deadline_poll(&patience, channel, POLLIN, NULL);
    if (cancelled) {
        send(channel, "", 1, MSG_NOSIGNAL);
        patience = deadline_in(OVERTIME_SECONDS);
    }
    g_auto(Message) reply = { 0 };
    if ((cancelled && !deadline_poll(&patience, channel, POLLIN, NULL)) || !channel_receive(channel, &reply, NULL))
        return fail(error, JISR_ERROR_OUTCOME_UNKNOWN,
                    "The process that watched over the command was killed or hangs, so its outcome is not known.");
    if (field_flag(reply.head, "again") && !cancelled)
        put_idle(pool, &channel);
    json_object_del(reply.head, "again");
    if (json_object_get(reply.head, "error"))
        return json_to_error(json_object_get(reply.head, "error"), error);
    *ret_reply = (Message){ g_steal_pointer(&reply.head), g_steal_pointer(&reply.body) };
    return true;
}
