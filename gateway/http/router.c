#include "gateway/http/router.h"

#include "base/digest.h"
#include "gateway/console/pages.h"
#include "gateway/console/session.h"
#include "gateway/http/traffic.h"
#include "gateway/net/fetch.h"
#include "gateway/oauth/grants.h"
#include "gateway/oauth/problem.h"

#define PREFLIGHT_SECONDS 7200

/* These yield false, which stops the request. */
static bool refuse(Request *request, unsigned status, const char *word, const char *message)
{
    bool browser = request->route ? request->route->audience == AUDIENCE_PAGE
                                  : strstr(request_header(request, "Accept") ?: "", "text/html") != NULL;
    if (browser)
        page_reply_problem(request, status, message);
    else
        reply_problem(request, status, word, message);
    return false;
}

static bool refuse_for(Request *request, const GError *error)
{
    if (request->route->audience == AUDIENCE_OAUTH)
        return refuse(request, oauth_status(error), oauth_word(error), error->message);
    return refuse(request, error_http_status(error), error_word(error), error->message);
}

static bool refuse_for_now(Request *request, const char *message)
{
    reply_header(request, "Retry-After", "1");
    return refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "temporarily_unavailable", message);
}

static bool check_host(Request *request)
{
    return site_has_host(request->site, request_header(request, "Host")) ||
           refuse(request, MHD_HTTP_FORBIDDEN, "refused",
                  "The Host header does not name this gateway. Set JISR_PUBLIC_MCP_URL to the URL that clients use.");
}

/* However an assistant's web tool came here, it must see neither the console nor the metrics. */
static bool check_agent(Request *request)
{
    return !strstr(request_header(request, "User-Agent") ?: "", FETCH_ASSISTANT_AGENT) ||
           refuse(request, MHD_HTTP_FORBIDDEN, "refused", "This is Jisr's own address, which no tool may reach.");
}

/* The part of `path` that the route's * stands for, or NULL if the route is another. */
static const char *match_path(const Route *route, const char *path)
{
    size_t fixed = strcspn(route->path, "*");
    return strncmp(route->path, path, fixed) == 0 && (route->path[fixed] || !path[fixed]) ? path + fixed : NULL;
}

static bool match_method(const Route *route, const char *method)
{
    return g_str_equal(route->method, g_str_equal(method, "HEAD") ? "GET" : method);
}

/* A route with another method is better than none: its guard speaks first, and that is how clients find OAuth. */
static bool find_route(Request *request)
{
    const char *path = site_route_path(request->site, request->path);
    for (const Route *route = routes; route->path; route++) {
        const char *tail = match_path(route, path);
        if (tail && (!request->route || match_method(route, request->method))) {
            request->route = route;
            request->tail = tail;
        }
    }
    return request->route || refuse(request, MHD_HTTP_NOT_FOUND, "not_found",
                                    "There is nothing at this address. MCP is at /mcp, and the console at /.");
}

static bool answer_preflight(Request *request)
{
    reply_header(request, "Access-Control-Allow-Methods", "GET, POST, DELETE");
    reply_header(request, "Access-Control-Allow-Headers", "%s",
                 request_header(request, "Access-Control-Request-Headers") ?: "Authorization");
    reply_header(request, "Access-Control-Max-Age", "%d", PREFLIGHT_SECONDS);
    reply_empty(request, MHD_HTTP_NO_CONTENT);
    return false;
}

static bool check_origin(Request *request)
{
    const Route *route = request->route;
    const char *origin = request_header(request, "Origin");
    if (!origin || site_has_origin(request->site, origin, request_header(request, "Host")))
        return true;
    bool open = route->audience == AUDIENCE_OAUTH;
    bool shared = route->audience == AUDIENCE_API && route->guard != GUARD_OWNER;
    if (!open && !(shared && site_allows_origin(request->site, origin)))
        return refuse(request, MHD_HTTP_FORBIDDEN, "refused",
                      shared ? "Pages of this origin may not call the gateway. Add it to JISR_ALLOWED_ORIGINS."
                             : "This request came from another site. Open the console at JISR_PUBLIC_MCP_URL's host.");
    reply_header(request, "Access-Control-Allow-Origin", "%s", open ? "*" : origin);
    reply_header(request, "Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After");
    reply_header(request, "Vary", "Origin");
    return !g_str_equal(request->method, "OPTIONS") || answer_preflight(request);
}

static bool check_bearer(Request *request)
{
    g_autoptr(GError) error = NULL;
    const char *token = request_credentials(request, "Bearer");
    request->grant = token ? grant_for_token(request->gateway->db, token, &error) : NULL;
    if (error)
        return refuse_for(request, error);
    if (!request->grant) {
        reply_header(request, "WWW-Authenticate", "%s",
                     token ? request->site->token_challenge : request->site->challenge);
        return refuse(request, MHD_HTTP_UNAUTHORIZED, "invalid_token",
                      token ? "The token is unknown, expired or revoked. Refresh it, or sign in again."
                            : "Sign in with OAuth, or send a token from `jisr token create` as a Bearer token.");
    }
    request->who = (Principal){
        .grant = field_text(request->grant, "grant_id"),
        .name = field_text(request->grant, "name"),
        .read_only = field_flag(request->grant, "read_only"),
    };
    return true;
}

static bool check_monitor(Request *request)
{
    const char *own = request->gateway->settings->metrics_token;
    const char *token = request_credentials(request, "Bearer");
    return (own && token && secret_equal(token, own)) || check_bearer(request);
}

static bool check_owner(Request *request)
{
    g_autoptr(GError) error = NULL;
    if (session_resume(request, &error))
        return true;
    if (error)
        return refuse_for(request, error);
    if (request->route->audience == AUDIENCE_PAGE && !g_str_equal(request->method, "POST"))
        return !reply_login_first(request);
    return refuse(request, MHD_HTTP_FORBIDDEN, "refused",
                  "You are not signed in, so nothing was done. Go back, reload the page, and sign in.");
}

static bool check_csrf(Request *request)
{
    return request->route->guard != GUARD_OWNER || g_str_equal(request->route->method, "GET") ||
           session_check_csrf(request) ||
           refuse(request, MHD_HTTP_FORBIDDEN, "refused",
                  "This form is not from your present session, so nothing was done. Go back, and reload the page.");
}

static bool check_guard(Request *request)
{
    static bool (*const guards[])(Request *) = {
        [GUARD_OWNER] = check_owner,
        [GUARD_BEARER] = check_bearer,
        [GUARD_MONITOR] = check_monitor,
    };
    if (request->route->guard == GUARD_PUBLIC)
        return true;
    if (!guards[request->route->guard](request))
        return false;
    if (traffic_seat(request))
        return true;
    g_autofree char *message = g_strdup_printf(
        "At most %u requests run at once. Nothing was done. Try again in a moment.", traffic_share(request->traffic));
    return refuse_for_now(request, message);
}

static bool check_method(Request *request)
{
    if (match_method(request->route, request->method))
        return true;
    g_autoptr(GString) allowed = g_string_new(NULL);
    for (const Route *route = routes; route->path; route++)
        if (g_str_equal(route->path, request->route->path))
            g_string_append_printf(allowed, "%s%s", allowed->len ? ", " : "", route->method);
    reply_header(request, "Allow", "%s", allowed->str);
    g_string_prepend(allowed, "This address takes only ");
    return refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "invalid_request", g_string_append_c(allowed, '.')->str);
}

void router_check_size(Request *request, guint64 size)
{
    if (request->status || size <= request->route->body_limit)
        return;
    g_autofree char *message =
        g_strdup_printf("The body is over this address's limit of %zu bytes. Nothing was done. Send less at once.",
                        request->route->body_limit);
    refuse(request, MHD_HTTP_CONTENT_TOO_LARGE, "too_large", message);
}

void router_admit(Request *request)
{
    if (check_agent(request) && check_host(request) && find_route(request) && check_origin(request) &&
        check_guard(request))
        check_method(request);
}

void router_run(Request *request)
{
    g_autoptr(GError) error = NULL;
    if (!traffic_enter(request))
        refuse_for_now(request, "The gateway is stopping. Nothing was done. Try again in a moment.");
    else if (check_csrf(request) && !request->route->run(request, &error))
        refuse_for(request, error);
}
