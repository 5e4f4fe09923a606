#include "gateway/net/fetch.h"

#include <curl/curl.h>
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
    bool tried, barred, sent;
    Address barred_address;
    char reason[CURL_ERROR_SIZE];
} Transfer;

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

static curl_socket_t open_guarded(void *data, G_GNUC_UNUSED curlsocktype purpose, struct curl_sockaddr *peer)
{
    Transfer *transfer = data;
    Address address = { 0 };
    if (!address_from_socket(&peer->addr, &address) || !fetch_may_reach(transfer->fetch, &address)) {
        transfer->barred = true;
        transfer->barred_address = address;
        return CURL_SOCKET_BAD;
    }
    transfer->tried = true;
    return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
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
    return curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_PROXY, "") == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_guarded) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, transfer) == CURLE_OK;
}

static void describe(CURL *curl, Transfer *transfer, CurlList *headers)
{
    const Fetch *fetch = transfer->fetch;
    curl_easy_setopt(curl, CURLOPT_URL, fetch->url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, fetch->method);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)(g_strcmp0(fetch->method, "HEAD") == 0));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "Jisr/" JISR_VERSION);
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    if (fetch->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)g_bytes_get_size(fetch->body));
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, g_bytes_get_data(fetch->body, NULL) ?: "");
    }
    if (g_getenv("SSL_CERT_FILE"))
        curl_easy_setopt(curl, CURLOPT_CAINFO, g_getenv("SSL_CERT_FILE"));
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)MAX(1, deadline_seconds_left(transfer->deadline) * 1000));
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->reason);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, note_sending);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, keep_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

static bool only_reads(const Fetch *fetch)
{
    return fetch->method ? g_str_equal(fetch->method, "GET") || g_str_equal(fetch->method, "HEAD") : !fetch->body;
}

static bool check_outcome(const Transfer *transfer, CURLcode code, GError **error)
{
    if (code == CURLE_OK || transfer->fetched->truncated)
        return true;
    if (transfer->barred && !transfer->tried) {
        g_autofree char *address = address_format(&transfer->barred_address);
        return fail(error, JISR_ERROR_REFUSED, "The URL leads to %s, which is not a public address. Nothing was sent.",
                    address);
    }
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

/* A handle of its own each time: a connection that is reused opens no socket, and so would pass the guard unseen. */
Fetched *fetch_url(const Fetch *fetch, const Deadline *deadline, GError **error)
{
    g_autoptr(Fetched) fetched = g_new(Fetched, 1);
    *fetched = (Fetched){ .headers = json_object(), .body = g_string_new(NULL) };
    Transfer transfer = { fetch, deadline, fetched };
    if (fetch->method && !g_regex_match_simple("^[A-Z]+\\z", fetch->method, G_REGEX_RAW, 0))
        return fail_null(error, JISR_ERROR_INVALID, "A method is one word in capitals. Nothing was sent.");
    g_autoptr(CurlList) headers = NULL;
    for (const char *const *header = fetch->headers; header && *header; header++) {
        if (strpbrk(*header, "\r\n"))
            return fail_null(error, JISR_ERROR_INVALID, "A header cannot hold a line break. Nothing was sent.");
        headers = curl_slist_append(headers, *header);
    }

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    g_autoptr(CURL) curl = curl_easy_init();
    if (!curl || !confine(curl, &transfer))
        return fail_null(error, JISR_ERROR_UNSUPPORTED, "This libcurl cannot be confined. Install 7.85 or later.");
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
