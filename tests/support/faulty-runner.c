/* Linked around the runner's calls that change a disk (mk/soak.mk), so that a test can strike at any one of them.
 *
 * The plan is the file PROGRAM.plan, which holds pairs of bytes: how many calls to let pass, and what to do at the next
 * one. 'k' kills the runner, 'e' fails the call with EIO, and 'p' pauses until the test changes the plan. A fault that
 * has struck is overwritten with '!'. */
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define STRUCK '!'

static int open_plan(void)
{
    g_autofree char *path = g_strconcat(program_invocation_name, ".plan", NULL);
    return open(path, O_RDWR | O_CLOEXEC);
}

/* The fault that is due at this call, or 0. */
static char next_fault(void)
{
    auto_fd int plan = open_plan();
    guint8 pair[2];
    for (off_t at = 0; pread(plan, pair, sizeof pair, at) == sizeof pair; at += sizeof pair) {
        if (pair[1] == STRUCK)
            continue;
        guint8 next[2] = { pair[0] ? pair[0] - 1 : 0, pair[0] ? pair[1] : STRUCK };
        return pwrite(plan, next, sizeof next, at) == sizeof next && !pair[0] ? pair[1] : 0;
    }
    return 0;
}

static bool is_paused(void)
{
    auto_fd int plan = open_plan();
    guint8 pair[2];
    return read(plan, pair, sizeof pair) == sizeof pair && pair[1] == STRUCK;
}

/* Whether the call is to go ahead. */
static bool survive(char fault)
{
    if (fault == 'k')
        raise(SIGKILL);
    while (fault == 'p' && is_paused())
        g_usleep(1000);
    if (fault == 'e')
        errno = EIO;
    return fault != 'e';
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker chooses these names. */
#define WRAP(name, parameters, arguments)                            \
    int __real_##name parameters;                                    \
    int __wrap_##name parameters;                                    \
    int __wrap_##name parameters                                     \
    {                                                                \
        return survive(next_fault()) ? __real_##name arguments : -1; \
    }

WRAP(fsync, (int fd), (fd))
WRAP(fdatasync, (int fd), (fd))
WRAP(ftruncate, (int fd, off_t size), (fd, size))
WRAP(fallocate, (int fd, int mode, off_t at, off_t size), (fd, mode, at, size))
WRAP(renameat, (int a, const char *from, int b, const char *to), (a, from, b, to))
WRAP(renameat2, (int a, const char *from, int b, const char *to, unsigned flags), (a, from, b, to, flags))
WRAP(linkat, (int a, const char *from, int b, const char *to, int flags), (a, from, b, to, flags))
WRAP(symlinkat, (const char *target, int folder, const char *name), (target, folder, name))
WRAP(unlinkat, (int folder, const char *name, int flags), (folder, name, flags))
WRAP(mkdirat, (int folder, const char *name, mode_t mode), (folder, name, mode))
WRAP(chmod, (const char *path, mode_t mode), (path, mode))
WRAP(fchownat, (int folder, const char *name, uid_t uid, gid_t gid, int flags), (folder, name, uid, gid, flags))

bool __real_fd_write_all(int fd, const void *bytes, size_t size);
bool __wrap_fd_write_all(int fd, const void *bytes, size_t size);

/* A write to a file is struck half-way. */
bool __wrap_fd_write_all(int fd, const void *bytes, size_t size)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return __real_fd_write_all(fd, bytes, size);
    return __real_fd_write_all(fd, bytes, size / 2) && survive(next_fault()) &&
           __real_fd_write_all(fd, (const char *)bytes + size / 2, size - size / 2);
}
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */
