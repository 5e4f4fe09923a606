/* jisr stdio: joins a client's pipes to the assistants' socket, which speaks the same line protocol. */
#include "base/fd.h"
#include "gateway/cli/verb.h"
#include "gateway/gateway.h"
#include "gateway/local/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_SECONDS 70
#define LOG_LIMIT ((off_t)1 << 20)

static void leave_session(G_GNUC_UNUSED void *unused)
{
    setsid();
}

static int open_log(const Settings *settings, GError **error)
{
    g_autofree char *path = g_build_filename(settings->state_dir, "gateway.log", NULL);
    g_mkdir_with_parents(settings->state_dir, 0700);
    /* This may be root, in a folder of the service's account. */
    auto_fd int log = open(path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (log >= 0 && (lseek(log, 0, SEEK_END) <= LOG_LIMIT || ftruncate(log, 0) == 0))
        return g_steal_fd(&log);
    error_set_errno(error, "No gateway is running, and one cannot be started with its log at %s", path);
    return -1;
}

static void report_failed_start(int log, off_t from, GError **error)
{
    g_autoptr(GBytes) said = lseek(log, from, SEEK_SET) < 0 ? NULL : fd_read_all(log, LOG_LIMIT);
    g_autofree char *reason = g_strdup(said && g_bytes_get_size(said) ? g_bytes_get_data(said, NULL) : "");
    error_set(error, JISR_ERROR_FAILED, "The gateway did not start.\n%s", g_strchomp(reason));
}

/* The gateway gets a session of its own and none of our pipes, so that it outlives this client. If two clients race,
 * one of the two gateways gives way, and both connect to the other. */
static int start_and_connect(const Settings *settings, GError **error)
{
    auto_fd int log = open_log(settings, error);
    g_autofree char *program = log < 0 ? NULL : gateway_program(error);
    const char *argv[] = { program, "serve", settings->file ? "--env-file" : NULL, settings->file, NULL };
    off_t log_start = lseek(log, 0, SEEK_END);
    GPid child = 0;
    if (!program ||
        !g_spawn_async_with_fds(NULL, (char **)argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDIN_FROM_DEV_NULL,
                                leave_session, NULL, &child, -1, log, log, error))
        return -1;

    Deadline patience = deadline_in(START_SECONDS);
    for (bool hopeful = true; hopeful; g_usleep(2 * G_TIME_SPAN_MILLISECOND)) {
        hopeful = waitpid(child, NULL, WNOHANG) == 0 && deadline_check(&patience, NULL);
        int fd = socket_connect(settings->state_dir, SOCKET_ASSISTANTS);
        if (fd >= 0)
            return fd;
    }
    report_failed_start(log, log_start, error);
    return -1;
}

/* Returns whether it was the reading side that ended. */
static bool copy(int from, int to)
{
    char buffer[65536];
    for (ssize_t count; (count = TEMP_FAILURE_RETRY(read(from, buffer, sizeof buffer))) > 0;)
        if (!fd_write_all(to, buffer, count))
            return false;
    return true;
}

static atomic_bool input_ended;

static void *forward_input(void *gateway)
{
    input_ended = copy(STDIN_FILENO, GPOINTER_TO_INT(gateway));
    shutdown(GPOINTER_TO_INT(gateway), SHUT_WR);
    return NULL;
}

static bool run_stdio(const Command *command, GError **error)
{
    /* It stays open until the process ends, because the other thread may be waiting for input to send. */
    int gateway = socket_connect(command->settings->state_dir, SOCKET_ASSISTANTS);
    if (gateway < 0 && errno == EACCES)
        return fail(error, JISR_ERROR_DENIED,
                    "This account may not use the gateway in %s. Add it to JISR_SOCKET_GROUP.",
                    command->settings->state_dir);
    if (gateway < 0)
        gateway = start_and_connect(command->settings, error);
    if (gateway < 0)
        return false;

    g_thread_unref(g_thread_new("input", forward_input, GINT_TO_POINTER(gateway)));
    return !copy(gateway, STDOUT_FILENO) || input_ended ||
           fail(error, JISR_ERROR_UNREACHABLE, "The gateway has stopped. Connect again to start another.");
}

const Verb stdio_verbs[] = {
    { "stdio", NULL, 0, 0, "Speak MCP on stdin and stdout, starting the gateway if none runs.", .run = run_stdio },
    { 0 },
};
