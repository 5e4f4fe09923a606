#include "remote/runner/process/tree.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ANCESTOR_LIMIT 4096
#define FREEZE_ROUNDS 50

typedef struct {
    char state;
    pid_t parent, group;
} Status;

static int open_process(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d", pid);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool read_status(int process, Status *ret_status)
{
    char text[256];
    auto_fd int fd = openat(process, "stat", O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    text[MAX(size, 0)] = '\0';
    /* The name, in brackets, may hold anything. */
    char *rest = strrchr(text, ')');
    if (!rest || strlen(rest) < strlen(") S 1"))
        return false;
    ret_status->state = rest[2];
    ret_status->parent = (pid_t)strtol(rest + 3, &rest, 10);
    ret_status->group = (pid_t)strtol(rest, NULL, 10);
    return true;
}

/* No descendant can be the child of an outsider, so the line of parents leads here or to init. */
static bool descends(Status status, pid_t keeper)
{
    for (int depth = 0; depth < ANCESTOR_LIMIT && status.parent > 1 && status.parent != keeper; depth++) {
        auto_fd int parent = open_process(status.parent);
        if (!read_status(parent, &status))
            return false;
    }
    return status.parent == keeper;
}

bool tree_of_holds(pid_t keeper, pid_t pid)
{
    Status status;
    auto_fd int process = open_process(pid);
    return read_status(process, &status) && descends(status, keeper);
}

bool tree_holds(pid_t pid)
{
    return tree_of_holds(getpid(), pid);
}

typedef bool Visitor(pid_t pid, int process, const Status *status, int argument);

/* Returns how many visits yielded true. */
static unsigned visit_tree(Visitor *visit, int argument)
{
    unsigned count = 0;
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    for (const char *name; processes && (name = g_dir_read_name(processes));) {
        pid_t pid = (pid_t)strtol(name, NULL, 10);
        auto_fd int process = pid > 0 ? open_process(pid) : -1;
        Status status;
        if (process >= 0 && read_status(process, &status) && descends(status, getpid()))
            count += visit(pid, process, &status, argument);
    }
    return count;
}

static bool send_signal(pid_t pid, int process, const Status *status, int number)
{
    bool sent =
        syscall(SYS_pidfd_send_signal, process, number, NULL, 0) == 0 || (errno == ENOSYS && kill(pid, number) == 0);
    return sent && !strchr("TtZX", status->state);
}

unsigned tree_signal(int number)
{
    return visit_tree(send_signal, number);
}

void tree_freeze(void)
{
    for (int round = 0; round < FREEZE_ROUNDS && tree_signal(SIGSTOP) > 0; round++)
        g_usleep(G_TIME_SPAN_MILLISECOND);
}

static bool is_in_group(pid_t pid G_GNUC_UNUSED, int process G_GNUC_UNUSED, const Status *status, int group)
{
    return status->group == group;
}

bool tree_holds_group(pid_t group)
{
    return visit_tree(is_in_group, group) > 0;
}
