/* Takes a client's first steps at the public URL: the challenge, and the two documents that it leads to. */
#include "gateway/net/fetch.h"
#include "gateway/settings_value.h"
#include "gateway/setup/finding.h"

#define SUBJECT "public URL"
#define STEP_SECONDS 10
#define DOCUMENT_LIMIT 65536

static Fetched *get(const char *url, long expected, GError **error)
{
    Deadline deadline = deadline_in(STEP_SECONDS);
    Fetch fetch = { .url = url, .limit = DOCUMENT_LIMIT, .networks = (char *const[]){ "::/0", NULL } };
    g_autoptr(Fetched) reply = fetch_url(&fetch, &deadline, error);
    if (!reply)
        return NULL;
    if (reply->location)
        return fail_null(error, JISR_ERROR_FAILED, "%s redirects to %s, and clients drop their token on the way.", url,
                         reply->location);
    if (reply->status != expected)
        return fail_null(error, JISR_ERROR_FAILED, "%s answers %ld, where the gateway answers %ld.", url, reply->status,
                         expected);
    return g_steal_pointer(&reply);
}

static bool check_document(const char *url, const char *key, const char *expected, GError **error)
{
    g_autoptr(Fetched) reply = get(url, 200, error);
    json_auto_t *document = reply ? json_decode(reply->body->str, reply->body->len, NULL) : NULL;
    return reply && (field_is(document, key, expected) ||
                     fail(error, JISR_ERROR_FAILED, "%s does not give %s as its %s.", url, expected, key));
}

static char *well_known(const char *document, const char *url)
{
    g_autofree char *origin = url_origin(url);
    return g_strconcat(origin, "/.well-known/", document, url + strlen(origin), NULL);
}

static bool check_discovery(const Settings *settings, GError **error)
{
    g_autofree char *resource = well_known("oauth-protected-resource", settings->public_mcp_url);
    g_autofree char *server = well_known("oauth-authorization-server", settings->oauth_issuer);
    g_autoptr(Fetched) challenge = get(settings->public_mcp_url, 401, error);
    if (challenge && !strstr(field_text_or(challenge->headers, "www-authenticate", ""), resource))
        return fail(error, JISR_ERROR_FAILED, "%s asks for a login that is not this gateway's.",
                    settings->public_mcp_url);
    return challenge && check_document(resource, "resource", settings->public_mcp_url, error) &&
           check_document(server, "issuer", settings->oauth_issuer, error);
}

void examine_public_url(const Settings *settings, bool serving, json_t *findings)
{
    g_autoptr(GUri) uri = g_uri_parse(settings->public_mcp_url, G_URI_FLAGS_ENCODED, NULL);
    if (!g_str_equal(g_uri_get_scheme(uri), "https") || g_uri_get_port(uri) > 0)
        finding_add(findings, SUBJECT, FINDING_WARNING,
                    "ChatGPT and claude.ai need HTTPS on port 443, which %s is not. For them, run `jisr serve --tunnel "
                    "cloudflared`, or set JISR_PUBLIC_MCP_URL to your proxy's URL.",
                    settings->public_mcp_url);

    g_autoptr(GError) error = NULL;
    if (!serving)
        finding_add(findings, SUBJECT, FINDING_WARNING, "Not tried. Start `jisr serve`, and run `jisr doctor` again.");
    else if (check_discovery(settings, &error))
        finding_add(findings, SUBJECT, FINDING_OK, "A client can start to sign in at %s.", settings->public_mcp_url);
    else
        finding_add(
            findings, SUBJECT, FINDING_FAILED,
            "%s Check JISR_PUBLIC_MCP_URL, and have the proxy pass every path to %s, with the Host header kept.",
            error->message, settings->listener_origin);
}
