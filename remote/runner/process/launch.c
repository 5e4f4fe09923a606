#include "remote/runner/process/launch.h"

#include "base/fd.h"
#include "remote/runner/process/channel.h"
#include "remote/runner/process/hooks.h"
#include "remote/runner/sandbox/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* All that the new process needs, made before the fork. */
typedef struct {
    const Launch *launch;
    bool ahead; /* it waits for its order once it is confined */
    int standard[3];
    int report; /* carries a failure back, and closes when the program is executed */
    ReadOnly *read_only;
} Start;

static void start_clear(Start *start)
{
    for (size_t i = 0; i < G_N_ELEMENTS(start->standard); i++)
        fd_clear(&start->standard[i]);
    fd_clear(&start->report);
    g_clear_pointer(&start->read_only, read_only_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Start, start_clear)

/* A process that has been forked, and has not yet been heard from. */
typedef struct {
    Child child;
    int report;
    gint64 sight;
    char *scratch;
} Forked;

#define FORKED_NONE ((Forked){ { 0, { -1, -1 }, -1 }, -1 })

static void forked_clear(Forked *forked)
{
    if (forked->child.pid > 0 && kill(forked->child.pid, SIGKILL) == 0)
        waitpid(forked->child.pid, NULL, 0);
    for (int i = 0; i < STREAM_COUNT; i++)
        fd_clear(&forked->child.streams[i]);
    fd_clear(&forked->child.requests);
    fd_clear(&forked->report);
    g_free(forked->scratch);
    *forked = FORKED_NONE;
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Forked, forked_clear)

/* The one made ahead, if its pid is not 0. A keeper has one thread. */
static Forked spare;

static const char *scratch_path(const Launch *launch)
{
    return launch->scratch ? launch->scratch->path : NULL;
}

static GStrv make_environment(const Launch *launch)
{
    const Account *account = launch->account;
    const char *const defaults[][2] = {
        { "HOME", account->home },
        { "USER", account->name },
        { "LOGNAME", account->name },
        { "LANG", "C.UTF-8" },
        { "TERM", "dumb" },
        { "PAGER", "cat" },
        { "PATH", field_text(launch->order, "path") },
        { "TMPDIR", scratch_path(launch) },
    };
    GStrv environment = g_new0(char *, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++)
        if (defaults[i][1])
            environment = g_environ_setenv(environment, defaults[i][0], defaults[i][1], true);
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(launch->order, "env"), name, value)
        if (json_is_string(value) && !strchr(name, '='))
            environment = g_environ_setenv(environment, name, json_string_value(value), true);
    return environment;
}

static int open_input(GBytes *input)
{
    if (g_bytes_get_size(input) == 0)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    auto_fd int fd = memfd_create("input", MFD_CLOEXEC);
    bool filled = fd >= 0 && fd_write_all(fd, g_bytes_get_data(input, NULL), g_bytes_get_size(input)) &&
                  lseek(fd, 0, SEEK_SET) == 0;
    return filled ? g_steal_fd(&fd) : -1;
}

/* The account must own the pipe, or it could not open /dev/stdout. */
static bool open_stream(const Account *account, int *ret_ours, int *ret_theirs)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    *ret_ours = ends[0];
    *ret_theirs = ends[1];
    return fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 &&
           (account_is_own(account) || fchown(ends[1], account->uid, account->gid) == 0);
}

static bool enter_confiner(const Launch *launch, GError **error)
{
    const json_t *details = json_object_get(launch->order, "confiner");
    const Confiner *confiner = confiner_find(field_text(details, "name"));
    if (details && !confiner)
        return fail(error, JISR_ERROR_UNSUPPORTED, "This host's runner does not know that kind of confinement.");
    return !details || confiner->enter(details, launch->account, scratch_path(launch), error);
}

static bool enter_read_only(const Start *start, GError **error)
{
    auto_fd int requests = -1;
    if (!read_only_enter(start->read_only, &requests, error))
        return false;
    json_auto_t *nothing = requests < 0 ? NULL : json_object();
    return !nothing || channel_send(start->report, nothing, NULL, requests) || fail_errno(error, "Cannot confine");
}

static bool execute(const Launch *launch, GError **error)
{
    const char *cwd = field_text_or(launch->order, "cwd", "/");
    if (chdir(cwd) < 0)
        return fail_errno(error, "Cannot run the command in %s", cwd);
    const char *program = field_text(launch->order, "program");
    g_auto(GStrv) argv = json_to_strv(json_object_get(launch->order, "argv"));
    g_auto(GStrv) environment = make_environment(launch);
    execve(program, argv, environment);
    if (errno == E2BIG)
        return fail(error, JISR_ERROR_TOO_LARGE,
                    "The command is longer than the 128 KiB that Linux allows one argument. Split it into parts.");
    if (errno == ENOENT)
        return fail(error, JISR_ERROR_UNSUPPORTED, "%s, or the interpreter that it names, is not installed.", program);
    return fail_errno(error, "Cannot run %s", program);
}

/* In the new process. Returns only if it failed, or was a probe. */
static bool become_command(const Start *start, GError **error)
{
    const Launch *launch = start->launch;
    sigset_t none;
    sigemptyset(&none);
    for (int fd = 0; fd < (int)G_N_ELEMENTS(start->standard); fd++)
        if (dup2(start->standard[fd], fd) < 0)
            return fail_errno(error, "Cannot start the command");
    if (setsid() < 0 || sigprocmask(SIG_SETMASK, &none, NULL) < 0)
        return fail_errno(error, "Cannot start the command");
    if (!enter_confiner(launch, error) || !account_become(launch->account, error))
        return false;
    /* After the change of account, which clears it. Without its keeper nothing would ever end the command. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (start->read_only && !enter_read_only(start, error))
        return false;
    if (field_flag(launch->order, "probe")) {
        /* As exec would. Until then the keeper does not answer for signals, and the probe sends one. */
        close(start->report);
        _exit(read_only_probe());
    }
    g_auto(Message) later = { 0 };
    if (start->ahead && !channel_receive(start->report, &later, NULL))
        _exit(EXIT_SUCCESS);
    return execute(&(Launch){ later.head ?: launch->order, .account = launch->account, .scratch = launch->scratch },
                   error);
}

static bool fork_command(const Launch *launch, bool ahead, Forked *forked, GError **error)
{
    g_auto(Start) start = { launch, ahead, { open_input(launch->input), -1, -1 }, -1 };
    int *streams = forked->child.streams;
    int ends[2];
    if (start.standard[STDIN_FILENO] < 0 ||
        !open_stream(launch->account, &streams[STREAM_OUT], &start.standard[STDOUT_FILENO]) ||
        !open_stream(launch->account, &streams[STREAM_ERR], &start.standard[STDERR_FILENO]) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "Cannot start the command");
    forked->report = ends[0];
    start.report = ends[1];

    const json_t *exceptions = json_object_get(launch->order, "read_only");
    int scratch = launch->scratch ? launch->scratch->fd : -1;
    if (exceptions && !(start.read_only = read_only_new(launch->readable, scratch, exceptions, error)))
        return false;
    forked->child.pid = fork();
    if (forked->child.pid == 0) {
        /* Or a process started ahead would never see the end of a keeper that was killed. */
        fd_clear(&forked->report);
        GError *failure = NULL;
        become_command(&start, &failure);
        channel_send(start.report, json_from_error(failure), NULL, -1);
        _exit(EXIT_FAILURE);
    }
    return forked->child.pid > 0 || fail_errno(error, "Cannot start the command");
}

static bool hear_report(Forked *forked, GError **error)
{
    for (;;) {
        g_auto(Message) message = { 0 };
        int requests = -1;
        if (!channel_receive(forked->report, &message, &requests))
            return true;
        if (requests < 0)
            return json_to_error(message.head, error);
        forked->child.requests = requests;
    }
}

static bool can_use_spare(const Launch *launch)
{
    return field_int(launch->order, "sight", 0) > 0 && g_bytes_get_size(launch->input) == 0;
}

void launch_prepare(const Launch *like)
{
    if (spare.child.pid > 0 || !can_use_spare(like))
        return;
    spare = FORKED_NONE;
    spare.sight = field_int(like->order, "sight", 0);
    spare.scratch = g_strdup(scratch_path(like));
    if (!fork_command(like, true, &spare, NULL))
        forked_clear(&spare);
}

bool launch(const Launch *launch, Child *ret_child, GError **error)
{
    g_auto(Forked) forked = spare.child.pid > 0 ? spare : FORKED_NONE;
    spare = FORKED_NONE;
    bool fits = can_use_spare(launch) && forked.sight == field_int(launch->order, "sight", 0) &&
                g_strcmp0(forked.scratch, scratch_path(launch)) == 0;
    if (!fits || !channel_send(forked.report, launch->order, NULL, -1)) {
        forked_clear(&forked);
        if (!fork_command(launch, false, &forked, error))
            return false;
    }
    if (!hear_report(&forked, error))
        return false;
    *ret_child = forked.child;
    forked.child = FORKED_NONE.child;
    return true;
}
