#include "gateway/oauth/clients.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/random.h"
#include "base/text.h"
#include "gateway/oauth/problem.h"
#include "gateway/oauth/redirect.h"

#define UNUSED "approved = 0 AND kind != 'owner'"

static const char *const kinds[] = {
    [CLIENT_DYNAMIC] = "dynamic", [CLIENT_DOCUMENT] = "document", [CLIENT_OWNER] = "owner"
};

bool client_is(const json_t *client, ClientKind kind)
{
    return field_is(client, "kind", kinds[kind]);
}

static bool prune(Db *db, GError **error)
{
    return db_run(db, error, "DELETE FROM clients WHERE " UNUSED " AND created_at < ?",
                  clock_now() - CLIENT_UNUSED_DAYS * (G_TIME_SPAN_DAY / 1000)) &&
           db_run(db, error,
                  "DELETE FROM clients WHERE rowid = (SELECT min(rowid) FROM clients WHERE " UNUSED
                  " GROUP BY registered_from ORDER BY count(*) DESC, 1 LIMIT 1)"
                  " AND (SELECT count(*) FROM clients WHERE " UNUSED ") >= ?",
                  CLIENTS_MOST_UNUSED);
}

/* Anyone may register, so it costs no disk flush; the owner's consent brings one. */
json_t *client_save(Db *db, const Registration *registration, GError **error)
{
    g_autofree char *id = g_strdup(registration->id) ?: random_id("client");
    g_autofree char *name = text_shorten(registration->name, CLIENT_NAME_MOST_BYTES);
    g_autofree char *secret = registration->with_secret ? random_secret("jisr_cs_") : NULL;
    Digest hash = digest_of_text(secret ?: "");
    g_autoptr(DbTransaction) transaction = db_begin(db, registration->source ? DB_UNSYNCED : DB_SYNCED, error);
    if (!transaction || !prune(db, error) ||
        !db_run(db, error,
                "INSERT INTO clients (client_id, kind, name, redirect_uris, secret_hash, created_at, fresh_until,"
                " registered_from) VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET name = excluded.name,"
                " redirect_uris = excluded.redirect_uris, fresh_until = excluded.fresh_until",
                id, kinds[registration->kind], name, registration->redirect_uris, secret ? hash.hex : NULL, clock_now(),
                registration->fresh_until, registration->source))
        return NULL;
    json_auto_t *client = client_find(db, id, error);
    if (!client || !db_commit(transaction, error))
        return NULL;
    field_set_text(client, "client_secret", secret);
    return g_steal_pointer(&client);
}

json_t *client_find(Db *db, const char *client_id, GError **error)
{
    return db_row(db, error, "SELECT * FROM clients WHERE client_id = ?", client_id);
}

json_t *client_authenticate(Db *db, const char *client_id, const char *secret, GError **error)
{
    json_auto_t *client = client_find(db, client_id, error);
    if (json_is_null(client))
        return oauth_fail_null(error, OAUTH_INVALID_CLIENT, "The client_id is missing or unknown. Register again.");
    Digest hash = digest_of_text(secret ?: "");
    if (field_text(client, "secret_hash") && !field_is(client, "secret_hash", hash.hex))
        return oauth_fail_null(error, OAUTH_INVALID_CLIENT, "The client_secret is missing or wrong.");
    return g_steal_pointer(&client);
}

/* The others are dropped and not refused, since some clients list one for each of their editions. */
json_t *client_safe_redirects(const json_t *metadata, GError **error)
{
    json_t *listed = json_object_get(metadata, "redirect_uris");
    if (json_array_size(listed) > CLIENT_MOST_REDIRECTS)
        return oauth_fail_null(error, OAUTH_INVALID_REDIRECT_URI, "A client may list at most %d redirect_uris.",
                               CLIENT_MOST_REDIRECTS);
    json_auto_t *safe = json_array();
    FOR_TEXT(uri, listed)
        if (redirect_is_safe(uri))
            json_array_append_new(safe, json_string(uri));
    if (json_array_size(safe) == 0)
        return oauth_fail_null(error, OAUTH_INVALID_REDIRECT_URI,
                               "redirect_uris needs an https URI, or an http one on localhost, with no fragment and "
                               "at most %d bytes. The owner can allow another scheme with `jisr client add`.",
                               REDIRECT_MOST_BYTES);
    return g_steal_pointer(&safe);
}
