/* Where clients obtain, refresh and give up their tokens. */
#include "base/digest.h"
#include "base/text.h"
#include "gateway/oauth/authorization.h"
#include "gateway/oauth/clients.h"
#include "gateway/oauth/endpoints.h"
#include "gateway/oauth/grants.h"
#include "gateway/oauth/problem.h"

/* The id and the secret, each form-encoded, around a colon. Empty if the header is malformed. */
static GStrv basic_credentials(const char *encoded)
{
    g_autoptr(GBytes) bytes = text_from_base64(encoded);
    g_autofree char *text = bytes ? g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)) : NULL;
    g_autofree char *plain = g_uri_unescape_string(text, NULL);
    return g_regex_split_simple(":(?=[^:]*\\z)", plain && g_str_is_ascii(plain) ? plain : "", 0, 0);
}

static json_t *calling_client(Request *request, GError **error)
{
    Db *db = request->gateway->db;
    json_t *form = request_form(request);
    const char *basic = request_credentials(request, "Basic");
    if (!basic)
        return client_authenticate(db, field_text(form, "client_id"), field_text(form, "client_secret"), error);
    g_auto(GStrv) pair = basic_credentials(basic);
    json_t *client = client_authenticate(db, pair[0], pair[0] ? pair[1] : NULL, error);
    if (!client)
        reply_header(request, "WWW-Authenticate", "Basic realm=\"Jisr\"");
    return client;
}

/* The client's own live token, with its grant; JSON null if there is none. */
static json_t *find_token(Db *db, const json_t *client, const char *token, GError **error)
{
    Digest hash = digest_of_text(token);
    return db_row(db, error,
                  "SELECT hash, kind, rotated_at, grant_id, read_only FROM tokens JOIN grants USING (grant_id)"
                  " WHERE hash = ? AND client_id = ? AND expires_at > ?",
                  hash.hex, field_text(client, "client_id"), clock_now());
}

/* Hosts refresh from several places at once, so a rotated token works on for a short while. After that, its use
 * means that two parties hold it, and there is no telling which is the thief. */
static json_t *rotate(Gateway *gateway, const json_t *client, const json_t *form, GError **error)
{
    Db *db = gateway->db;
    if (!field_text(form, "refresh_token"))
        return oauth_fail_null(error, OAUTH_INVALID_REQUEST, "Send refresh_token, once.");
    json_auto_t *token = find_token(db, client, field_text(form, "refresh_token"), error);
    if (!token)
        return NULL;
    if (!field_is(token, "kind", "refresh"))
        return oauth_fail_null(error, OAUTH_INVALID_GRANT,
                               "The refresh token is unknown, expired or revoked. Sign in again.");
    gint64 now = clock_now();
    gint64 rotated_at = field_int(token, "rotated_at", 0);
    if (rotated_at && now - rotated_at >= gateway->settings->refresh_grace * 1000) {
        g_autofree char *why = g_strdup_printf("a refresh token was used again %d s after its rotation, which is past "
                                               "JISR_REFRESH_GRACE",
                                               (int)((now - rotated_at) / 1000));
        return grant_revoke(db, field_text(token, "grant_id"), why, error)
                   ? oauth_fail_null(error, OAUTH_INVALID_GRANT, "The refresh token was already used. Sign in again.")
                   : NULL;
    }
    if (!db_run(db, error, "UPDATE tokens SET rotated_at = ? WHERE hash = ?", rotated_at ?: now,
                field_text(token, "hash")))
        return NULL;
    return g_steal_pointer(&token);
}

static json_t *earned_grant(Gateway *gateway, const json_t *client, const json_t *form, GError **error)
{
    if (field_is(form, "grant_type", "refresh_token"))
        return rotate(gateway, client, form, error);
    return authorization_redeem(gateway->db, client, form, error);
}

static json_t *issue_tokens(Gateway *gateway, const json_t *grant, GError **error)
{
    Db *db = gateway->db;
    const char *id = field_text(grant, "grant_id");
    gint64 seconds = gateway->settings->token_ttl;
    g_autofree char *access = grant_issue(db, id, TOKEN_ACCESS, seconds, error);
    g_autofree char *refresh = access ? grant_issue(db, id, TOKEN_REFRESH, REFRESH_TOKEN_DAYS * 86400, error) : NULL;
    if (!refresh || !grants_prune(db, error))
        return NULL;
    return json_pack("{s:s, s:s, s:I, s:s, s:s}", "access_token", access, "token_type", "Bearer", "expires_in",
                     (json_int_t)seconds, "refresh_token", refresh, "scope",
                     grant_scope(field_flag(grant, "read_only")));
}

static bool check_grant_type(const json_t *form, GError **error)
{
    if (!field_text(form, "grant_type"))
        return oauth_fail(error, OAUTH_INVALID_REQUEST, "Send grant_type, once, in a form-encoded body.");
    return field_is(form, "grant_type", "authorization_code") || field_is(form, "grant_type", "refresh_token") ||
           oauth_fail(error, OAUTH_UNSUPPORTED_GRANT_TYPE, "grant_type must be authorization_code or refresh_token.");
}

bool serve_token(Request *request, GError **error)
{
    Gateway *gateway = request->gateway;
    json_t *form = request_form(request);
    json_auto_t *client = check_grant_type(form, error) ? calling_client(request, error) : NULL;
    if (!client || !authorization_check_resource(request->site, form, error))
        return false;
    g_autoptr(DbTransaction) transaction = db_begin(gateway->db, DB_SYNCED, error);
    if (!transaction)
        return false;

    g_autoptr(GError) refusal = NULL;
    json_auto_t *grant = earned_grant(gateway, client, form, &refusal);
    /* A refusal may have revoked a grant, which must last. */
    if (!grant)
        return (refusal->domain != OAUTH_ERROR || db_commit(transaction, error)) && fail_with(error, &refusal);
    json_auto_t *tokens = issue_tokens(gateway, grant, error);
    return tokens && db_commit(transaction, error) && reply_json(request, MHD_HTTP_OK, tokens);
}

/* A refresh token takes its grant with it. A token that is not the client's gets the same answer as one that is. */
bool serve_revoke(Request *request, GError **error)
{
    Db *db = request->gateway->db;
    const char *text = field_text(request_form(request), "token");
    if (!text)
        return oauth_fail(error, OAUTH_INVALID_REQUEST, "Send token, once, in a form-encoded body.");
    json_auto_t *client = calling_client(request, error);
    json_auto_t *token = client ? find_token(db, client, text, error) : NULL;
    if (!token)
        return false;
    bool done = field_is(token, "kind", "refresh")
                    ? grant_revoke(db, field_text(token, "grant_id"), "the client signed out", error)
                    : db_run(db, error, "DELETE FROM tokens WHERE hash = ?", field_text(token, "hash"));
    return done && reply_empty(request, MHD_HTTP_OK);
}
