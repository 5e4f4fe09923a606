/* From a server's name to a socket. */
#include "remote/link/login.h"

#include "base/fd.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

typedef struct addrinfo Addresses;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Addresses, freeaddrinfo)

/* Nothing can interrupt getaddrinfo, so it runs on a thread that may be left behind. The last to let go frees this. */
typedef struct {
    char *host, *port;
    GMutex lock; /* guards the rest */
    GCond finished;
    bool done;
    int failure;
    Addresses *addresses;
} Lookup;

static void lookup_clear(void *data)
{
    Lookup *lookup = data;
    g_free(lookup->host);
    g_free(lookup->port);
    g_mutex_clear(&lookup->lock);
    g_cond_clear(&lookup->finished);
    g_clear_pointer(&lookup->addresses, freeaddrinfo);
}

static void lookup_release(Lookup *lookup)
{
    g_atomic_rc_box_release_full(lookup, lookup_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lookup, lookup_release)

static void *resolve(void *data)
{
    g_autoptr(Lookup) lookup = data;
    Addresses *addresses = NULL;
    int failure = getaddrinfo(lookup->host, lookup->port, &(Addresses){ .ai_socktype = SOCK_STREAM }, &addresses);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lookup->lock);
    lookup->done = true;
    lookup->failure = failure;
    lookup->addresses = addresses;
    g_cond_signal(&lookup->finished);
    return NULL;
}

/* Returns why there are no addresses, if there are none. */
static const char *look_up(const Dial *dial, const Login *login, Addresses **ret_addresses)
{
    g_autoptr(Lookup) lookup = g_atomic_rc_box_new0(Lookup);
    lookup->host = g_strdup(login->host);
    lookup->port = g_strdup_printf("%d", login->port);
    g_mutex_init(&lookup->lock);
    g_cond_init(&lookup->finished);
    g_thread_unref(g_thread_new("lookup", resolve, g_atomic_rc_box_acquire(lookup)));

    Deadline deadline = dial_step(dial);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lookup->lock);
    while (!lookup->done)
        if (!deadline_wait(&deadline, &lookup->finished, &lookup->lock))
            return "the gateway's name server did not answer";
    *ret_addresses = g_steal_pointer(&lookup->addresses);
    return gai_strerror(lookup->failure);
}

/* On failure errno says why. */
static int connect_to(const struct addrinfo *address, const Deadline *deadline)
{
    auto_fd int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS))
        return -1;
    int failure = ETIMEDOUT;
    if (deadline_poll(deadline, fd, POLLOUT, NULL))
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){ sizeof failure });
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
    errno = failure;
    return failure ? -1 : g_steal_fd(&fd);
}

int login_connect(const Dial *dial, const Login *login, GError **error)
{
    g_autoptr(Addresses) addresses = NULL;
    const char *reason = look_up(dial, login, &addresses);
    for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
        /* A broken IPv6 route must leave time for the next address. */
        Deadline deadline = deadline_from(&dial->stop, dial->patience / (address->ai_next ? 4.0 : 1.0));
        int fd = connect_to(address, &deadline);
        if (fd >= 0)
            return fd;
        reason = g_strerror(errno);
    }
    error_set(error, JISR_ERROR_UNREACHABLE,
              "Cannot connect to %s port %d: %s. Check that the server is up, and the address and port for %s_%s.",
              login->host, login->port, reason, dial->prefix, login->address_setting);
    return -1;
}
