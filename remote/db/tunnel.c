#include "remote/db/tunnel.h"

#include "base/fd.h"
#include "base/random.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <unistd.h>

#define SYSTEM_AUTHORITIES "/etc/ssl/certs/ca-certificates.crt"

typedef struct {
    Tunnel public;
    Remote *remote;
    json_t *route;
    int listener, wake, certificates;
    Deadline deadline;
    GThread *thread;
    RemoteStream *stream; /* the latest */
    GError *failure;
} Listener;

static bool listen_locally(Listener *self, GError **error)
{
    Tunnel *tunnel = &self->public;
    struct sockaddr_in tcp = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    struct sockaddr_un local = { .sun_family = AF_UNIX };
    struct sockaddr *address = (struct sockaddr *)&tcp;
    socklen_t size = sizeof tcp;
    if (field_text(self->route, "socket")) {
        tunnel->folder = random_id("@jisr");
        tunnel->socket = g_strdup_printf("%s/.s.PGSQL.%d", tunnel->folder, TUNNEL_SOCKET_PORT);
        address = (struct sockaddr *)&local;
        size = offsetof(struct sockaddr_un, sun_path) + 1 +
               g_strlcpy(local.sun_path + 1, tunnel->socket + 1, sizeof local.sun_path - 1);
    }
    self->listener = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (self->wake < 0 || self->listener < 0 || bind(self->listener, address, size) < 0 ||
        listen(self->listener, SOMAXCONN) < 0 || getsockname(self->listener, address, &size) < 0)
        return fail_errno(error, "Cannot listen for the database client");
    tunnel->port = tunnel->socket ? TUNNEL_SOCKET_PORT : ntohs(tcp.sin_port);
    return true;
}

static bool fetch_authority(Listener *self, const Endpoint *endpoint, const Deadline *deadline, GError **error)
{
    if (!endpoint->tls_ca) {
        self->public.authority = endpoint->tls >= TLS_VERIFY_CA ? g_strdup(SYSTEM_AUTHORITIES) : NULL;
        return true;
    }
    g_auto(Message) request = { json_pack("{s:s}", "path", endpoint->tls_ca) }, reply = { 0 };
    if (!remote_call(self->remote, "app_env", REMOTE_READ, &request, deadline, &reply, error))
        return false;
    self->certificates = memfd_create("authority", MFD_CLOEXEC);
    self->public.authority = g_strdup_printf("/proc/self/fd/%d", self->certificates);
    return !reply.body ||
           fd_write_all(self->certificates, g_bytes_get_data(reply.body, NULL), g_bytes_get_size(reply.body)) ||
           fail_errno(error, "Cannot hold the database's certificate authority");
}

Tunnel *tunnel_new(Remote *remote, const Endpoint *endpoint, const Deadline *deadline, GError **error)
{
    Listener *self = g_new(Listener, 1);
    *self = (Listener){ .remote = remote,
                        .route = endpoint_route(endpoint),
                        .listener = -1,
                        .wake = eventfd(0, EFD_CLOEXEC),
                        .certificates = -1 };
    g_autoptr(Tunnel) tunnel = &self->public;
    return listen_locally(self, error) && fetch_authority(self, endpoint, deadline, error) ? g_steal_pointer(&tunnel)
                                                                                           : NULL;
}

/* TCP has no peer credentials, so its other end is sought among our own descriptors. */
static bool is_ours(const Listener *self, int fd)
{
    struct ucred peer;
    if (self->public.socket)
        return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 && peer.pid == getpid();
    struct sockaddr_in far = { 0 }, near;
    g_autoptr(GDir) own = getpeername(fd, (struct sockaddr *)&far, &(socklen_t){ sizeof far }) == 0
                              ? g_dir_open("/proc/self/fd", 0, NULL)
                              : NULL;
    for (const char *name; own && (name = g_dir_read_name(own));)
        if (getsockname((int)g_ascii_strtoll(name, NULL, 10), (struct sockaddr *)&near, &(socklen_t){ sizeof near }) ==
                0 &&
            memcmp(&near, &far, sizeof far) == 0)
            return true;
    return false;
}

static void *admit(void *data)
{
    Listener *self = data;
    struct pollfd watched[] = { { self->listener, POLLIN }, { self->wake, POLLIN } };
    while (poll(watched, G_N_ELEMENTS(watched), -1) < 0 || !watched[1].revents) {
        auto_fd int fd = accept4(self->listener, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0 || !is_ours(self, fd))
            continue;
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
        g_clear_pointer(&self->stream, remote_stream_free);
        g_clear_error(&self->failure);
        self->stream = remote_stream_adopt(self->remote, "connect", &(Message){ self->route }, &self->deadline,
                                           g_steal_fd(&fd), &self->failure);
    }
    eventfd_read(self->wake, &(eventfd_t){ 0 });
    return NULL;
}

void tunnel_admit(Tunnel *tunnel, const Deadline *deadline)
{
    Listener *self = (Listener *)tunnel;
    self->deadline = *deadline;
    self->thread = g_thread_new("tunnel", admit, self);
}

bool tunnel_shut(Tunnel *tunnel, GError **error)
{
    Listener *self = (Listener *)tunnel;
    eventfd_write(self->wake, 1);
    g_thread_join(self->thread);
    g_autoptr(RemoteStream) stream = g_steal_pointer(&self->stream);
    return self->failure ? fail_with(error, &self->failure) : !stream || remote_stream_check(stream, error);
}

void tunnel_free(Tunnel *tunnel)
{
    Listener *self = (Listener *)tunnel;
    fd_clear(&self->listener);
    fd_clear(&self->wake);
    fd_clear(&self->certificates);
    json_decref(self->route);
    g_free(tunnel->folder);
    g_free(tunnel->socket);
    g_free(tunnel->authority);
    g_free(self);
}
