/* One sign-in, on a gateway that can reach nothing. A browser is sent only to the host that the owner is shown, and a
 * token is issued only for the code and its verifier. The input is the registration, the authorization query, the
 * token form and an Authorization header, in which $CLIENT and $CODE stand for the real ones; each run is rolled back.
 */
#include "gateway/oauth/authorization.h"
#include "gateway/oauth/endpoints.h"
#include "gateway/oauth/problem.h"
#include "gateway/oauth/redirect.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/island.h"

#include <curl/curl.h>
#include <netinet/in.h>

static Gateway *gateway;
static Site *site;
static const char *authorization_header;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Request, request_free)

/* These two take the place of the library's, since there is no connection. */
const char *MHD_lookup_connection_value(G_GNUC_UNUSED struct MHD_Connection *connection,
                                        G_GNUC_UNUSED enum MHD_ValueKind kind, const char *key)
{
    return g_str_equal(key, "Authorization") ? authorization_header : NULL;
}

const union MHD_ConnectionInfo *MHD_get_connection_info(G_GNUC_UNUSED struct MHD_Connection *connection,
                                                        G_GNUC_UNUSED enum MHD_ConnectionInfoType info_type, ...)
{
    static struct sockaddr_in peer = { .sin_family = AF_INET };
    static const union MHD_ConnectionInfo info = { .client_addr = (struct sockaddr *)&peer };
    return &info;
}

static Request *request_of(const char *body)
{
    Request *request = g_new(Request, 1);
    *request =
        (Request){ gateway, site, .body = g_string_new(body), .headers = g_ptr_array_new_with_free_func(g_free) };
    return request;
}

static bool serve(Handler *handler, Request *request)
{
    g_autoptr(GError) error = NULL;
    bool served = handler(request, &error);
    assert_explained(served, error);
    g_assert_cmpuint(served ? request->status : oauth_status(error), <, 500);
    for (const char *at = served ? "" : error->message; *at; at++)
        g_assert_true(g_ascii_isprint(*at) && *at != '"' && *at != '\\');
    return served;
}

/* libcurl's parser stands for the browser's. It rewrites addresses, so those are not compared. */
static void check_destination(const char *location, const json_t *client)
{
    CURLU *url = curl_url();
    char *host = NULL;
    bool expected = curl_url_set(url, CURLUPART_URL, location, 0) || curl_url_get(url, CURLUPART_HOST, &host, 0) ||
                    *host == '[' || g_hostname_is_ip_address(host);
    FOR_TEXT(uri, json_object_get(client, "redirect_uris")) {
        g_assert_true(redirect_is_safe(uri));
        g_autofree char *shown = redirect_host(uri);
        expected = expected || g_ascii_strcasecmp(shown, host) == 0;
    }
    g_assert_true(expected && !strpbrk(location, "\r\n \\#"));
    curl_free(host);
    curl_url_cleanup(url);
}

/* The code, if the request got as far as the owner, who agrees. */
static char *authorize(const json_t *client, const char *query, char **ret_challenge)
{
    g_autoptr(Request) request = request_of(query);
    g_autoptr(GError) error = NULL;
    json_auto_t *begun = authorization_begin(gateway, site, request_form(request), &error);
    assert_explained(begun, error);
    if (field_text(begun, "location"))
        check_destination(field_text(begun, "location"), client);
    if (!field_text(begun, "id"))
        return NULL;
    g_autofree char *location = authorization_decide(gateway, field_text(begun, "id"), CONSENT_FULL, NULL);
    check_destination(location, client);
    *ret_challenge = g_strdup(field_text(request_form(request), "code_challenge"));
    const char *code = g_strrstr(location, "code=") + strlen("code=");
    return g_strndup(code, strcspn(code, "&"));
}

static void check_verifier(const char *verifier, const char *challenge)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 hash[32];
    size_t size = sizeof hash;
    g_checksum_update(sum, (const guchar *)verifier, -1);
    g_checksum_get_digest(sum, hash, &size);
    g_autofree char *encoded = g_base64_encode(hash, size);
    *strchr(encoded, '=') = '\0';
    g_assert_cmpstr(g_strdelimit(g_strdelimit(encoded, "+", '-'), "/", '_'), ==, challenge);
}

void fuzz_one(Input input)
{
    if (!gateway) {
        gateway = island_open();
        site = site_new(gateway->settings, NULL);
    }
    g_autoptr(DbTransaction) undone = db_begin(gateway->db, DB_UNSYNCED, NULL);
    g_autoptr(Request) registration = request_of(take_text(&input));
    bool registered = serve(serve_register, registration);
    json_auto_t *client = db_row(gateway->db, NULL, "SELECT * FROM clients");
    g_assert_cmpint(json_is_object(client), ==, registered);

    const char *id = field_text_or(client, "client_id", "none");
    g_autofree char *query = replaced(take_text(&input), "$CLIENT", id), *challenge = NULL;
    /* A client that is named by a URL has redirects of its own, which are not the registration's. */
    g_autofree char *code = strstr(query, id) ? authorize(client, query, &challenge) : NULL;

    g_autofree char *named = replaced(take_text(&input), "$CLIENT", id),
                    *form = replaced(named, "$CODE", code ?: "none");
    g_autoptr(Request) first = request_of(form), second = request_of(form), revocation = request_of(form);
    authorization_header = input.size ? take_text(&input) : NULL;
    if (serve(serve_token, first)) {
        g_assert_true(code && field_is(request_form(first), "code", code));
        check_verifier(field_text(request_form(first), "code_verifier"), challenge);
    }
    g_assert_false(serve(serve_token, second));
    serve(serve_revoke, revocation);
}
