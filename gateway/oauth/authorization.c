#include "gateway/oauth/authorization.h"

#include "base/digest.h"
#include "base/random.h"
#include "base/text.h"
#include "gateway/audit.h"
#include "gateway/oauth/clients.h"
#include "gateway/oauth/documents.h"
#include "gateway/oauth/grants.h"
#include "gateway/oauth/problem.h"
#include "gateway/oauth/redirect.h"

#include <openssl/sha.h>

#define LIVE "SELECT a.*, c.name, c.kind FROM authorizations a JOIN clients c USING (client_id) WHERE expires_at > ?"

bool authorization_check_resource(const Site *site, const json_t *parameters, GError **error)
{
    json_t *given = json_object_get(parameters, "resource");
    json_auto_t *resources = json_is_string(given) ? json_pack("[O]", given) : json_incref(given);
    FOR_TEXT(resource, resources) {
        if (site_is_resource(site, resource))
            continue;
        g_autofree char *shown = g_uri_escape_string(resource, ":/", false);
        return oauth_fail(error, OAUTH_INVALID_TARGET,
                          "This gateway is %s, not %.300s. The owner can add that name to JISR_OAUTH_RESOURCES.",
                          site->settings->public_mcp_url, shown);
    }
    return true;
}

static json_t *asking_client(Gateway *gateway, const json_t *query, GError **error)
{
    const char *id = field_text_or(query, "client_id", "");
    json_t *client = document_is_url(id) ? document_client(gateway, id, field_text(query, "redirect_uri"), error)
                                         : client_find(gateway->db, id, error);
    if (json_is_null(client))
        return fail_null(error, JISR_ERROR_INVALID,
                         "This client is not registered here. Remove the connector from it, and add it again.");
    return client;
}

static const char *chosen_redirect(const json_t *client, const json_t *query, GError **error)
{
    json_t *registered = json_object_get(client, "redirect_uris");
    if (!json_object_get(query, "redirect_uri") && json_array_size(registered) == 1)
        return json_string_value(json_array_get(registered, 0));
    const char *uri = field_text_or(query, "redirect_uri", "");
    if (!redirect_is_among(uri, registered))
        return fail_null(error, JISR_ERROR_INVALID,
                         "The redirect_uri is not one that this client registered, so nothing was sent there. Remove "
                         "the connector from the client, and add it again.");
    return uri;
}

static bool check_request(const Site *site, const json_t *query, GError **error)
{
    if (!field_is(query, "response_type", "code"))
        return oauth_fail(error, OAUTH_UNSUPPORTED_RESPONSE_TYPE, "response_type must be code.");
    if (!field_is(query, "code_challenge_method", "S256") ||
        !g_regex_match_simple("^[A-Za-z0-9_-]{43}\\z", field_text_or(query, "code_challenge", ""), 0, 0))
        return oauth_fail(error, OAUTH_INVALID_REQUEST, "Send a PKCE code_challenge, with code_challenge_method S256.");
    if (json_is_array(json_object_get(query, "state")) || json_is_array(json_object_get(query, "scope")))
        return oauth_fail(error, OAUTH_INVALID_REQUEST, "Send state and scope at most once.");
    return authorization_check_resource(site, query, error);
}

/* Unknown scopes are ignored. With none of ours, the owner has the whole choice. */
static bool asks_only_to_read(const json_t *query)
{
    g_auto(GStrv) scopes = g_strsplit(field_text_or(query, "scope", ""), " ", -1);
    return g_strv_contains((const char *const *)scopes, "read") &&
           !g_strv_contains((const char *const *)scopes, "write");
}

/* The URL that gives the client its code, or else `problem`. */
static char *answer_url(Gateway *gateway, const char *uri, const char *state, const char *code, const GError *problem)
{
    json_auto_t *parameters = json_object();
    field_set_text(parameters, "code", code);
    field_set_text(parameters, "error", code ? NULL : oauth_word(problem));
    field_set_text(parameters, "error_description", code ? NULL : problem->message);
    field_set_text(parameters, "state", state);
    field_set_text(parameters, "iss", gateway->settings->oauth_issuer);
    return redirect_with(uri, parameters);
}

json_t *authorization_begin(Gateway *gateway, const Site *site, const json_t *query, GError **error)
{
    json_auto_t *client = asking_client(gateway, query, error);
    const char *uri = client ? chosen_redirect(client, query, error) : NULL;
    if (!uri)
        return NULL;
    const char *state = field_text(query, "state");
    g_autoptr(GError) problem = NULL;
    if (!check_request(site, query, &problem)) {
        g_autofree char *location = answer_url(gateway, uri, state, NULL, problem);
        AuditEntry entry = { "oauth", "consent", "invalid", field_text(client, "name"), .detail = problem->message };
        return audit_record(gateway->db, DB_UNSYNCED, &entry, error) ? json_pack("{s:s}", "location", location) : NULL;
    }

    Db *db = gateway->db;
    gint64 now = clock_now();
    g_autofree char *id = random_id("signin");
    if (!db_run(db, error, "DELETE FROM authorizations WHERE expires_at <= ?", now) ||
        !db_run(db, error,
                "INSERT INTO authorizations (id, client_id, redirect_uri, state, challenge, read_only, expires_at)"
                " VALUES (?, ?, ?, ?, ?, ?, ?)",
                id, field_text(client, "client_id"), uri, state, field_text(query, "code_challenge"),
                asks_only_to_read(query), now + AUTHORIZATION_SECONDS * 1000))
        return NULL;
    return db_row(db, error, LIVE " AND id = ?", now, id);
}

static bool record_consent(Db *db, const json_t *row, const char *code, bool read_only, GError **error)
{
    const char *id = field_text(row, "id");
    g_autofree char *detail = g_strdup_printf("%s for %s at %s", code ? grant_scope(read_only) : "nothing",
                                              field_text(row, "client_id"), field_text(row, "redirect_uri"));
    AuditEntry entry = { "oauth", "consent", code ? "ok" : "denied", field_text(row, "name"), .detail = detail };
    if (!audit_record(db, DB_SYNCED, &entry, error))
        return false;
    if (!code)
        return db_run(db, error, "DELETE FROM authorizations WHERE id = ?", id);
    Digest hash = digest_of_text(code);
    return db_run(db, error, "UPDATE authorizations SET code_hash = ?, read_only = ?, expires_at = ? WHERE id = ?",
                  hash.hex, read_only, clock_now() + CODE_SECONDS * 1000, id) &&
           db_run(db, error, "UPDATE clients SET approved = 1 WHERE client_id = ?", field_text(row, "client_id"));
}

char *authorization_decide(Gateway *gateway, const char *id, Consent consent, GError **error)
{
    Db *db = gateway->db;
    g_autoptr(DbTransaction) transaction = db_begin(db, DB_SYNCED, error);
    json_auto_t *row =
        transaction ? db_row(db, error, LIVE " AND id = ? AND code_hash IS NULL", clock_now(), id) : NULL;
    if (json_is_null(row))
        return fail_null(error, JISR_ERROR_NOT_FOUND,
                         "This request was already answered, or has expired. Connect again from the client.");
    g_autofree char *code = consent == CONSENT_DENIED ? NULL : random_secret("");
    if (!row || !record_consent(db, row, code, consent != CONSENT_FULL || field_flag(row, "read_only"), error) ||
        !db_commit(transaction, error))
        return NULL;
    g_autoptr(GError) denial = g_error_new_literal(OAUTH_ERROR, OAUTH_ACCESS_DENIED, "The owner refused.");
    return answer_url(gateway, field_text(row, "redirect_uri"), field_text(row, "state"), code, denial);
}

static bool check_exchange(const json_t *row, const json_t *form, GError **error)
{
    const char *verifier = field_text(form, "code_verifier");
    unsigned char hash[SHA256_DIGEST_LENGTH];
    g_autofree char *challenge =
        text_to_base64url(SHA256((const unsigned char *)verifier, strlen(verifier), hash), sizeof hash);
    if (!field_is(row, "challenge", challenge))
        return oauth_fail(error, OAUTH_INVALID_GRANT, "The code_verifier does not match the code_challenge.");
    if (json_object_get(form, "redirect_uri") && !field_is(form, "redirect_uri", field_text(row, "redirect_uri")))
        return oauth_fail(error, OAUTH_INVALID_GRANT, "The redirect_uri is not that of the authorization request.");
    return true;
}

json_t *authorization_redeem(Db *db, const json_t *client, const json_t *form, GError **error)
{
    if (!field_text(form, "code") || !field_text(form, "code_verifier"))
        return oauth_fail_null(error, OAUTH_INVALID_REQUEST, "Send code and code_verifier, once each.");
    const char *client_id = field_text(client, "client_id");
    Digest hash = digest_of_text(field_text(form, "code"));
    json_auto_t *row = db_row(db, error, LIVE " AND code_hash = ? AND client_id = ?", clock_now(), hash.hex, client_id);
    if (json_is_null(row))
        return oauth_fail_null(error, OAUTH_INVALID_GRANT, "The code is unknown or has expired. Sign in again.");
    if (!row || !check_exchange(row, form, error))
        return NULL;
    if (field_text(row, "grant_id"))
        return grant_revoke(db, field_text(row, "grant_id"), "its code was used twice", error)
                   ? oauth_fail_null(error, OAUTH_INVALID_GRANT, "The code was already used. Sign in again.")
                   : NULL;

    json_auto_t *grant = grant_create(db, client_id, field_text(client, "name"), field_flag(row, "read_only"), error);
    if (!grant || !db_run(db, error, "UPDATE authorizations SET grant_id = ? WHERE id = ?",
                          field_text(grant, "grant_id"), field_text(row, "id")))
        return NULL;
    AuditEntry entry = { "oauth", "grant", "ok", field_text(grant, "name"), .detail = field_text(grant, "grant_id") };
    return audit_record(db, DB_SYNCED, &entry, error) ? g_steal_pointer(&grant) : NULL;
}
