/* Connects to a TCP port or a Unix socket as the target sees it, so that sshd need not allow forwarding. */
#include "base/fd.h"
#include "remote/runner/db/db.h"
#include "remote/runner/db/resolve.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/un.h>

#define CONNECT_SECONDS 8

/* Returns -1 with errno set. */
static int dial(const struct sockaddr *address, socklen_t size, const Deadline *deadline)
{
    auto_fd int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, address, size) < 0 && errno != EINPROGRESS))
        return -1;
    Deadline soon = deadline_within(deadline, CONNECT_SECONDS);
    int problem = ETIMEDOUT;
    if (deadline_poll(&soon, fd, POLLOUT, NULL))
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){ sizeof problem });
    if (address->sa_family != AF_UNIX)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    errno = problem;
    return problem ? -1 : g_steal_fd(&fd);
}

static int dial_socket(const char *path, const Deadline *deadline, GError **error)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    errno = ENAMETOOLONG;
    int fd = g_strlcpy(address.sun_path, path, sizeof address.sun_path) < sizeof address.sun_path
                 ? dial((struct sockaddr *)&address, sizeof address, deadline)
                 : -1;
    if (fd < 0)
        error_set(error, JISR_ERROR_UNREACHABLE, "The target cannot connect to %s: %s.", path, g_strerror(errno));
    return fd;
}

static int dial_host(const char *host, gint64 port, const Deadline *deadline, GError **error)
{
    g_autoptr(GArray) addresses =
        host && *host && port > 0 && port <= G_MAXUINT16
            ? resolve_host(host, port, error)
            : fail_null(error, JISR_ERROR_INVALID, "A connection needs a host and a port, or a socket.");
    int first_problem = 0;
    for (guint i = 0; addresses && i < addresses->len; i++) {
        int fd = dial(&g_array_index(addresses, HostAddress, i).any, sizeof(HostAddress), deadline);
        if (fd >= 0)
            return fd;
        first_problem = first_problem ?: errno;
    }
    if (addresses)
        error_set(error, JISR_ERROR_UNREACHABLE, "The target cannot connect to %s port %d: %s.", host, (int)port,
                  g_strerror(first_problem));
    return -1;
}

json_t *op_connect(Request *request, GError **error)
{
    const char *path = field_text(request->args, "socket");
    int fd = path ? dial_socket(path, &request->deadline, error)
                  : dial_host(field_text(request->args, "host"), field_int(request->args, "port", 0),
                              &request->deadline, error);
    if (fd < 0)
        return NULL;
    request_attach(request, fd);
    return json_object();
}
