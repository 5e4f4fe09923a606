#include "gateway/mcp/progress.h"

#include "gateway/tools/tool.h"

struct Ticker {
    const McpRequest *request;
    GThread *thread;
    GMutex lock;
    GCond stop;
    bool stopped;
};

static json_t *token_of(const json_t *params)
{
    return json_object_get(json_object_get(params, "_meta"), "progressToken");
}

bool progress_is_wanted(const json_t *params)
{
    json_t *token = token_of(params);
    const Tool *tool = json_is_string(token) || json_is_integer(token) ? tool_find(field_text(params, "name")) : NULL;
    return tool && (tool->flags & TOOL_SLOW);
}

json_t *progress_notification(const json_t *params, gint64 began)
{
    int seconds = (g_get_monotonic_time() - began) / G_TIME_SPAN_SECOND;
    json_t *progress = json_pack("{s:O, s:i}", "progressToken", token_of(params), "progress", seconds);
    field_set_format(progress, "message", "%s has been running for %d s", field_text(params, "name"), seconds);
    return json_pack("{s:s, s:s, s:o}", "jsonrpc", "2.0", "method", "notifications/progress", "params", progress);
}

static void *tick(void *data)
{
    Ticker *ticker = data;
    const McpPeer *peer = ticker->request->peer;
    gint64 began = g_get_monotonic_time();
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ticker->lock);
    for (gint64 next = began + FIRST_PROGRESS_SECONDS * G_TIME_SPAN_SECOND; !ticker->stopped;) {
        if (g_cond_wait_until(&ticker->stop, &ticker->lock, next) || ticker->stopped)
            continue;
        json_auto_t *notification = progress_notification(ticker->request->params, began);
        peer->notify(peer->data, notification);
        next = g_get_monotonic_time() + PROGRESS_SECONDS * G_TIME_SPAN_SECOND;
    }
    return NULL;
}

Ticker *ticker_start(const McpRequest *request)
{
    if (request->peer->headers || !request->peer->notify || !progress_is_wanted(request->params))
        return NULL;
    Ticker *ticker = g_new0(Ticker, 1);
    ticker->request = request;
    g_mutex_init(&ticker->lock);
    g_cond_init(&ticker->stop);
    ticker->thread = g_thread_try_new("progress", tick, ticker, NULL);
    return ticker;
}

void ticker_stop(Ticker *ticker)
{
    g_mutex_lock(&ticker->lock);
    ticker->stopped = true;
    g_cond_signal(&ticker->stop);
    g_mutex_unlock(&ticker->lock);
    g_clear_pointer(&ticker->thread, g_thread_join);
    g_cond_clear(&ticker->stop);
    g_mutex_clear(&ticker->lock);
    g_free(ticker);
}
