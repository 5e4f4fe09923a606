#include "gateway/browser/proxy.h"

#include "base/fd.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define FAILURES_KEPT 50
#define BUFFER_BYTES (32 << 10)

enum { SOCKS_VERSION = 5, SOCKS_CONNECT = 1, SOCKS_IPV4 = 1, SOCKS_NAME = 3, SOCKS_NOT_ALLOWED = 2 };

struct Proxy {
    Reach reach;
    Deadline outer;
    int listener, port;
    int stop; /* readable once `stopping` */
    atomic_bool stopping;
    GThread *acceptor;
    GMutex lock;
    json_t *failures; /* errors, by "host:port" */
};

typedef struct {
    Proxy *proxy;
    int fd;
    GThread *thread;
    atomic_bool done;
} Client;

static bool is_cancelled(void *data)
{
    Proxy *proxy = data;
    return proxy->stopping || deadline_cancelled(&proxy->outer);
}

/* The first of `watched` is for the proxy's own use. False once it stops. */
static bool await(const Proxy *proxy, struct pollfd *watched, size_t count)
{
    watched[0] = (struct pollfd){ proxy->stop, POLLIN };
    return TEMP_FAILURE_RETRY(poll(watched, count, -1)) > 0 && !watched[0].revents;
}

static bool read_exactly(const Client *client, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        struct pollfd watched[] = { { 0 }, { client->fd, POLLIN } };
        ssize_t count = await(client->proxy, watched, 2) ? read(client->fd, (char *)bytes + done, size - done) : 0;
        if (count <= 0)
            return false;
        done += count;
    }
    return true;
}

/* Chromium sends every host as a name, addresses too. */
static Url *read_request(const Client *client)
{
    guint8 head[5], port[2];
    char text[G_MAXUINT8 + 1] = "";
    if (!read_exactly(client, head, 2) || head[0] != SOCKS_VERSION || !read_exactly(client, text, head[1]) ||
        !fd_write_all(client->fd, (guint8[]){ SOCKS_VERSION, 0 }, 2) || !read_exactly(client, head, sizeof head) ||
        head[1] != SOCKS_CONNECT || head[3] != SOCKS_NAME || !read_exactly(client, text, head[4]) ||
        !read_exactly(client, port, sizeof port))
        return NULL;
    text[head[4]] = '\0';
    return url_of_host(text, port[0] << 8 | port[1], NULL);
}

typedef struct {
    int from, to;
    size_t start, end;
    char bytes[BUFFER_BYTES];
} Flow;

static struct pollfd flow_awaits(const Flow *flow)
{
    return flow->start < flow->end ? (struct pollfd){ flow->to, POLLOUT } : (struct pollfd){ flow->from, POLLIN };
}

/* False at the end. Browsers never close half a connection, so the end of either flow is the end of both. */
static bool flow_step(Flow *flow)
{
    bool sending = flow->start < flow->end;
    ssize_t count =
        sending ? send(flow->to, flow->bytes + flow->start, flow->end - flow->start, MSG_DONTWAIT | MSG_NOSIGNAL)
                : recv(flow->from, flow->bytes, sizeof flow->bytes, MSG_DONTWAIT);
    if (count <= 0)
        return count < 0 && (errno == EAGAIN || errno == EINTR);
    flow->start = sending ? flow->start + count : 0;
    flow->end = sending ? flow->end : (size_t)count;
    return true;
}

static void relay(const Client *client, int server)
{
    Flow up = { client->fd, server }, down = { server, client->fd };
    for (;;) {
        struct pollfd watched[] = { { 0 }, flow_awaits(&up), flow_awaits(&down) };
        if (!await(client->proxy, watched, 3) || (watched[1].revents && !flow_step(&up)) ||
            (watched[2].revents && !flow_step(&down)))
            return;
    }
}

static void note_outcome(Proxy *proxy, const Url *url, const GError *failure)
{
    g_autofree char *authority = url_authority(url->host, url->port);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&proxy->lock);
    json_object_del(proxy->failures, authority);
    if (failure && json_object_size(proxy->failures) < FAILURES_KEPT)
        json_object_set_new(proxy->failures, authority, json_from_error(failure));
}

/* Any account can connect to a port on loopback, and Chromium cannot log in to a SOCKS proxy. */
static bool is_own_account(const Client *client)
{
    struct sockaddr_in peer = { 0 };
    g_autofree char *table = NULL;
    if (getpeername(client->fd, (struct sockaddr *)&peer, &(socklen_t){ sizeof peer }) < 0 ||
        !g_file_get_contents("/proc/self/net/tcp", &table, NULL, NULL))
        return false;
    /* The two ends, the state (01 is connected), three more columns, the account. */
    g_autofree char *row =
        g_strdup_printf(": %08X:%04X %08X:%04X 01(?: \\S+){3} +%u ", peer.sin_addr.s_addr, ntohs(peer.sin_port),
                        htonl(INADDR_LOOPBACK), client->proxy->port, geteuid());
    return g_regex_match_simple(row, table, G_REGEX_RAW, 0);
}

static void serve(const Client *client)
{
    g_autoptr(Url) url = is_own_account(client) ? read_request(client) : NULL;
    if (!url)
        return;
    g_autoptr(GError) failure = NULL;
    g_autoptr(Connection) connection = reach_connect(&client->proxy->reach, url, &failure);
    note_outcome(client->proxy, url, failure);
    const guint8 reply[10] = { SOCKS_VERSION, connection ? 0 : SOCKS_NOT_ALLOWED, 0, SOCKS_IPV4 };
    if (fd_write_all(client->fd, reply, sizeof reply) && connection)
        relay(client, connection->fd);
}

static void *run_client(void *data)
{
    Client *client = data;
    setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    serve(client);
    fd_clear(&client->fd);
    client->done = true;
    return NULL;
}

static void client_free(void *data)
{
    Client *client = data;
    g_clear_pointer(&client->thread, g_thread_join);
    fd_clear(&client->fd);
    g_free(client);
}

static void *run_acceptor(void *data)
{
    Proxy *proxy = data;
    g_autoptr(GPtrArray) clients = g_ptr_array_new_with_free_func(client_free);
    for (struct pollfd watched[] = { { 0 }, { proxy->listener, POLLIN } }; await(proxy, watched, 2);) {
        for (guint i = clients->len; i-- > 0;)
            if (((Client *)clients->pdata[i])->done)
                g_ptr_array_remove_index_fast(clients, i);
        Client *client = g_new(Client, 1);
        *client = (Client){ proxy, accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC) };
        if (client->fd >= 0 && clients->len < PROXY_CONNECTIONS_MOST)
            client->thread = g_thread_try_new("proxy-client", run_client, client, NULL);
        if (client->thread)
            g_ptr_array_add(clients, client);
        else
            client_free(client);
    }
    return NULL;
}

Proxy *proxy_start(const Reach *reach, GError **error)
{
    g_autoptr(Proxy) proxy = g_new(Proxy, 1);
    *proxy = (Proxy){
        .reach = *reach,
        .outer = reach->deadline,
        .listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
        .stop = eventfd(0, EFD_CLOEXEC),
        .failures = json_object(),
    };
    proxy->reach.deadline = (Deadline){ reach->deadline.at, is_cancelled, proxy };
    g_mutex_init(&proxy->lock);

    struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof address;
    if (proxy->listener < 0 || proxy->stop < 0 || bind(proxy->listener, (struct sockaddr *)&address, size) < 0 ||
        listen(proxy->listener, SOMAXCONN) < 0 || getsockname(proxy->listener, (struct sockaddr *)&address, &size) < 0)
        return fail_errno_null(error, "Cannot open the browser's proxy");
    proxy->port = ntohs(address.sin_port);
    proxy->acceptor = g_thread_try_new("proxy", run_acceptor, proxy, error);
    return proxy->acceptor ? g_steal_pointer(&proxy) : NULL;
}

int proxy_port(const Proxy *proxy)
{
    return proxy->port;
}

bool proxy_check(Proxy *proxy, const char *url, GError **error)
{
    g_autoptr(Url) parsed = url_parse(url, NULL);
    g_autofree char *authority = parsed ? url_authority(parsed->host, parsed->port) : g_strdup("");
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&proxy->lock);
    const json_t *failure = json_object_get(proxy->failures, authority);
    return !failure || json_to_error(failure, error);
}

json_t *proxy_refused(Proxy *proxy)
{
    json_t *refused = json_array();
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&proxy->lock);
    const char *authority;
    json_t *failure;
    json_object_foreach(proxy->failures, authority, failure)
        if (!field_is(failure, "code", "unreachable") && !field_is(failure, "code", "timeout"))
            json_array_append_new(refused, json_string(authority));
    return refused;
}

void proxy_free(Proxy *proxy)
{
    proxy->stopping = true;
    eventfd_write(proxy->stop, 1);
    g_clear_pointer(&proxy->acceptor, g_thread_join);
    fd_clear(&proxy->listener);
    fd_clear(&proxy->stop);
    json_decref(proxy->failures);
    g_mutex_clear(&proxy->lock);
    g_free(proxy);
}
