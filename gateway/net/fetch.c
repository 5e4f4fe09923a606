#include "gateway/net/fetch.h"

#include "base/fd.h"
#include "gateway/net/url.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>

#define HEADERS_MOST_BYTES (256 << 10)

typedef struct curl_slist CurlList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CurlList, curl_slist_free_all)

typedef struct {
    const Fetch *fetch;
    const Deadline *deadline;
    Fetched *fetched;
    size_t header_bytes;
    bool tried, sent;
    GError *barred;
    char reason[CURL_ERROR_SIZE];
} Transfer;

static void transfer_clear(Transfer *transfer)
{
    g_clear_error(&transfer->barred);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Transfer, transfer_clear)

void fetched_free(Fetched *fetched)
{
    json_decref(fetched->headers);
    g_string_free(fetched->body, true);
    g_free(fetched->location);
    g_free(fetched);
}

bool fetch_may_reach(const Fetch *fetch, const Address *address)
{
    return address_is_public(address) || (fetch->networks && address_within_any(address, fetch->networks));
}

static bool check_address(const Fetch *fetch, const Address *address, GError **error)
{
    if (fetch->guard)
        return fetch->guard(address, fetch->guard_data, error);
    g_autofree char *text = address_format(address);
    return fetch_may_reach(fetch, address) ||
           fail(error, JISR_ERROR_REFUSED, "The URL leads to %s, which is not a public address. Nothing was sent.",
                text);
}

static curl_socket_t open_guarded(void *data, G_GNUC_UNUSED curlsocktype purpose, struct curl_sockaddr *peer)
{
    Transfer *transfer = data;
    if (transfer->fetch->connection)
        return g_steal_fd(transfer->fetch->connection);
    Address address = { 0 };
    if (!address_from_socket(&peer->addr, &address) ||
        !check_address(transfer->fetch, &address, transfer->barred ? NULL : &transfer->barred))
        return CURL_SOCKET_BAD;
    transfer->tried = true;
    return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
}

static int say_connected(G_GNUC_UNUSED void *data, G_GNUC_UNUSED curl_socket_t fd, G_GNUC_UNUSED curlsocktype purpose)
{
    return CURL_SOCKOPT_ALREADY_CONNECTED;
}

static int note_sending(void *data, G_GNUC_UNUSED char *peer, G_GNUC_UNUSED char *own, G_GNUC_UNUSED int peer_port,
                        G_GNUC_UNUSED int own_port)
{
    ((Transfer *)data)->sent = true;
    return CURL_PREREQFUNC_OK;
}

static size_t keep_header(char *bytes, G_GNUC_UNUSED size_t one, size_t size, void *data)
{
    Transfer *transfer = data;
    json_t *headers = transfer->fetched->headers;
    g_autofree char *line = g_strndup(bytes, size);
    char *colon = strchr(line, ':');
    if (g_str_has_prefix(line, "HTTP/")) {
        /* What came before belonged to an interim reply. */
        json_object_clear(headers);
    } else if (colon) {
        g_autofree char *name = g_ascii_strdown(line, colon - line);
        const char *earlier = field_text(headers, name);
        field_set_format(headers, name, "%s%s%s", earlier ?: "", earlier ? ", " : "", g_strstrip(colon + 1));
    }
    transfer->header_bytes += size;
    return transfer->header_bytes <= HEADERS_MOST_BYTES ? size : 0;
}

static size_t keep_body(char *bytes, G_GNUC_UNUSED size_t one, size_t size, void *data)
{
    Transfer *transfer = data;
    size_t kept = MIN(size, transfer->fetch->limit - transfer->fetched->body->len);
    g_string_append_len(transfer->fetched->body, bytes, kept);
    transfer->fetched->truncated = kept < size;
    return kept;
}

static int is_cancelled(void *data, G_GNUC_UNUSED curl_off_t to_receive, G_GNUC_UNUSED curl_off_t received,
                        G_GNUC_UNUSED curl_off_t to_send, G_GNUC_UNUSED curl_off_t sent)
{
    return deadline_cancelled(((Transfer *)data)->deadline);
}

static void start_library(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

/* False if the library lacks an option on which the guard rests. */
static bool confine(CURL *curl, Transfer *transfer)
{
    /* A socket's path, which is never opened, is what keeps the library from looking the name up. */
    if (transfer->fetch->connection && (curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, "/dev/null") != CURLE_OK ||
                                        curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, say_connected) != CURLE_OK))
        return false;
    return curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_PROXY, "") == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_guarded) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, transfer) == CURLE_OK;
}

/* A handle of its own each time: a connection that is reused opens no socket, and so would pass the guard unseen. */
static CURL *open_handle(Transfer *transfer, GError **error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    g_autoptr(CURL) curl = curl_easy_init();
    if (!curl || !confine(curl, transfer))
        return fail_null(error, JISR_ERROR_UNSUPPORTED, "This libcurl cannot be confined. Install 7.87 or later.");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    /* Otherwise a timeout waits for the thread that looks the name up, which nothing can interrupt. */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)MAX(1, deadline_seconds_left(transfer->deadline) * 1000));
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->reason);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    return g_steal_pointer(&curl);
}

static void describe(CURL *curl, Transfer *transfer, CurlList *headers)
{
    const Fetch *fetch = transfer->fetch;
    curl_easy_setopt(curl, CURLOPT_URL, fetch->url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, fetch->method);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)(g_strcmp0(fetch->method, "HEAD") == 0));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT,
                     fetch->for_assistant ? FETCH_ASSISTANT_AGENT JISR_VERSION : "Jisr/" JISR_VERSION);
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    if (fetch->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)g_bytes_get_size(fetch->body));
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, g_bytes_get_data(fetch->body, NULL) ?: "");
    }
    if (g_getenv("SSL_CERT_FILE"))
        curl_easy_setopt(curl, CURLOPT_CAINFO, g_getenv("SSL_CERT_FILE"));
    if (fetch->any_certificate) {
        curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, note_sending);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, keep_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
}

static bool only_reads(const Fetch *fetch)
{
    return fetch->method ? g_str_equal(fetch->method, "GET") || g_str_equal(fetch->method, "HEAD") : !fetch->body;
}

static bool check_outcome(Transfer *transfer, CURLcode code, GError **error)
{
    if (code == CURLE_OK || transfer->fetched->truncated)
        return true;
    if (transfer->barred && !transfer->tried)
        return fail_with(error, &transfer->barred);
    if (transfer->header_bytes > HEADERS_MOST_BYTES)
        g_snprintf(transfer->reason, sizeof transfer->reason, "the reply's headers are over %d KiB",
                   HEADERS_MOST_BYTES >> 10);
    const char *reason = *transfer->reason ? transfer->reason : curl_easy_strerror(code);
    if (transfer->sent && !only_reads(transfer->fetch))
        return fail(error, JISR_ERROR_OUTCOME_UNKNOWN,
                    "The request was sent, but no whole reply came: %s. Check its effect before sending it again.",
                    reason);
    if (code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_URL_MALFORMAT)
        return fail(error, JISR_ERROR_INVALID, "Only well-formed http and https URLs can be fetched: %s.", reason);
    bool late = code == CURLE_OPERATION_TIMEDOUT || code == CURLE_ABORTED_BY_CALLBACK;
    return fail(error, late ? JISR_ERROR_TIMEOUT : JISR_ERROR_UNREACHABLE, "The request failed: %s.", reason);
}

int fetch_connect(const Fetch *fetch, const Deadline *deadline, char **ret_address, GError **error)
{
    g_auto(Transfer) transfer = { fetch, deadline, &(Fetched){ 0 } };
    g_autoptr(Url) url = url_parse(fetch->url, error);
    g_autoptr(CURL) curl = url ? open_handle(&transfer, error) : NULL;
    if (!curl)
        return -1;
    g_autofree char *plain = g_uri_join(G_URI_FLAGS_NONE, "http", NULL, url->host, url->port, "/", NULL, NULL);
    curl_easy_setopt(curl, CURLOPT_URL, plain);
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    if (!check_outcome(&transfer, curl_easy_perform(curl), error))
        return -1;

    curl_socket_t connected = CURL_SOCKET_BAD;
    const char *address = NULL;
    curl_easy_getinfo(curl, CURLINFO_ACTIVESOCKET, &connected);
    curl_easy_getinfo(curl, CURLINFO_PRIMARY_IP, &address);
    int fd = fcntl(connected, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        error_set_errno(error, "Cannot keep the connection to %s", url->host);
    else
        *ret_address = g_strdup(address ?: "");
    return fd;
}

/* Not socketpair(): libcurl 7.88 calls connect() even on a socket that is said to be connected. That succeeds only on
 * a TCP socket that was connected without blocking, where it collects the outcome of the first call. */
bool fetch_socket_pair(int *ret_near, int *ret_far, GError **error)
{
    struct sockaddr_in meeting = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } }, ours = { 0 }, peer = { 0 };
    socklen_t size = sizeof meeting;
    auto_fd int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    auto_fd int near = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || near < 0 || bind(listener, (struct sockaddr *)&meeting, size) < 0 ||
        listen(listener, SOMAXCONN) < 0 || getsockname(listener, (struct sockaddr *)&meeting, &size) < 0 ||
        (connect(near, (struct sockaddr *)&meeting, size) < 0 && errno != EINPROGRESS) ||
        getsockname(near, (struct sockaddr *)&ours, &size) < 0)
        return fail_errno(error, "Cannot open a connection on the gateway's loopback");
    auto_fd int far = accept4(listener, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (far < 0 || peer.sin_port != ours.sin_port || peer.sin_addr.s_addr != ours.sin_addr.s_addr)
        return fail(error, JISR_ERROR_FAILED, "Another program got in the way on the gateway's loopback. Try again.");
    setsockopt(near, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    setsockopt(far, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    *ret_near = g_steal_fd(&near);
    *ret_far = g_steal_fd(&far);
    return true;
}

/* "Expect:" keeps the library from sending a body in two steps, and the request again if the server objects. */
static CurlList *list_headers(const Fetch *fetch, GError **error)
{
    g_autoptr(CurlList) headers = curl_slist_append(NULL, "Expect:");
    for (const char *const *header = fetch->headers; header && *header; header++) {
        if (strpbrk(*header, "\r\n"))
            return fail_null(error, JISR_ERROR_INVALID, "A header cannot hold a line break. Nothing was sent.");
        bool sign = fetch->for_assistant && g_ascii_strncasecmp(*header, "User-Agent:", strlen("User-Agent:")) == 0;
        g_autofree char *line = g_strconcat(*header, sign ? " " FETCH_ASSISTANT_AGENT JISR_VERSION : "", NULL);
        headers = curl_slist_append(headers, line);
    }
    return g_steal_pointer(&headers);
}

Fetched *fetch_url(const Fetch *fetch, const Deadline *deadline, GError **error)
{
    g_autoptr(Fetched) fetched = g_new(Fetched, 1);
    *fetched = (Fetched){ .headers = json_object(), .body = g_string_new(NULL) };
    g_auto(Transfer) transfer = { fetch, deadline, fetched };
    if (fetch->method && !g_regex_match_simple("^[A-Z]+\\z", fetch->method, G_REGEX_RAW, 0))
        return fail_null(error, JISR_ERROR_INVALID, "A method is one word in capitals. Nothing was sent.");
    g_autoptr(CurlList) headers = list_headers(fetch, error);
    g_autoptr(CURL) curl = headers ? open_handle(&transfer, error) : NULL;
    if (!curl)
        return NULL;
    describe(curl, &transfer, headers);
    if (!check_outcome(&transfer, curl_easy_perform(curl), error))
        return NULL;

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &fetched->status);
    /* The library works this out only when it has read the whole body. */
    const char *location = field_text(fetched->headers, "location");
    if (location && fetched->status / 100 == 3)
        fetched->location =
            g_uri_resolve_relative(fetch->url, location, G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED, NULL);
    return g_steal_pointer(&fetched);
}
