#include "gateway/tools/web/visit.h"

void visit_free(Visit *visit)
{
    g_clear_pointer(&visit->url, url_free);
    g_clear_pointer(&visit->fetched, fetched_free);
    g_free(visit->address);
    json_decref(visit->redirects);
    g_clear_error(&visit->stopped);
    g_clear_error(&visit->withheld);
    g_free(visit);
}

/* NULL for a failure. When the host cannot be asked about the path, the site is still asked for its status, because
 * that is how one learns whether the whole server is down. */
static Visit *request(const Reach *reach, const char *text, const Errand *errand, GError **error)
{
    g_autoptr(Visit) visit = g_new0(Visit, 1);
    if (!(visit->url = url_parse(text, error)))
        return NULL;
    if (!errand->status_only && !reach_check_path(reach, visit->url, &visit->withheld) &&
        error_is(visit->withheld, JISR_ERROR_HIDDEN)) {
        g_propagate_error(error, g_steal_pointer(&visit->withheld));
        return NULL;
    }
    gint64 start = g_get_monotonic_time();
    g_autoptr(Connection) connection = reach_connect(reach, visit->url, error);
    if (!connection)
        return NULL;
    Fetch fetch = {
        .url = visit->url->text,
        .method = errand->method,
        .headers = errand->headers,
        .body = errand->body,
        .limit = errand->status_only || visit->withheld ? 0 : VISIT_BODY_BYTES,
        .connection = &connection->fd,
        .any_certificate = connection->inside,
        .for_assistant = true,
    };
    visit->fetched = fetch_url(&fetch, &reach->deadline, error);
    visit->unverified = connection->inside && visit->url->secure;
    visit->address = g_steal_pointer(&connection->address);
    visit->ms = (g_get_monotonic_time() - start) / G_TIME_SPAN_MILLISECOND;
    return visit->fetched ? g_steal_pointer(&visit) : NULL;
}

/* Every hop is made from the side of the first, so that no site outside can send us to the target's loopback. */
Visit *visit_url(const Reach *reach, const char *url, const Errand *errand, GError **error)
{
    Visit *visit = request(reach, url, errand, error);
    if (!visit)
        return NULL;
    Reach onward = *reach;
    onward.from = reach_side(reach, visit->url);
    json_t *redirects = json_array();
    while (errand->follow && visit->fetched->location && !visit->stopped) {
        Visit *next = json_array_size(redirects) < VISIT_REDIRECTS
                          ? request(&onward, visit->fetched->location, errand, &visit->stopped)
                          : fail_null(&visit->stopped, JISR_ERROR_TOO_LARGE,
                                      "There were more than %d redirects, which is probably a loop.", VISIT_REDIRECTS);
        if (!next)
            break;
        json_t *hop = json_pack("{s:i}", "status", (int)visit->fetched->status);
        field_set_text(hop, "url", visit->url->text);
        json_array_append_new(redirects, hop);
        next->ms += visit->ms;
        visit_free(visit);
        visit = next;
    }
    visit->from = onward.from;
    visit->redirects = redirects;
    return visit;
}
