#include "gateway/local/server.h"

#include "base/fd.h"
#include "gateway/local/answer.h"
#include "gateway/local/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define CONNECTIONS_LIMIT 256 /* on each socket */
#define CALLS_LIMIT 256       /* in progress on one connection; more wait their turn */
#define SEND_SECONDS 30

typedef struct {
    LocalServer *server;
    const LocalService *service;
    int fd;
    GThread *thread;
    GQueue connections; /* under the server's lock */
} Listener;

struct LocalServer {
    Gateway *gateway;
    Listener listeners[2];
    GMutex lock;
    GCond connection_ended;
};

/* Its threads take turns to read. The one that has read a message answers it, so that no call waits for a handover,
 * and starts another thread only if none is left to read on. */
typedef struct {
    LocalPeer peer;
    Listener *listener;
    MessageReader *reader;
    GMutex reading;
    unsigned threads, busy; /* under the server's lock */
} Connection;

static void *serve_connection(void *data);

/* Under the server's lock. */
static bool add_thread(Connection *connection)
{
    GThread *thread = g_thread_try_new("local", serve_connection, connection, NULL);
    if (!thread)
        return false;
    connection->threads++;
    g_thread_unref(thread);
    return true;
}

/* Under the server's lock. */
static void connection_free(Connection *connection)
{
    g_queue_remove(&connection->listener->connections, connection);
    g_cond_broadcast(&connection->listener->server->connection_ended);
    close(connection->peer.fd);
    message_reader_free(connection->reader);
    g_mutex_clear(&connection->reading);
    g_mutex_clear(&connection->peer.writing);
    g_free(connection);
}

static void count_busy(Connection *connection, int change)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&connection->listener->server->lock);
    connection->busy += change;
    if (connection->busy == connection->threads && connection->threads < CALLS_LIMIT)
        add_thread(connection);
}

static bool serve_message(Connection *connection)
{
    g_autoptr(GError) error = NULL;
    g_mutex_lock(&connection->reading);
    json_auto_t *message = message_reader_next(connection->reader, &error);
    g_mutex_unlock(&connection->reading);
    if (!message && !error)
        return false;

    count_busy(connection, +1);
    const LocalService *service = connection->listener->service;
    json_auto_t *answer = message ? service->answer(&connection->peer, message) : service->answer_unreadable(error);
    if (answer)
        local_peer_send(&connection->peer, answer);
    count_busy(connection, -1);
    return true;
}

static void *serve_connection(void *data)
{
    Connection *connection = data;
    while (serve_message(connection))
        continue;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&connection->listener->server->lock);
    if (--connection->threads == 0)
        connection_free(connection);
    return NULL;
}

static bool is_owner(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0);
}

/* The reason fits the empty buffer of a new connection, so sending it never waits. */
static void turn_away(const LocalService *service, int fd)
{
    g_autoptr(GError) why = NULL;
    error_set(
        &why, JISR_ERROR_REFUSED,
        "%s already has %d connections. Nothing was done. Close one, such as an idle `jisr stdio`, and try again.",
        service->socket, CONNECTIONS_LIMIT);
    json_auto_t *answer = service->answer_unreadable(why);
    socket_send(fd, answer);
}

static void admit(Listener *listener, int accepted)
{
    auto_fd int fd = accepted;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&listener->server->lock);
    if (listener->service->owner_only && !is_owner(fd))
        return;
    if (listener->connections.length >= CONNECTIONS_LIMIT) {
        turn_away(listener->service, fd);
        return;
    }
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ .tv_sec = SEND_SECONDS }, sizeof(struct timeval));

    Connection *connection = g_new0(Connection, 1);
    connection->listener = listener;
    connection->reader = message_reader_new(fd);
    connection->peer = (LocalPeer){ listener->server->gateway, g_steal_fd(&fd) };
    g_mutex_init(&connection->reading);
    g_mutex_init(&connection->peer.writing);
    g_queue_push_tail(&listener->connections, connection);
    if (!add_thread(connection))
        connection_free(connection);
}

static void *accept_connections(void *data)
{
    Listener *listener = data;
    for (;;) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd >= 0)
            admit(listener, fd);
        else if (errno == EINVAL) /* shut down */
            return NULL;
        else /* out of descriptors, for now */
            g_usleep(100 * G_TIME_SPAN_MILLISECOND);
    }
}

/* The group may pass through the state folder, where all else is private to the gateway's account. */
static bool share_with_group(const Gateway *gateway, GError **error)
{
    const char *name = gateway->settings->socket_group;
    const struct group *group = getgrnam(name);
    if (!group)
        return fail(error, JISR_ERROR_INVALID, "JISR_SOCKET_GROUP names \"%s\", which is no group. Create it first.",
                    name);
    if (fchownat(gateway->lock, SOCKET_ASSISTANTS, -1, group->gr_gid, 0) < 0 ||
        fchmodat(gateway->lock, SOCKET_ASSISTANTS, 0660, 0) < 0 || fchown(gateway->lock, -1, group->gr_gid) < 0 ||
        fchmod(gateway->lock, 0710) < 0)
        return fail_errno(error, "Cannot give the assistants' socket to group %s, which this account must be in", name);
    return true;
}

LocalServer *local_server_start(Gateway *gateway, GError **error)
{
    g_autoptr(LocalServer) server = g_new0(LocalServer, 1);
    server->gateway = gateway;
    server->listeners[0] = (Listener){ server, &service_assistants, -1 };
    server->listeners[1] = (Listener){ server, &service_owner, -1 };
    g_mutex_init(&server->lock);
    g_cond_init(&server->connection_ended);

    for (Listener *listener = server->listeners; listener < server->listeners + G_N_ELEMENTS(server->listeners);
         listener++) {
        listener->fd = socket_listen(gateway->settings->state_dir, listener->service->socket);
        if (listener->fd < 0)
            return fail_errno_null(error, "Cannot listen on %s/%s", gateway->settings->state_dir,
                                   listener->service->socket);
        listener->thread = g_thread_new("accept", accept_connections, listener);
    }
    return !gateway->settings->socket_group || share_with_group(gateway, error) ? g_steal_pointer(&server) : NULL;
}

static void listener_stop(Listener *listener)
{
    LocalServer *server = listener->server;
    unlinkat(server->gateway->lock, listener->service->socket, 0);
    shutdown(listener->fd, SHUT_RDWR);
    g_thread_join(listener->thread);
    fd_clear(&listener->fd);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    for (GList *link = listener->connections.head; link; link = link->next)
        shutdown(((Connection *)link->data)->peer.fd, SHUT_RD);
    while (listener->connections.length > 0)
        g_cond_wait(&server->connection_ended, &server->lock);
}

void local_server_stop(LocalServer *server)
{
    for (size_t i = 0; i < G_N_ELEMENTS(server->listeners); i++)
        if (server->listeners[i].thread)
            listener_stop(&server->listeners[i]);
    g_cond_clear(&server->connection_ended);
    g_mutex_clear(&server->lock);
    g_free(server);
}
