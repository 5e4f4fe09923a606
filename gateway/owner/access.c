/* The owner's controls over who gets in: the password, tokens, and the grants and clients of OAuth. */
#include "chain/view.h"
#include "gateway/console/password.h"
#include "gateway/console/totp.h"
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
    static const char *const flags[] = { "read_only", "has_secret" };
    FOR_JSON(row, rows) {
        field_copy_time(row, row, "created_at");
        field_copy_time(row, row, "used_at");
        for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
            if (json_object_get(row, flags[i]))
                field_set_flag(row, flags[i], field_flag(row, flags[i]));
    }
    return rows ? json_pack("{s:o}", key, rows) : NULL;
}

/* Nobody could go on with them, yet their requests would wait for the owner and their jobs run on. */
static bool abort_chains(Gateway *gateway, const char *grant_id, GError **error)
{
    ChainQuery query = { .grant = grant_id, .live = true, .limit = G_MAXINT };
    json_auto_t *live = chains_list(gateway->chains, &query, error);
    FOR_JSON(chain, json_object_get(live, "chains")) {
        json_auto_t *args = json_pack("{s:s, s:s}", "id", field_text(chain, "chain_id"), "reason",
                                      "The owner revoked the access of the client that started this chain.");
        json_auto_t *aborted = owner_run(gateway, VIA_REVOCATION, "chain_abort", args, error);
        if (!aborted)
            return false;
    }
    return live != NULL;
}

static json_t *no_such(const char *noun, const char *name, GError **error)
{
    return fail_null(error, JISR_ERROR_NOT_FOUND, "There is no %s %s. `jisr %s list` shows those there are.", noun,
                     name, noun);
}

/* `deletion` takes `name`, and returns the grant that it deleted. */
static json_t *end_grant(Gateway *gateway, const char *noun, const char *name, const char *deletion, GError **error)
{
    json_auto_t *grant = db_row(gateway->db, error, deletion, name);
    if (json_is_null(grant))
        return no_such(noun, name, error);
    return grant && abort_chains(gateway, field_text(grant, "grant_id"), error) ? g_steal_pointer(&grant) : NULL;
}

static json_t *set_password(Gateway *gateway, json_t *args, GError **error)
{
    return password_set(gateway, field_text(args, "password"), error) ? json_pack("{s:s}", "password", "set") : NULL;
}

static json_t *begin_totp(Gateway *gateway, json_t *args, GError **error)
{
    return totp_begin(gateway, field_flag(args, "again"), error);
}

static json_t *confirm_totp(Gateway *gateway, json_t *args, GError **error)
{
    return totp_confirm(gateway, field_text(args, "code"), error) ? json_pack("{s:s}", "totp", "on") : NULL;
}

static json_t *end_totp(Gateway *gateway, G_GNUC_UNUSED json_t *args, GError **error)
{
    return totp_turn_off(gateway, error) ? json_pack("{s:s}", "totp", "off") : NULL;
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
    return end_grant(gateway, "token", field_text(args, "name"),
                     "DELETE FROM grants WHERE client_id IS NULL AND name = ? RETURNING name AS revoked, grant_id",
                     error);
}

static json_t *list_grants(Gateway *gateway, G_GNUC_UNUSED json_t *args, GError **error)
{
    return listing("grants", db_rows(gateway->db, error,
                                     "SELECT grant_id, name, read_only, created_at, used_at, client_id FROM grants"
                                     " WHERE client_id IS NOT NULL ORDER BY created_at"));
}

static json_t *revoke_grant(Gateway *gateway, json_t *args, GError **error)
{
    return end_grant(gateway, "grant", field_text(args, "id"),
                     "DELETE FROM grants WHERE grant_id = ? RETURNING name AS revoked, grant_id", error);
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
    Registration registration = { NULL, CLIENT_OWNER, field_text(args, "name"), uris, field_flag(args, "with_secret") };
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
    Db *db = gateway->db;
    const char *id = field_text(args, "id");
    json_auto_t *grants = db_rows(db, error, "SELECT grant_id FROM grants WHERE client_id = ?", id);
    json_auto_t *client =
        grants ? db_row(db, error, "DELETE FROM clients WHERE client_id = ? RETURNING name AS removed", id) : NULL;
    if (!json_is_object(client))
        return client ? no_such("client", id, error) : NULL;
    FOR_JSON(grant, grants)
        if (!abort_chains(gateway, field_text(grant, "grant_id"), error))
            return NULL;
    return g_steal_pointer(&client);
}

const OwnerAction access_actions[] = {
    { "password_set", "Set the owner's password, and sign every browser out.", true,
      PARAMS({ "password", PARAM_TEXT, REQUIRED, "The new password.", .secret = true }), set_password,
      .terminal_only = true },
    { "totp_begin", "Make a key for an authenticator app.", true,
      PARAMS({ "again", PARAM_FLAG, OPTIONAL, "Show the key that waits to be confirmed." }), begin_totp },
    { "totp_confirm", "Require that key's codes at each login.", true,
      PARAMS({ "code", PARAM_TEXT, REQUIRED, "The code that the app shows now.", .secret = true }), confirm_totp },
    { "totp_off", "Stop requiring codes.", true, PARAMS(), end_totp, .terminal_only = true },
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
