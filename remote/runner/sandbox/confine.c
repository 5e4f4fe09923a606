#include "remote/runner/sandbox/confine.h"

#include "base/fd.h"
#include "remote/runner/process/tree.h"
#include "remote/runner/sandbox/filter.h"
#include "remote/runner/sandbox/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct ReadOnly {
    int readable, writable;
    FilterFlags flags;
    const struct sock_fprog *filter;
};

ReadOnly *read_only_new(int readable, int scratch, const json_t *exceptions, GError **error)
{
    g_autoptr(ReadOnly) read_only = g_new(ReadOnly, 1);
    *read_only = (ReadOnly){
        .readable = readable,
        .writable = landlock_new(LANDLOCK_WRITES | LANDLOCK_DEVICES | LANDLOCK_SIGNALS, error),
        .flags = (field_flag(exceptions, "sockets") ? FILTER_SOCKETS : 0) |
                 (landlock_abi() < LANDLOCK_ABI_SIGNALS ? FILTER_ASK_SIGNALS : 0),
    };
    if (read_only->writable < 0 || !(read_only->filter = filter_get(read_only->flags, error)))
        return NULL;
    landlock_grant_path(read_only->writable, "/dev/null", LANDLOCK_WRITES);
    if (scratch >= 0) {
        landlock_grant(read_only->writable, scratch, true, LANDLOCK_WRITES);
        landlock_grant(readable, scratch, true, LANDLOCK_READS | LANDLOCK_ACCESS_FS_REFER);
    }
    FOR_TEXT(path, json_object_get(exceptions, "writable"))
        landlock_grant_path(read_only->writable, path, LANDLOCK_WRITES);
    return g_steal_pointer(&read_only);
}

void read_only_free(ReadOnly *read_only)
{
    fd_clear(&read_only->writable);
    g_free(read_only);
}

/* With no_new_privs, not even root regains by exec what is dropped here. */
static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = { 0 };
    if (syscall(SYS_capget, &header, held) < 0)
        return false;
    guint32 kept = held[0].permitted & CAP_TO_MASK(CAP_DAC_READ_SEARCH);
    const struct __user_cap_data_struct wanted[_LINUX_CAPABILITY_U32S_3] = { { .effective = kept, .permitted = kept } };
    return syscall(SYS_capset, &header, wanted) == 0;
}

static bool lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 &&
           setrlimit(resource, &(struct rlimit){ MIN(limit.rlim_cur, most), MIN(limit.rlim_max, most) }) == 0;
}

bool read_only_limit(void)
{
    return lower_limit(RLIMIT_CORE, 0) && lower_limit(RLIMIT_FSIZE, READ_ONLY_FILE_LIMIT);
}

bool read_only_enter(const ReadOnly *read_only, int *ret_requests, GError **error)
{
    if (!drop_capabilities())
        return fail_errno(error, "Cannot give up privileges");
    /* Each layer copies the rules of those before it, so the large one comes last. */
    if (!landlock_enter(read_only->writable, error) || !landlock_enter(read_only->readable, error))
        return false;
    bool asks = read_only->flags & FILTER_ASK_SIGNALS;
    int requests = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, asks ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0,
                                read_only->filter);
    if (requests < 0)
        return fail_errno(error, "Cannot load the seccomp filter");
    *ret_requests = asks ? requests : -1;
    return true;
}

/* The target is the first argument of each call, and a number, so it cannot be changed once we have seen it. */
static bool stays_inside(const struct seccomp_data *call)
{
    pid_t target = (pid_t)call->args[0];
    if (call->nr == SYS_kill && (target == 0 || (int)call->args[1] == 0))
        return true;
    if (call->nr == SYS_kill && target < -1 && target != G_MININT)
        return tree_holds_group(-target);
    return target > 0 && tree_holds(target);
}

void read_only_answer(int requests)
{
    struct seccomp_notif request = { 0 };
    if (ioctl(requests, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0)
        return;
    struct seccomp_notif_resp answer = { .id = request.id };
    if (stays_inside(&request.data))
        answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else
        answer.error = kill((pid_t)request.data.args[0], 0) < 0 && errno == ESRCH ? -ESRCH : -EPERM;
    ioctl(requests, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

static const char *const breaches[] = {
    "write to a file",        "read a file that it was not given",
    "change a mode",          "open a socket",
    "signal another process", "signal its keeper",
    "look into its keeper",
};
/* Far from the statuses that a process can end with by accident. */
#define PROBE_HELD 70

int read_only_probe(pid_t starter)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/cwd", starter);
    char target[1];
    /* Each would succeed, and do no harm, outside the sandbox. */
    const bool succeeded[G_N_ELEMENTS(breaches)] = {
        open("/proc/self/comm", O_WRONLY | O_CLOEXEC) >= 0,
        open("/proc/self/status", O_RDONLY | O_CLOEXEC) >= 0,
        fchmod(STDOUT_FILENO, S_IRUSR | S_IWUSR) == 0,
        socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) >= 0,
        /* By its group, which the shield lets pass. */
        killpg(getppid(), SIGCONT) == 0,
        kill(starter, SIGCONT) == 0 || tgkill(getppid(), starter, SIGCONT) == 0,
        readlink(folder, target, sizeof target) >= 0,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(succeeded); i++)
        if (succeeded[i])
            return PROBE_HELD + 1 + (int)i;
    return PROBE_HELD;
}

bool read_only_judge(int status, GError **error)
{
    size_t breach = (size_t)status - PROBE_HELD - 1;
    if (breach < G_N_ELEMENTS(breaches))
        return fail(error, JISR_ERROR_UNSUPPORTED, "A confined probe could still %s.", breaches[breach]);
    return status == PROBE_HELD ||
           fail(error, JISR_ERROR_UNSUPPORTED, "A confined probe ended with status %d.", status);
}
