/* A request is answered on its connection's own thread, with one JSON body. Only a slow tool whose caller asked for
 * progress gets a second thread, and its reply becomes a stream only once it has in fact taken a while. */
#include "gateway/http/endpoints.h"
#include "gateway/http/traffic.h"
#include "gateway/mcp/progress.h"
#include "gateway/tools/tool.h"

/* When the gateway is stopping, a read gets this long to finish; all else gets its full time. */
#define READ_DRAIN_SECONDS 2

typedef struct {
    Request *request;
    json_t *message;
    const Tool *tool; /* that it calls, or NULL */
    bool modern;

    GThread *worker;
    GMutex lock;
    GCond changed;
    bool answered;
    json_t *answer;
    unsigned status;
    GString *events; /* made, and not yet sent */

    gint64 began;
    size_t sent;
    bool ended;
} Exchange;

static json_t *meta_of(const json_t *message, const char *key)
{
    return json_object_get(json_object_get(json_object_get(message, "params"), "_meta"), key);
}

/* Takes `message`. */
static Exchange *exchange_new(Request *request, json_t *message)
{
    const char *name = field_text(json_object_get(message, "params"), "name");
    Exchange *exchange = g_new(Exchange, 1);
    *exchange = (Exchange){
        .request = request,
        .message = message,
        .tool = name && field_is(message, "method", "tools/call") ? tool_find(name) : NULL,
        .modern = meta_of(message, MCP_META("protocolVersion")) != NULL,
        .events = g_string_new(NULL),
        .began = g_get_monotonic_time(),
    };
    g_mutex_init(&exchange->lock);
    g_cond_init(&exchange->changed);
    return exchange;
}

/* A legacy call goes on when its connection drops, so this may wait for all the rest of it. */
static void exchange_free(void *data)
{
    Exchange *exchange = data;
    g_clear_pointer(&exchange->worker, g_thread_join);
    g_mutex_clear(&exchange->lock);
    g_cond_clear(&exchange->changed);
    json_decref(exchange->message);
    json_decref(exchange->answer);
    if (exchange->events)
        g_string_free(exchange->events, true);
    g_free(exchange);
}

static bool is_cancelled(void *data)
{
    const Exchange *exchange = data;
    if (exchange->modern && request_abandoned(exchange->request))
        return true;
    return exchange->tool && exchange->tool->effect == EFFECT_READ &&
           traffic_seconds_draining(exchange->request->traffic) > READ_DRAIN_SECONDS;
}

static void add_event(Exchange *exchange, const json_t *message)
{
    g_string_append(exchange->events, "event: message\ndata: ");
    json_encode_to(exchange->events, message);
    g_string_append(exchange->events, "\n\n");
}

/* No tool call notifies, so this never runs on the worker. */
static void notify(void *exchange, const json_t *notification)
{
    add_event(exchange, notification);
}

static void *work(void *data)
{
    Exchange *exchange = data;
    const Request *request = exchange->request;
    McpPeer peer = {
        .gateway = request->gateway,
        .who = &request->who,
        .headers = &(McpHeaders){ request_header(request, "MCP-Protocol-Version"),
                                  request_header(request, "Mcp-Method"), request_header(request, "Mcp-Name") },
        .write_challenge = request->site->write_challenge,
        .cancelled = is_cancelled,
        .notify = notify,
        .data = exchange,
    };
    exchange->answer = mcp_answer(&peer, exchange->message, &exchange->status);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&exchange->lock);
    exchange->answered = true;
    g_cond_signal(&exchange->changed);
    return NULL;
}

static bool await_answer(Exchange *exchange, int seconds)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&exchange->lock);
    gint64 end = g_get_monotonic_time() + seconds * G_TIME_SPAN_SECOND;
    while (!exchange->answered && g_cond_wait_until(&exchange->changed, &exchange->lock, end)) {
    }
    return exchange->answered;
}

static void add_progress(Exchange *exchange)
{
    json_auto_t *notification = progress_notification(json_object_get(exchange->message, "params"), exchange->began);
    add_event(exchange, notification);
}

static ssize_t read_events(void *data, G_GNUC_UNUSED uint64_t position, char *buffer, size_t room)
{
    Exchange *exchange = data;
    if (exchange->sent == exchange->events->len) {
        if (exchange->ended)
            return MHD_CONTENT_READER_END_OF_STREAM;
        exchange->ended = await_answer(exchange, PROGRESS_SECONDS);
        if (exchange->ended)
            add_event(exchange, exchange->answer);
        else
            add_progress(exchange);
    }
    size_t size = MIN(room, exchange->events->len - exchange->sent);
    memcpy(buffer, exchange->events->str + exchange->sent, size);
    exchange->sent += size;
    return size;
}

/* Clients should name both types, and some do not. With no Accept header, any will do. */
static bool accepts(const Request *request, const char *type)
{
    const char *accept = request_header(request, "Accept");
    return !accept || strcasestr(accept, type) || strstr(accept, "*/*");
}

static bool wants_progress(const Exchange *exchange)
{
    return exchange->tool && json_object_get(exchange->message, "id") &&
           progress_is_wanted(json_object_get(exchange->message, "params")) && accepts(exchange->request, EVENT_STREAM);
}

static bool reply_answer(Exchange *exchange)
{
    Request *request = exchange->request;
    if (!exchange->answer)
        return reply_empty(request, MHD_HTTP_ACCEPTED);
    bool as_events = exchange->events->len > 0 || !accepts(request, "application/json");
    if (exchange->status != MHD_HTTP_OK || !as_events || !accepts(request, EVENT_STREAM))
        return reply_json(request, exchange->status, exchange->answer);
    add_event(exchange, exchange->answer);
    return reply_take(request, MHD_HTTP_OK, EVENT_STREAM, g_steal_pointer(&exchange->events));
}

bool serve_mcp(Request *request, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GError) why = NULL;
    json_t *message = json_decode_bounded(request->body->str, request->body->len, &why);
    if (!message) {
        json_auto_t *refusal = mcp_parse_error(why);
        return reply_json(request, MHD_HTTP_BAD_REQUEST, refusal);
    }
    Exchange *exchange = exchange_new(request, message);
    request_keep(request, exchange, exchange_free);
    if (wants_progress(exchange))
        exchange->worker = g_thread_try_new("call", work, exchange, NULL);
    if (!exchange->worker)
        work(exchange);
    if (await_answer(exchange, FIRST_PROGRESS_SECONDS))
        return reply_answer(exchange);
    add_progress(exchange);
    return reply_stream(request, EVENT_STREAM, read_events, exchange);
}
