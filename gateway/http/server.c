#include "gateway/http/server.h"

#include "base/fd.h"
#include "gateway/http/metrics.h"
#include "gateway/http/router.h"
#include "gateway/http/traffic.h"

#include <netdb.h>

/* Longer than nginx keeps an idle upstream connection, so that the proxy is the one to close it. */
#define IDLE_SECONDS 75
/* Longer than any call. */
#define DRAIN_SECONDS 60
#define THREAD_STACK (2 << 20)
/* A refused body up to this size is read and dropped, since a client that is cut off while it sends may never see
 * the reason. */
#define DISCARD_LIMIT (2 * (guint64)BODY_MCP)

struct HttpServer {
    Gateway *gateway;
    Site *site;
    Traffic *traffic;
    Metrics *metrics;
    struct MHD_Daemon *daemon;
};

/* Only here does the library show the target before it has decoded it. */
static void *begin_request(void *data, const char *target, struct MHD_Connection *connection)
{
    HttpServer *server = data;
    Request *request = g_new(Request, 1);
    *request = (Request){
        .gateway = server->gateway,
        .site = server->site,
        .traffic = server->traffic,
        .metrics = server->metrics,
        .connection = connection,
        .target = g_strdup(target ?: ""),
        .body = g_string_new(NULL),
        .headers = g_ptr_array_new_with_free_func(g_free),
    };
    request->path = g_strndup(request->target, strcspn(request->target, "?"));
    return request;
}

static void end_request(G_GNUC_UNUSED void *data, G_GNUC_UNUSED struct MHD_Connection *connection, void **context,
                        G_GNUC_UNUSED enum MHD_RequestTerminationCode why)
{
    Request *request = g_steal_pointer(context);
    if (!request)
        return;
    if (request->release)
        request->release(request->kept);
    traffic_leave(request);
    request_free(request);
}

/* A reply that is queued now costs the connection, so most refusals wait for the end of the body. */
static enum MHD_Result take_headers(Request *request)
{
    guint64 declared = g_ascii_strtoull(request_header(request, "Content-Length") ?: "0", NULL, 10);
    router_admit(request);
    router_check_size(request, declared);
    bool at_once = declared > DISCARD_LIMIT || request_header(request, "Expect");
    return request->status && at_once ? reply_send(request) : MHD_YES;
}

static enum MHD_Result take_body(Request *request, const char *bytes, size_t size)
{
    request->received += size;
    router_check_size(request, request->received);
    if (!request->status)
        g_string_append_len(request->body, bytes, size);
    return request->received <= DISCARD_LIMIT ? MHD_YES : MHD_NO;
}

/* Called for the headers, for each piece of the body, and once more at its end. */
static enum MHD_Result advance(G_GNUC_UNUSED void *data, G_GNUC_UNUSED struct MHD_Connection *connection,
                               G_GNUC_UNUSED const char *url, const char *method, G_GNUC_UNUSED const char *version,
                               const char *bytes, size_t *unread, void **context)
{
    Request *request = *context;
    if (!request->method) {
        request->method = method;
        return take_headers(request);
    }
    size_t size = *unread;
    *unread = 0;
    if (size > 0)
        return take_body(request, bytes, size);
    if (!request->status)
        router_run(request);
    return reply_send(request);
}

/* The library would bind too, but could not say why it failed. */
static int open_listener(const Settings *settings, GError **error)
{
    g_autofree char *port = g_strdup_printf("%d", (int)settings->mcp_port);
    struct addrinfo *found = NULL;
    int status = getaddrinfo(settings->mcp_host, port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);
    if (status != 0) {
        error_set(error, JISR_ERROR_INVALID, "JISR_MCP_HOST is %s, which is no address of this machine: %s.",
                  settings->mcp_host, gai_strerror(status));
        return -1;
    }
    auto_fd int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool listening = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
                     bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0;
    if (!listening)
        error_set_errno(error, "Cannot listen on %s port %s (JISR_MCP_HOST, JISR_MCP_PORT)", settings->mcp_host, port);
    freeaddrinfo(found);
    return listening ? g_steal_fd(&fd) : -1;
}

static void server_free(HttpServer *server)
{
    traffic_free(server->traffic);
    metrics_free(server->metrics);
    site_free(server->site);
    g_free(server);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpServer, server_free)

HttpServer *http_server_start(Gateway *gateway, GError **error)
{
    g_autoptr(HttpServer) server = g_new(HttpServer, 1);
    *server = (HttpServer){ .gateway = gateway, .site = site_new(gateway->settings, error), .traffic = traffic_new() };
    server->metrics = server->site ? metrics_new(gateway->db, error) : NULL;
    int listener = server->metrics ? open_listener(gateway->settings, error) : -1;
    if (listener < 0)
        return NULL;

    /* clang-format off */
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, advance, NULL,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, traffic_connection_limit(server->traffic),
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)THREAD_STACK,
        MHD_OPTION_NOTIFY_CONNECTION, traffic_notice, server->traffic,
        MHD_OPTION_URI_LOG_CALLBACK, begin_request, server,
        MHD_OPTION_NOTIFY_COMPLETED, end_request, NULL,
        MHD_OPTION_END);
    /* clang-format on */
    if (server->daemon)
        return g_steal_pointer(&server);
    return fail_null(error, JISR_ERROR_FAILED,
                     "The HTTP listener did not start. Check the limits on threads and files.");
}

/* The library discards the replies of handlers that are running when it stops, so they are awaited first. */
void http_server_stop(HttpServer *server)
{
    if (!server)
        return;
    auto_fd int listener = MHD_quiesce_daemon(server->daemon);
    /* It must stay open until the library has stopped; this way a new client is refused instead of kept waiting. */
    shutdown(listener, SHUT_RDWR);
    traffic_drain(server->traffic, DRAIN_SECONDS);
    MHD_stop_daemon(server->daemon);
    server_free(server);
}
