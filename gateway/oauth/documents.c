#include "gateway/oauth/documents.h"

#include "base/text.h"
#include "gateway/net/fetch.h"
#include "gateway/oauth/clients.h"
#include "gateway/oauth/redirect.h"

#define FRESH_USUAL_SECONDS 3600
#define FRESH_MOST_SECONDS 86400

/* These need no fetch, which some vendors refuse to hosting networks. */
static const struct {
    const char *url;
    const char *name;
    const char *redirect_uris[3];
} known[] = {
    { "https://chatgpt.com/oauth/client.json", "ChatGPT", { "https://chatgpt.com/connector_platform_oauth_redirect" } },
    { "https://chatgpt.com/oauth/codex/client.json",
      "Codex",
      { "http://127.0.0.1/callback", "http://localhost/callback" } },
    { "https://claude.ai/oauth/mcp-oauth-client-metadata", "Claude", { "https://claude.ai/api/mcp/auth_callback" } },
    { "https://claude.ai/oauth/claude-code-client-metadata",
      "Claude Code",
      { "http://localhost/callback", "http://127.0.0.1/callback" } },
    { "https://vscode.dev/oauth/client-metadata.json",
      "Visual Studio Code",
      { "http://127.0.0.1:33418/", "https://vscode.dev/redirect" } },
};

bool document_is_url(const char *client_id)
{
    return redirect_is_safe(client_id) && g_regex_match_simple("^https://[^/?]+/[^?]", client_id, 0, 0) &&
           !g_regex_match_simple("/(\\.|%2e){1,2}([/?]|\\z)", client_id, G_REGEX_CASELESS, 0);
}

/* JSON null if no entry covers the request. */
static json_t *known_client(Db *db, const char *url, const char *redirect_uri, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        json_auto_t *uris = json_from_strv(known[i].redirect_uris);
        if (g_str_equal(known[i].url, url) && (!redirect_uri || redirect_is_among(redirect_uri, uris)))
            return client_save(db, &(Registration){ url, CLIENT_DOCUMENT, known[i].name, uris }, error);
    }
    return json_null();
}

static gint64 fresh_seconds(const Fetched *fetched)
{
    g_autofree char *control = g_ascii_strdown(field_text_or(fetched->headers, "cache-control", ""), -1);
    const char *age = strstr(control, "max-age=");
    if (strstr(control, "no-store") || strstr(control, "no-cache"))
        return 0;
    return age ? CLAMP(g_ascii_strtoll(strchr(age, '=') + 1, NULL, 10), 0, FRESH_MOST_SECONDS) : FRESH_USUAL_SECONDS;
}

static Fetched *download(const Settings *settings, const char *url, GError **error)
{
    if (!settings->oauth_cimd)
        return fail_null(error, JISR_ERROR_REFUSED, "JISR_OAUTH_CIMD is off.");
    Deadline deadline = deadline_in(DOCUMENT_SECONDS);
    Fetch fetch = {
        .url = url,
        .headers = WORDS("Accept: application/json"),
        .limit = DOCUMENT_MOST_BYTES,
        .networks = settings->oauth_cimd_networks,
    };
    g_autoptr(Fetched) fetched = fetch_url(&fetch, &deadline, error);
    if (fetched && fetched->status != 200)
        return fail_null(error, JISR_ERROR_UNREACHABLE, "Its server answered with status %ld.", fetched->status);
    if (fetched && fetched->truncated)
        return fail_null(error, JISR_ERROR_TOO_LARGE, "It is over %d bytes.", DOCUMENT_MOST_BYTES);
    return g_steal_pointer(&fetched);
}

/* A document may name one method that we lack, and list others beside it. */
static bool is_public_client(const json_t *document)
{
    return g_str_equal(field_text_or(document, "token_endpoint_auth_method", "none"), "none") ||
           json_has_text(json_object_get(document, "token_endpoint_auth_methods_supported"), "none");
}

/* Fields and values that are not needed are not looked at, since vendors add them without notice. */
static json_t *fetched_client(Gateway *gateway, const char *url, GError **error)
{
    g_autoptr(Fetched) fetched = download(gateway->settings, url, error);
    json_auto_t *document = fetched ? json_decode(fetched->body->str, fetched->body->len, error) : NULL;
    if (!document)
        return NULL;
    const char *name = field_text(document, "client_name");
    if (!name || !field_is(document, "client_id", url))
        return fail_null(error, JISR_ERROR_INVALID, "It needs a client_name, and its own URL as client_id.");
    if (!is_public_client(document))
        return fail_null(error, JISR_ERROR_INVALID, "It does not offer the authentication method none.");
    json_auto_t *uris = client_safe_redirects(document, error);
    Registration registration = {
        url, CLIENT_DOCUMENT, name, uris, .fresh_until = clock_now() + fresh_seconds(fetched) * 1000,
    };
    return uris ? client_save(gateway->db, &registration, error) : NULL;
}

json_t *document_client(Gateway *gateway, const char *url, const char *redirect_uri, GError **error)
{
    json_auto_t *copy = client_find(gateway->db, url, error);
    if (!copy || field_int(copy, "fresh_until", 0) > clock_now())
        return g_steal_pointer(&copy);
    json_t *client = known_client(gateway->db, url, redirect_uri, error);
    if (!json_is_null(client))
        return client;

    g_autoptr(GError) why = NULL;
    client = fetched_client(gateway, url, &why);
    if (client)
        return client;
    if (!json_is_object(copy))
        return fail_null(error, JISR_ERROR_INVALID,
                         "The client's description at %s cannot be used. %s With JISR_OAUTH_CIMD=off, clients register "
                         "themselves instead; or add this one with `jisr client add`.",
                         url, why->message);
    g_message("Using the last good copy of %s. %s", url, why->message);
    return g_steal_pointer(&copy);
}
