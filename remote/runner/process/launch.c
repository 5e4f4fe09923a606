#include "remote/runner/process/launch.h"

#include "base/fd.h"
#include "remote/runner/process/channel.h"
#include "remote/runner/process/hooks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* All that the new process needs. It is made beforehand, since after a vfork nothing may be allocated. */
typedef struct {
    const char *program, *cwd;
    GStrv argv, environment;
    bool read_only;
    int standard[3];
    int report; /* carries a Failure back, and closes when the program is executed */
} Start;

typedef struct {
    enum { STEP_PROCESS, STEP_FOLDER, STEP_PROGRAM } step;
    int problem;
} Failure;

static void start_clear(Start *start)
{
    g_strfreev(start->argv);
    g_strfreev(start->environment);
    for (size_t i = 0; i < G_N_ELEMENTS(start->standard); i++)
        fd_clear(&start->standard[i]);
    fd_clear(&start->report);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Start, start_clear)

void child_clear(Child *child)
{
    for (int i = 0; i < STREAM_COUNT; i++)
        fd_clear(&child->streams[i]);
    fd_clear(&child->requests);
}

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

/* In the new process, once it is confined and has its account. */
static bool settle(const Start *start)
{
    sigset_t none;
    sigemptyset(&none);
    for (int fd = 0; fd < (int)G_N_ELEMENTS(start->standard); fd++)
        if (dup2(start->standard[fd], fd) < 0)
            return false;
    /* Without its keeper nothing would ever end the command. */
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && setsid() >= 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
           (!start->read_only || read_only_limit());
}

G_NORETURN static void execute(const Start *start)
{
    Failure failure = { !settle(start) ? STEP_PROCESS : chdir(start->cwd) < 0 ? STEP_FOLDER : STEP_PROGRAM };
    if (failure.step == STEP_PROGRAM)
        execve(start->program, start->argv, start->environment);
    failure.problem = errno;
    fd_write_all(start->report, &failure, sizeof failure);
    _exit(EXIT_FAILURE);
}

static bool hear_execution(int report, const Start *start, GError **error)
{
    Failure failure;
    if (TEMP_FAILURE_RETRY(read(report, &failure, sizeof failure)) != sizeof failure)
        return true;
    errno = failure.problem;
    if (failure.step == STEP_PROCESS)
        return fail_errno(error, "Cannot start the command");
    if (failure.step == STEP_FOLDER)
        return fail_errno(error, "Cannot run the command in %s", start->cwd);
    if (errno == E2BIG)
        return fail(error, JISR_ERROR_TOO_LARGE,
                    "The command is longer than the 128 KiB that Linux allows one argument. Split it into parts.");
    if (errno == ENOENT)
        return fail(error, JISR_ERROR_UNSUPPORTED, "%s, or the interpreter that it names, is not installed.",
                    start->program);
    return fail_errno(error, "Cannot run %s", start->program);
}

/* posix_spawn can set neither limits nor a death signal, and fork would copy an address space only to drop it. */
static pid_t start_program(const void *start)
{
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): it only makes system calls */
    pid_t pid = vfork();
    if (pid == 0)
        execute(start);
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    return pid;
}

static pid_t start_probe(const void *data)
{
    const Start *start = data;
    pid_t starter = gettid();
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    /* Both as exec would. Until then the keeper does not answer for signals, and the probe sends some; and its files in
     * /proc are root's, so an ordinary account could not write to them even without a sandbox. */
    close(start->report);
    _exit(prctl(PR_SET_DUMPABLE, 1) == 0 && settle(start) ? read_only_probe(starter) : EXIT_FAILURE);
}

static bool start_in_sandbox(const Launch *launch, const Start *start, Child *child, GError **error)
{
    int requests = starter_requests(launch->starter);
    if (requests < 0 || (child->requests = fcntl(requests, F_DUPFD_CLOEXEC, 0)) >= 0)
        child->pid =
            starter_call(launch->starter, field_flag(launch->order, "probe") ? start_probe : start_program, start);
    return child->pid > 0 || fail_errno(error, "Cannot start the command");
}

static bool enter_confiner(const Launch *launch, GError **error)
{
    const json_t *details = json_object_get(launch->order, "confiner");
    const Confiner *confiner = confiner_find(field_text(details, "name"));
    if (details && !confiner)
        return fail(error, JISR_ERROR_UNSUPPORTED, "This host's runner does not know that kind of confinement.");
    return !details || confiner->enter(details, launch->account, scratch_path(launch), error);
}

/* In the new process. It reports one message, with an error or with what read_only_enter gave, and then executes. */
G_NORETURN static void confine_and_execute(const Launch *launch, const ReadOnly *read_only, const Start *start)
{
    GError *failure = NULL;
    int requests = -1;
    bool confined = enter_confiner(launch, &failure) && account_become(launch->account, &failure) &&
                    (!read_only || read_only_enter(read_only, &requests, &failure));
    if (channel_send(start->report, confined ? json_object() : json_from_error(failure), NULL, requests) && confined)
        execute(start);
    _exit(EXIT_FAILURE);
}

static bool start_and_confine(const Launch *launch, Start *start, int report, Child *child, GError **error)
{
    const json_t *exceptions = json_object_get(launch->order, "read_only");
    g_autoptr(ReadOnly) read_only = NULL;
    if (exceptions && !(read_only = read_only_new(launch->readable, scratch_fd(launch->scratch), exceptions, error)))
        return false;
    child->pid = fork();
    if (child->pid == 0)
        confine_and_execute(launch, read_only, start);
    fd_clear(&start->report);
    g_auto(Message) confinement = { 0 };
    if (child->pid < 0)
        return fail_errno(error, "Cannot start the command");
    if (!channel_receive(report, &confinement, &child->requests))
        return fail(error, JISR_ERROR_FAILED, "The command's process was killed before it could start. Call again.");
    return json_object_size(confinement.head) == 0 || json_to_error(confinement.head, error);
}

static bool start_child(const Launch *launch, Child *child, GError **error)
{
    g_auto(Start) start = {
        .program = field_text_or(launch->order, "program", ""),
        .cwd = field_text_or(launch->order, "cwd", "/"),
        .argv = json_to_strv(json_object_get(launch->order, "argv")),
        .environment = make_environment(launch),
        .read_only = json_object_get(launch->order, "read_only"),
        .standard = { open_input(launch->input), -1, -1 },
        .report = -1,
    };
    int ends[2];
    if (start.standard[STDIN_FILENO] < 0 ||
        !open_stream(launch->account, &child->streams[STREAM_OUT], &start.standard[STDOUT_FILENO]) ||
        !open_stream(launch->account, &child->streams[STREAM_ERR], &start.standard[STDERR_FILENO]) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "Cannot start the command");
    auto_fd int report = ends[0];
    start.report = ends[1];
    bool started = launch->starter ? start_in_sandbox(launch, &start, child, error)
                                   : start_and_confine(launch, &start, report, child, error);
    fd_clear(&start.report);
    return started && hear_execution(report, &start, error);
}

bool launch(const Launch *launch, Child *ret_child, GError **error)
{
    Child child = CHILD_NONE;
    if (start_child(launch, &child, error)) {
        *ret_child = child;
        return true;
    }
    if (child.pid > 0 && kill(child.pid, SIGKILL) == 0)
        waitpid(child.pid, NULL, 0);
    child_clear(&child);
    return false;
}
