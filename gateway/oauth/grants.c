#include "gateway/oauth/grants.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/random.h"
#include "gateway/audit.h"

/* How exact a grant's last use is. */
#define USE_RESOLUTION_MS (60 * 1000)

static const struct {
    const char *word;
    const char *prefix;
} kinds[] = {
    [TOKEN_ACCESS] = { "access", "jisr_at_" },
    [TOKEN_REFRESH] = { "refresh", "jisr_rt_" },
};

const char *grant_scope(bool read_only)
{
    return read_only ? "read" : "read write";
}

json_t *grant_create(Db *db, const char *client_id, const char *name, bool read_only, GError **error)
{
    g_autofree char *id = random_id("grant");
    return db_row(db, error,
                  "INSERT INTO grants (grant_id, client_id, name, read_only, created_at) VALUES (?, ?, ?, ?, ?)"
                  " RETURNING grant_id, name, read_only",
                  id, client_id, name, read_only, clock_now());
}

char *grant_issue(Db *db, const char *grant_id, TokenKind kind, gint64 seconds, GError **error)
{
    g_autofree char *token = random_secret(kinds[kind].prefix);
    Digest hash = digest_of_text(token);
    if (!db_run(db, error, "INSERT INTO tokens (hash, grant_id, kind, expires_at) VALUES (?, ?, ?, nullif(?, 0))",
                hash.hex, grant_id, kinds[kind].word, seconds ? clock_now() + seconds * 1000 : 0))
        return NULL;
    return g_steal_pointer(&token);
}

/* Only for the owner to read, so a full disk does not refuse the call. */
static void note_use(Db *db, const json_t *grant, gint64 now)
{
    if (now - field_int(grant, "used_at", 0) < USE_RESOLUTION_MS)
        return;
    g_autoptr(DbTransaction) transaction = db_begin(db, DB_UNSYNCED, NULL);
    if (transaction &&
        db_run(db, NULL, "UPDATE grants SET used_at = ? WHERE grant_id = ?", now, field_text(grant, "grant_id")))
        db_commit(transaction, NULL);
}

json_t *grant_for_token(Db *db, const char *token, GError **error)
{
    Digest hash = digest_of_text(token);
    gint64 now = clock_now();
    json_auto_t *grant = db_row(db, error,
                                "SELECT grant_id, name, read_only, used_at FROM tokens JOIN grants USING (grant_id)"
                                " WHERE hash = ? AND kind = 'access' AND (expires_at IS NULL OR expires_at > ?)",
                                hash.hex, now);
    if (!json_is_object(grant))
        return NULL;
    note_use(db, grant, now);
    return g_steal_pointer(&grant);
}

bool grant_revoke(Db *db, const char *grant_id, const char *why, GError **error)
{
    json_auto_t *grant = db_row(db, error, "DELETE FROM grants WHERE grant_id = ? RETURNING name", grant_id);
    if (!json_is_object(grant))
        return grant != NULL;
    g_autofree char *detail = g_strdup_printf("%s: %s", grant_id, why);
    AuditEntry entry = { "oauth", "revoke", "ok", .client = field_text(grant, "name"), .detail = detail };
    return audit_record(db, DB_SYNCED, &entry, error);
}

bool grants_prune(Db *db, GError **error)
{
    return db_run(db, error, "DELETE FROM tokens WHERE expires_at <= ?", clock_now()) &&
           db_run(db, error,
                  "DELETE FROM grants WHERE NOT EXISTS (SELECT 1 FROM tokens WHERE grant_id = grants.grant_id)");
}
