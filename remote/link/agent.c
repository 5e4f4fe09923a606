#include "remote/link/agent.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

struct Agent {
    int fd;
    Deadline deadline;
    GThread *watcher;
    bool on_time;
};

/* Waits for the hang-up, which poll always reports, and otherwise causes it. That ends libssh's wait. */
static void *watch(void *data)
{
    Agent *agent = data;
    agent->on_time = deadline_poll(&agent->deadline, agent->fd, 0, NULL);
    shutdown(agent->fd, SHUT_RDWR);
    return NULL;
}

Agent *agent_attach(ssh_session session, const char *path, const Deadline *deadline)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return errno = ENAMETOOLONG, NULL;
    /* Without blocking, since an agent that has stopped accepting lets its queue fill. */
    auto_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), copy = -1;
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        (copy = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return NULL;
    ssh_set_agent_socket(session, g_steal_fd(&copy));

    Agent *agent = g_new(Agent, 1);
    *agent = (Agent){ g_steal_fd(&fd), *deadline };
    agent->watcher = g_thread_new("agent", watch, agent);
    return agent;
}

bool agent_detach(Agent *agent)
{
    g_autofree Agent *ended = agent;
    shutdown(ended->fd, SHUT_RDWR);
    g_thread_join(ended->watcher);
    fd_clear(&ended->fd);
    return ended->on_time;
}
