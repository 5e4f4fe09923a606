/* tls_check, and the probe of a site. */
#include "gateway/tools/web/probe.h"

#include "gateway/net/tls.h"
#include "gateway/tools/web/visit.h"

#define HANDSHAKE_SECONDS 20

static json_t *inspect(const Reach *reach, const Url *url, GError **error)
{
    g_autoptr(Connection) connection = reach_connect(reach, url, error);
    json_auto_t *found = connection ? tls_inspect(connection->fd, url->host, &reach->deadline, error) : NULL;
    if (!found)
        return NULL;
    json_t *result = json_pack("{s:s, s:i, s:s}", "name", url->host, "port", url->port, "address", connection->address);
    json_object_update(result, found);
    return result;
}

json_t *site_probe(const Call *call, const char *url, const Deadline *deadline)
{
    Reach reach = { .call = call, .deadline = *deadline };
    json_t *result = json_object();
    field_set_text(result, "url", url);

    g_autoptr(GError) failure = NULL;
    g_autoptr(Visit) visit = visit_url(&reach, url, &(Errand){ "GET", .follow = true, .status_only = true }, &failure);
    if (visit) {
        field_set_int(result, "status", visit->fetched->status);
        field_set_int(result, "ms", visit->ms);
    }
    /* A redirect to someone else's name is an answer. One that loops or leads to a dead end is a fault. */
    const GError *fault = visit ? visit->stopped : failure;
    if (fault && !(visit && (error_is(fault, JISR_ERROR_NO_CHAIN) || error_is(fault, JISR_ERROR_OUT_OF_SCOPE))))
        field_set_text(result, "error", fault->message);

    g_autoptr(Url) given = url_parse(url, NULL);
    const Url *secure = given && given->secure ? given : visit && visit->url->secure ? visit->url : NULL;
    json_auto_t *certificate = secure ? inspect(&reach, secure, NULL) : NULL;
    json_object_set(result, "certificate_days", json_object_get(certificate, "days_left"));
    field_set_text(result, "certificate_problem", field_text(certificate, "problem"));
    return result;
}

/* People give a URL or "name:port" as readily as a name. */
static Url *url_of_arguments(const Call *call, GError **error)
{
    g_autofree char *name = g_strstrip(g_strdup(arg_text(call, "name")));
    g_autofree char *text = strstr(name, "://") ? g_strdup(name) : g_strconcat("https://", name, NULL);
    g_autoptr(Url) url = url_parse(text, NULL);
    int port = url && (url->secure || url->port != 80) ? url->port : 443;
    return url_of_host(url ? url->host : name, (int)arg_int(call, "port", port), error);
}

static json_t *tls_check(Call *call, GError **error)
{
    Reach reach = reach_of(call);
    reach.deadline = deadline_within(&call->deadline, HANDSHAKE_SECONDS);
    reach.handshake = true;
    call->last_secrets_do = true; /* A certificate is shown to anyone. */
    g_autoptr(Url) url = url_of_arguments(call, error);
    return url ? inspect(&reach, url, error) : NULL;
}

const Tool tool_tls_check = {
    .name = "tls_check",
    .title = "Check a certificate",
    .summary = "A site's certificate: days left, names, issuer, whether it verifies.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST | TOOL_OPEN_WORLD,
    .params = PARAMS({ "name", PARAM_TEXT, REQUIRED, "The host's name, under the same rules as for http_read." },
                     { "port", PARAM_INT, OPTIONAL, "443 by default.", .least = 1, .most = 65535 }, REACH_FROM_PARAM,
                     REACH_CHAIN_PARAM),
    .run = tls_check,
};
