#include "remote/runner/sandbox/filter.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define PROGRAM_LIMIT (BPF_MAXINSNS * sizeof(struct sock_filter))
#define NAMESPACES \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET)
#define SOCKET_TYPE_MASK 0xf
#define SYSLOG_READ_ALL 3
#define SYSLOG_SIZE 10
#define IOPRIO_OF_PROCESS 1

/* A name that an architecture lacks is passed over. */
static const char allowed[] =
    /* Descriptors that Landlock has already judged */
    "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close close_range dup dup2 dup3 "
    "pipe pipe2 sendfile splice tee copy_file_range fadvise64 readahead fsync fdatasync ftruncate flock memfd_create "
    /* Names, which Landlock judges */
    "creat mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink symlinkat mknod mknodat "
    "execve execveat "
    /* Looking at files */
    "stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat getdents "
    "getdents64 getcwd chdir fchdir getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr name_to_handle_at "
    "umask inotify_init inotify_init1 inotify_add_watch inotify_rm_watch "
    /* Memory */
    "brk mmap munmap mremap mprotect madvise mincore msync membarrier get_mempolicy mlock munlock pkey_alloc pkey_free "
    "pkey_mprotect "
    /* Waiting and time */
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd "
    "eventfd2 futex nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times alarm getitimer "
    "setitimer timer_create timer_settime timer_gettime timer_getoverrun timer_delete timerfd_create timerfd_settime "
    "timerfd_gettime pause sched_yield restart_syscall "
    /* The process itself; without capabilities it can become nobody else */
    "fork vfork exit exit_group wait4 waitid pidfd_open arch_prctl prctl set_tid_address set_robust_list rseq setsid "
    "setpgid setrlimit setuid setgid setreuid setregid setresuid setresgid setfsuid setfsgid capset rt_sigaction "
    "rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack signalfd signalfd4 "
    /* Facts */
    "getpid getppid gettid getpgid getpgrp getsid getuid geteuid getgid getegid getresuid getresgid getgroups capget "
    "getrlimit getrusage getpriority ioprio_get getcpu getrandom uname sysinfo sched_getaffinity sched_getparam "
    "sched_getscheduler sched_getattr sched_get_priority_max sched_get_priority_min "
    /* The few sockets that can be made */
    "bind getsockname getpeername getsockopt setsockopt sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg shutdown";

static const char network[] = "socket socketpair connect listen accept accept4";
static const char signalling[] = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo";
/* Their arguments lie in memory, where a filter cannot see them. Told that they do not exist, callers use older ones.
 */
static const char absent[] = "clone3 openat2 io_uring_setup pidfd_send_signal";

#define IS(index, value)          \
    {                             \
        index, SCMP_CMP_EQ, value \
    }
#define HAS(index, mask, value)                \
    {                                          \
        index, SCMP_CMP_MASKED_EQ, mask, value \
    }
/* Before ABI 3 Landlock lets O_TRUNC through unless the file is opened for writing; mode 3 asks it for no right. */
#define OPENS(call, index)                                                                                  \
    { call, { HAS(index, O_ACCMODE | O_TRUNC, O_RDONLY) } }, { call, { HAS(index, O_ACCMODE, O_WRONLY) } }, \
    {                                                                                                       \
        call,                                                                                               \
        {                                                                                                   \
            HAS(index, O_ACCMODE, O_RDWR)                                                                   \
        }                                                                                                   \
    }

/* Allowed with these arguments only. */
static const struct {
    const char *call;
    struct scmp_arg_cmp tests[2];
} conditional[] = {
    OPENS("open", 1),
    OPENS("openat", 2),
    { "clone", { HAS(0, NAMESPACES, 0) } },
    { "prlimit64", { IS(0, 0) } },
    { "sched_setaffinity", { IS(0, 0) } },
    { "setpriority", { IS(0, PRIO_PROCESS), IS(1, 0) } },
    { "ioprio_set", { IS(0, IOPRIO_OF_PROCESS), IS(1, 0) } },
    { "syslog", { IS(0, SYSLOG_READ_ALL) } },
    { "syslog", { IS(0, SYSLOG_SIZE) } },
};

/* Netlink, for ip and ss, changes nothing without CAP_NET_ADMIN. A datagram pair could send to any named socket. */
static const struct {
    int call;
    struct scmp_arg_cmp tests[2];
} local_sockets[] = {
    { SCMP_SYS(socket), { IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE) } },
    { SCMP_SYS(socket), { IS(0, AF_NETLINK), IS(2, NETLINK_SOCK_DIAG) } },
    { SCMP_SYS(socketpair), { IS(0, AF_UNIX), HAS(1, SOCKET_TYPE_MASK, SOCK_STREAM) } },
    { SCMP_SYS(socketpair), { IS(0, AF_UNIX), HAS(1, SOCKET_TYPE_MASK, SOCK_SEQPACKET) } },
};

/* Not F_SETOWN, which aims SIGIO at any process, nor F_SETLEASE, which holds up another's open. */
static const guint32 fcntl_commands[] = {
    F_DUPFD,  F_DUPFD_CLOEXEC, F_GETFD,     F_SETFD,      F_GETFL,      F_SETFL,      F_GETLK,     F_SETLK,
    F_SETLKW, F_OFD_GETLK,     F_OFD_SETLK, F_OFD_SETLKW, F_GETPIPE_SZ, F_SETPIPE_SZ, F_GET_SEALS, F_ADD_SEALS,
};

static const guint32 ioctl_commands[] = {
    TCGETS,        0x802C542A /* TCGETS2 */, TIOCGWINSZ,    TIOCGPGRP,   FIONREAD,     FIONBIO,      FIOCLEX,
    FIONCLEX,      FS_IOC_GETFLAGS,          FS_IOC_FIEMAP, SIOCGIFNAME, SIOCGIFINDEX, SIOCGIFFLAGS, SIOCGIFMTU,
    SIOCGIFTXQLEN,
};

static bool add(scmp_filter_ctx filter, guint32 action, const char *call, unsigned count,
                const struct scmp_arg_cmp *tests)
{
    int number = seccomp_syscall_resolve_name(call);
    return number < 0 || seccomp_rule_add_array(filter, action, number, count, tests) == 0;
}

static bool add_all(scmp_filter_ctx filter, guint32 action, const char *calls)
{
    g_auto(GStrv) names = g_strsplit(calls, " ", -1);
    for (char **name = names; *name; name++)
        if (!add(filter, action, *name, 0, NULL))
            return false;
    return true;
}

/* For an argument that is an int, whose upper half the kernel ignores. */
static bool add_matches(scmp_filter_ctx filter, guint32 action, const char *call, unsigned argument,
                        const guint32 *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!add(filter, action, call, 1, &(struct scmp_arg_cmp)HAS(argument, G_MAXUINT32, values[i])))
            return false;
    return true;
}

static bool add_rules(scmp_filter_ctx filter, FilterFlags flags)
{
    /* touch ends by setting the times of the file that it has opened. That is skipped, so it works in scratch. */
    static const struct scmp_arg_cmp touch[] = { IS(1, 0), IS(2, 0) };
    bool added = add_all(filter, SCMP_ACT_ALLOW, allowed) && add_all(filter, SCMP_ACT_ERRNO(ENOSYS), absent) &&
                 add_all(filter, flags & FILTER_ASK_SIGNALS ? SCMP_ACT_NOTIFY : SCMP_ACT_ALLOW, signalling) &&
                 add_matches(filter, SCMP_ACT_ALLOW, "fcntl", 1, fcntl_commands, G_N_ELEMENTS(fcntl_commands)) &&
                 add_matches(filter, SCMP_ACT_ALLOW, "ioctl", 1, ioctl_commands, G_N_ELEMENTS(ioctl_commands)) &&
                 add(filter, SCMP_ACT_ERRNO(0), "utimensat", G_N_ELEMENTS(touch), touch);
    for (size_t i = 0; added && i < G_N_ELEMENTS(conditional); i++)
        added =
            add(filter, SCMP_ACT_ALLOW, conditional[i].call, conditional[i].tests[1].op ? 2 : 1, conditional[i].tests);
    if (flags & FILTER_SOCKETS)
        return added && add_all(filter, SCMP_ACT_ALLOW, network);
    for (size_t i = 0; added && i < G_N_ELEMENTS(local_sockets); i++)
        added = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, local_sockets[i].call, 2, local_sockets[i].tests) == 0;
    return added;
}

static GBytes *compile(FilterFlags flags)
{
    auto_fd int fd = memfd_create("filter", MFD_CLOEXEC);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    bool compiled = filter && fd >= 0 && seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) == 0 &&
                    add_rules(filter, flags) && seccomp_export_bpf(filter, fd) == 0 && lseek(fd, 0, SEEK_SET) == 0;
    seccomp_release(filter);
    return compiled ? fd_read_all(fd, PROGRAM_LIMIT) : NULL;
}

const struct sock_fprog *filter_get(FilterFlags flags, GError **error)
{
    static struct sock_fprog programs[FILTER_KINDS];
    if (programs[flags].filter)
        return &programs[flags];
    GBytes *code = compile(flags);
    if (!code)
        return fail_null(error, JISR_ERROR_UNSUPPORTED, "The seccomp filter cannot be made for this kernel.");
    size_t size = 0;
    programs[flags].filter = g_bytes_unref_to_data(code, &size);
    programs[flags].len = size / sizeof(struct sock_filter);
    return &programs[flags];
}

bool filter_shield(GError **error)
{
    /* Each of the calls names its target first, by the process or, which does as well, by any of its threads. */
    const guint32 targets[] = { getpid(), gettid() };
    g_auto(GStrv) calls = g_strsplit(signalling, " ", -1);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    bool loaded = filter;
    for (char **call = calls; loaded && *call; call++)
        loaded = add_matches(filter, SCMP_ACT_ERRNO(EPERM), *call, 0, targets, G_N_ELEMENTS(targets));
    loaded = loaded && seccomp_load(filter) == 0;
    seccomp_release(filter);
    return loaded || fail(error, JISR_ERROR_UNSUPPORTED, "Its kernel would not take a seccomp filter.");
}
