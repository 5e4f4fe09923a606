/* The owner's controls over who gets in: the password, tokens, and the grants and clients of OAuth. */
#include "base/clock.h"
#include "gateway/console/password.h"
#include "gateway/oauth/clients.h"
#include "gateway/oauth/grants.h"
#include "gateway/oauth/redirect.h"
#include "gateway/owner/owner.h"

static bool check_name(const char *name, GError **error)
{
    return (strlen(name) <= CLIENT_NAME_MOST_BYTES && g_regex_match_simple("^[^\\p{C}]+\\z", name, 0, 0)) ||
           fail(error, JISR_ERROR_INVALID, "A name is one line of visible text, of at most %d bytes.",
                CLIENT_NAME_MOST_BYTES);
}

/* {key: rows}, with the columns that SQLite holds as numbers spelled for people. Takes `rows`. */
static json_t *listing(const char *key, json_t *rows)
{
    static const char *const times[] = { "created_at", "used_at" };
    static const char *const flags[] = { "read_only", "has_secret" };
    FOR_JSON(row, rows) {
        for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
            gint64 time = field_int(row, times[i], 0);
            g_autofree char *text = time ? clock_format(time) : NULL;
            field_set_text(row, times[i], text);
        }
        for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
            if (json_object_get(row, flags[i]))
                field_set_flag(row, flags[i], field_flag(row, flags[i]));
    }
    return rows ? json_pack("{s:o}", key, rows) : NULL;
}

/* Turns the absence of a row into an error. Takes `row`. */
static json_t *required(json_t *row, const char *noun, const char *name, GError **error)
{
    if (json_is_null(row))
        return fail_null(error, JISR_ERROR_NOT_FOUND, "There is no %s %s. `jisr %s list` shows those there are.", noun,
                         name, noun);
    return row;
}

static json_t *set_password(Gateway *gateway, json_t *args, GError **error)
{
    return password_set(gateway, field_text(args, "password"), error) ? json_pack("{s:s}", "password", "set") : NULL;
}

static json_t *create_token(Gateway *gateway, json_t *args, GError **error)
{
    Db *db = gateway->db;
    const char *name = field_text(args, "name");
    g_autoptr(DbTransaction) transaction = check_name(name, error) ? db_begin(db, DB_SYNCED, error) : NULL;
    json_auto_t *taken =
        transaction ? db_row(db, error, "SELECT 1 FROM grants WHERE client_id IS NULL AND name = ?", name) : NULL;
    if (json_is_object(taken))
        return fail_null(error, JISR_ERROR_CONFLICT,
                         "There is already a token %s. Choose another name, or end it with `jisr token revoke`.", name);
    json_auto_t *grant = taken ? grant_create(db, NULL, name, field_flag(args, "read_only"), error) : NULL;
    g_autofree char *token = grant ? grant_issue(db, field_text(grant, "grant_id"), TOKEN_ACCESS, 0, error) : NULL;
    return token && db_commit(transaction, error) ? json_pack("{s:s}", "token", token) : NULL;
}

static json_t *list_tokens(Gateway *gateway, G_GNUC_UNUSED json_t *args, GError **error)
{
    return listing("tokens", db_rows(gateway->db, error,
                                     "SELECT name, grant_id, read_only, created_at, used_at FROM grants"
                                     " WHERE client_id IS NULL ORDER BY name"));
}

static json_t *revoke_token(Gateway *gateway, json_t *args, GError **error)
{
    const char *name = field_text(args, "name");
    return required(db_row(gateway->db, error,
                           "DELETE FROM grants WHERE client_id IS NULL AND name = ? RETURNING name AS revoked", name),
                    "token", name, error);
}

static json_t *list_grants(Gateway *gateway, G_GNUC_UNUSED json_t *args, GError **error)
{
    return listing("grants", db_rows(gateway->db, error,
                                     "SELECT grant_id, name, read_only, created_at, used_at, client_id FROM grants"
                                     " WHERE client_id IS NOT NULL ORDER BY created_at"));
}

static json_t *revoke_grant(Gateway *gateway, json_t *args, GError **error)
{
    const char *id = field_text(args, "id");
    return required(db_row(gateway->db, error, "DELETE FROM grants WHERE grant_id = ? RETURNING name AS revoked", id),
                    "grant", id, error);
}

static json_t *add_client(Gateway *gateway, json_t *args, GError **error)
{
    json_t *uris = json_object_get(args, "redirect_uris");
    if (json_array_size(uris) == 0 || json_array_size(uris) > CLIENT_MOST_REDIRECTS)
        return fail_null(error, JISR_ERROR_INVALID, "A client has from 1 to %d redirect URIs.", CLIENT_MOST_REDIRECTS);
    FOR_TEXT(uri, uris)
        if (!redirect_is_usable(uri))
            return fail_null(error, JISR_ERROR_INVALID,
                             "%s cannot be a redirect URI. Use https, http on localhost or an application's own "
                             "scheme, with no fragment or user name.",
                             uri);
    Registration registration = { NULL, "owner", field_text(args, "name"), uris, field_flag(args, "with_secret") };
    json_auto_t *client = check_name(registration.name, error) ? client_save(gateway->db, &registration, error) : NULL;
    json_t *result = client ? json_object() : NULL;
    if (result)
        field_copy(result, client, "client_id", "client_secret", NULL);
    return result;
}

static json_t *list_clients(Gateway *gateway, G_GNUC_UNUSED json_t *args, GError **error)
{
    return listing("clients", db_rows(gateway->db, error,
                                      "SELECT client_id, name, kind, secret_hash IS NOT NULL AS has_secret, created_at,"
                                      " redirect_uris FROM clients WHERE approved OR kind = 'owner' ORDER BY rowid"));
}

static json_t *remove_client(Gateway *gateway, json_t *args, GError **error)
{
    const char *id = field_text(args, "id");
    return required(db_row(gateway->db, error, "DELETE FROM clients WHERE client_id = ? RETURNING name AS removed", id),
                    "client", id, error);
}

const OwnerAction access_actions[] = {
    { "password_set", "Set the owner's password, and sign every browser out.", true,
      PARAMS({ "password", PARAM_TEXT, REQUIRED, "The new password.", .secret = true }), set_password },
    { "token_create", "Make a bearer token for a client without OAuth.", true,
      PARAMS({ "name", PARAM_TEXT, REQUIRED, "What the token is for." },
             { "read_only", PARAM_FLAG, OPTIONAL, "Whether it is refused every change." }),
      create_token },
    { "token_list", "List the bearer tokens.", false, PARAMS(), list_tokens },
    { "token_revoke", "End a bearer token.", true, PARAMS({ "name", PARAM_TEXT, REQUIRED, "The token's name." }),
      revoke_token },
    { "grant_list", "List the clients that have signed in.", false, PARAMS(), list_grants },
    { "grant_revoke", "Sign a client out.", true, PARAMS({ "id", PARAM_TEXT, REQUIRED, "The grant's id." }),
      revoke_grant },
    { "client_add", "Register a client that cannot register itself.", true,
      PARAMS({ "name", PARAM_TEXT, REQUIRED, "What the consent page calls it." },
             { "redirect_uris", PARAM_TEXTS, REQUIRED, "Where it receives its code." },
             { "with_secret", PARAM_FLAG, OPTIONAL, "Whether it must also present a secret." }),
      add_client },
    { "client_list", "List the clients that were added or approved.", false, PARAMS(), list_clients },
    { "client_remove", "Forget a client, and sign it out.", true,
      PARAMS({ "id", PARAM_TEXT, REQUIRED, "The client's id." }), remove_client },
    { 0 },
};
