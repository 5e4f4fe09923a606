#include "gateway/http/metrics.h"

#include "gateway/http/traffic.h"
#include "gateway/tools/tool.h"

struct Metrics {
    GMutex lock;
    gint64 started;
    gint64 counted_seq;
    json_t *events; /* a set of labels to its count */
};

Metrics *metrics_new(Db *db, GError **error)
{
    json_auto_t *last = db_row(db, error, "SELECT max(seq) AS seq FROM audit");
    if (!last)
        return NULL;
    Metrics *metrics = g_new(Metrics, 1);
    *metrics = (Metrics){ .started = clock_now(), .counted_seq = field_int(last, "seq", 0), .events = json_object() };
    g_mutex_init(&metrics->lock);
    return metrics;
}

void metrics_free(Metrics *metrics)
{
    if (!metrics)
        return;
    g_mutex_clear(&metrics->lock);
    json_decref(metrics->events);
    g_free(metrics);
}

/* The name of a tool that does not exist is the only label that a caller could choose. */
static bool count_new_events(Metrics *metrics, Db *db, GError **error)
{
    json_auto_t *groups = db_rows(db, error,
                                  "SELECT kind, name, outcome, count(*) AS count, max(seq) AS seq FROM audit"
                                  " NOT INDEXED WHERE seq > ? GROUP BY kind, name, outcome",
                                  metrics->counted_seq);
    FOR_JSON(group, groups) {
        const char *name = field_text(group, "name");
        g_autofree char *labels = g_strdup_printf(
            "{kind=\"%s\",name=\"%s\",outcome=\"%s\"}", field_text(group, "kind"),
            field_is(group, "kind", "call") && !tool_find(name) ? "unknown" : name, field_text(group, "outcome"));
        field_set_int(metrics->events, labels, field_int(metrics->events, labels, 0) + field_int(group, "count", 0));
        metrics->counted_seq = MAX(metrics->counted_seq, field_int(group, "seq", 0));
    }
    return groups != NULL;
}

/* `series` maps each set of labels to its value, and is taken. A name that ends in _total is a counter. */
static void add_family(GString *out, const char *name, const char *help, json_t *series)
{
    g_string_append_printf(out, "# HELP jisr_%s %s\n# TYPE jisr_%s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
    const char *labels;
    json_t *value;
    json_object_foreach(series, labels, value)
        g_string_append_printf(out, "jisr_%s%s %" JSON_INTEGER_FORMAT "\n", name, labels, json_integer_value(value));
    json_decref(series);
}

static void add_value(GString *out, const char *name, const char *help, json_int_t value)
{
    add_family(out, name, help, json_pack("{s:I}", "", value));
}

static void add_traffic(GString *out, Traffic *traffic)
{
    TrafficCounts counts = traffic_counts(traffic);
    json_t *replies = json_object();
    for (size_t digit = 2; digit < G_N_ELEMENTS(counts.replies); digit++) {
        g_autofree char *labels = g_strdup_printf("{status=\"%zuxx\"}", digit);
        field_set_int(replies, labels, counts.replies[digit]);
    }
    add_family(out, "http_replies_total", "HTTP replies.", replies);
    add_value(out, "http_connections", "Open connections.", counts.connections);
    add_value(out, "http_requests_running", "Requests being answered, this one included.", counts.running);
    add_value(out, "http_evictions_total", "Waiting connections that were closed to make room.", counts.evicted);
}

bool serve_metrics(Request *request, GError **error)
{
    Metrics *metrics = request->metrics;
    Db *db = request->gateway->db;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&metrics->lock);
    json_auto_t *state = db_row(db, error,
                                "SELECT (SELECT count(*) FROM grants) AS grants,"
                                " (SELECT count(*) FROM approvals WHERE state = 'pending') AS pending");
    if (!state || !count_new_events(metrics, db, error))
        return false;

    GString *out = g_string_new(NULL);
    add_family(out, "build_info", "The release.", json_pack("{s:i}", "{version=\"" JISR_VERSION "\"}", 1));
    add_value(out, "start_time_seconds", "When the gateway started, since 1970.", metrics->started / 1000);
    add_value(out, "grants", "Tokens and signed-in clients.", field_int(state, "grants", 0));
    add_value(out, "approvals_pending", "Requests that wait for the owner.", field_int(state, "pending", 0));
    add_family(out, "events_total", "Tool calls, logins and decisions.", json_incref(metrics->events));
    add_traffic(out, request->traffic);
    return reply_take(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", out);
}
