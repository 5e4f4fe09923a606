#include "remote/runner/process/run.h"

#include "base/fd.h"
#include "remote/runner/process/tree.h"
#include "remote/runner/sandbox/confine.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOG_HEAD ((size_t)1 << 20)
#define LOG_TAIL ((size_t)15 << 20)
#define PIPE_BYTES 65536
/* An unprivileged process can grow a pipe to 1 MiB. */
#define PIPE_READS 16
/* For the far end of a process substitution, which prints just after the shell has gone. */
#define STRAGGLER_GRACE (50 * G_TIME_SPAN_MILLISECOND)
#define TERM_GRACE (2 * G_TIME_SPAN_SECOND)
#define KILL_PATIENCE (2 * G_TIME_SPAN_SECOND)
#define KILL_INTERVAL (20 * G_TIME_SPAN_MILLISECOND)

bool run_init(Run *run, const json_t *order, int signals, GError **error)
{
    size_t limit = field_int(order, "limit", 0);
    *run = (Run){ CHILD_NONE, signals, { { -1 }, { -1 } }, { -1 }, limit, g_get_monotonic_time() };
    if (!tape_new(&run->streams[STREAM_OUT], limit / 2, limit - limit / 2) ||
        !tape_new(&run->streams[STREAM_ERR], limit / 2, limit - limit / 2) ||
        (json_object_get(order, "job") && !tape_new(&run->log, LOG_HEAD, LOG_TAIL)))
        return fail_errno(error, "Cannot keep the command's output");
    return true;
}

void run_clear(Run *run)
{
    child_clear(&run->child);
    for (int i = 0; i < STREAM_COUNT; i++)
        tape_clear(&run->streams[i]);
    tape_clear(&run->log);
}

/* Returns whether there may be more to read right now. */
static bool take_output(Run *run, int stream)
{
    char bytes[PIPE_BYTES];
    int *fd = &run->child.streams[stream];
    ssize_t size = *fd < 0 ? 0 : read(*fd, bytes, sizeof bytes);
    if (size == 0)
        fd_clear(fd);
    if (size <= 0)
        return false;
    tape_add(&run->streams[stream], bytes, size);
    if (run->log.fd >= 0)
        tape_add(&run->log, bytes, size);
    return true;
}

static void take_signals(Run *run)
{
    struct signalfd_siginfo signal;
    while (read(run->signals, &signal, sizeof signal) > 0)
        run->dismissed |= signal.ssi_signo == SIGTERM;
    int status = 0;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        if (pid == run->child.pid && !run->ended) {
            run->status = status;
            run->ended = g_get_monotonic_time();
        }
    run->alone = pid < 0 && errno == ECHILD;
}

void run_turn(Run *run, gint64 until, struct pollfd *others)
{
    enum { SIGNALS = STREAM_COUNT, REQUESTS, OTHERS };
    struct pollfd events[OTHERS + RUN_OTHERS] = {
        [STREAM_OUT] = { run->child.streams[STREAM_OUT], POLLIN },
        [STREAM_ERR] = { run->child.streams[STREAM_ERR], POLLIN },
        [SIGNALS] = { run->signals, POLLIN },
        [REQUESTS] = { run->child.requests, POLLIN },
    };
    size_t count = others ? RUN_OTHERS : 0;
    for (size_t i = 0; i < count; i++)
        events[OTHERS + i] = others[i];
    gint64 left = (until - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND + 1;
    poll(events, OTHERS + count, (int)CLAMP(left, 0, G_MAXINT));
    for (size_t i = 0; i < count; i++)
        others[i] = events[OTHERS + i];

    for (int i = 0; i < STREAM_COUNT; i++)
        if (events[i].revents)
            take_output(run, i);
    if (events[REQUESTS].revents & POLLIN)
        read_only_answer(run->child.requests);
    else if (events[REQUESTS].revents)
        fd_clear(&run->child.requests);
    if (events[SIGNALS].revents)
        take_signals(run);
}

static void drain(Run *run)
{
    for (int i = 0; i < STREAM_COUNT; i++)
        for (int reads = 0; reads < PIPE_READS && take_output(run, i);)
            reads++;
}

static void await_solitude(Run *run, gint64 span)
{
    gint64 until = g_get_monotonic_time() + span;
    while (!run->alone && g_get_monotonic_time() < until)
        run_turn(run, until, NULL);
}

void run_settle(Run *run)
{
    await_solitude(run, STRAGGLER_GRACE);
    drain(run);
}

void run_end(Run *run)
{
    if (!run->alone) {
        /* Frozen first, so that a shell cannot go on to its next command when the present one dies. */
        tree_freeze();
        tree_signal(SIGTERM);
        tree_signal(SIGCONT);
        await_solitude(run, TERM_GRACE);
    }
    for (gint64 until = g_get_monotonic_time() + KILL_PATIENCE; !run->alone && g_get_monotonic_time() < until;) {
        tree_freeze();
        tree_signal(SIGKILL);
        await_solitude(run, KILL_INTERVAL);
    }
    drain(run);
}

json_t *run_facts(const Run *run)
{
    json_t *facts = json_object();
    if (run->ended && WIFSIGNALED(run->status)) {
        field_set_int(facts, "exit_code", 128 + WTERMSIG(run->status));
        field_set_format(facts, "signal", "SIG%s", sigabbrev_np(WTERMSIG(run->status)) ?: "RT");
    } else if (run->ended) {
        field_set_int(facts, "exit_code", WEXITSTATUS(run->status));
    }
    field_set_int(facts, "ms", ((run->ended ?: g_get_monotonic_time()) - run->started) / G_TIME_SPAN_MILLISECOND);
    return facts;
}

GBytes *run_output(Run *run, json_t *facts)
{
    static const char *const keys[STREAM_COUNT] = { "stdout_omitted", "stderr_omitted" };
    GString *output = g_string_new(NULL);
    for (int i = 0; i < STREAM_COUNT; i++) {
        guint64 omitted = tape_summarise(&run->streams[i], run->limit, output);
        if (omitted)
            field_set_int(facts, keys[i], (gint64)omitted);
        if (i == STREAM_OUT)
            field_set_int(facts, "stdout_size", (gint64)output->len);
    }
    return g_string_free_to_bytes(output);
}
