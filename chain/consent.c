#include "chain/consent.h"

#include "base/random.h"
#include "base/text.h"
#include "chain/engine.h"
#include "chain/limits.h"

bool consent_is_needed(const Chains *chains, bool writes)
{
    return chains->mode == APPROVAL_ALL || (writes && chains->mode == APPROVAL_WRITES);
}

/* The request that speaks for this call, or JSON null. A denial stands until it lapses, so that a model that tries
 * again does not ask again. */
static json_t *find_request(Chains *chains, const Consent *consent, GError **error)
{
    return db_row(chains->db, error,
                  "SELECT id, state, reason, covers FROM approvals WHERE digest = ? AND +until > ? AND grant_id = ?"
                  " AND host IS ? AND +chain_id IS ? AND +state IN ('pending', 'approved', 'denied')"
                  " AND covers IS NULL ORDER BY seq DESC LIMIT 1",
                  consent->digest.hex, clock_now(), consent->grant, consent->host, consent->chain_id);
}

bool paths_within(const json_t *paths, const char *folder)
{
    FOR_TEXT(path, paths)
        if (!path_within(path, folder))
            return false;
    return json_array_size(paths) > 0;
}

static bool is_covered(Chains *chains, const Consent *consent)
{
    json_auto_t *covers = db_rows(chains->db, NULL,
                                  "SELECT covers FROM approvals WHERE until > ? AND +state = 'approved'"
                                  " AND covers IS NOT NULL AND grant_id = ? AND host IS ?",
                                  clock_now(), consent->grant, consent->host);
    FOR_JSON(row, covers)
        if (paths_within(json_object_get(consent->subject, "paths"), field_text(row, "covers")))
            return true;
    return false;
}

static bool refuse_pending(const Chains *chains, const char *id, GError **error)
{
    return fail(error, JISR_ERROR_NEEDS_APPROVAL,
                "The owner must approve this call, and nothing was done yet. Give them the link %s%s and then make "
                "exactly the same call again: it waits a while for their decision.",
                chains->approval_url, id);
}

static bool has_room(Chains *chains, const Consent *consent, GError **error)
{
    json_auto_t *pending =
        db_row(chains->db, error,
               "SELECT count(*) AS n FROM approvals WHERE state = 'pending' AND grant_id = ? AND +until > ?",
               consent->grant, clock_now());
    return pending &&
           (field_int(pending, "n", 0) < PENDING_CALLS_MAX ||
            fail(error, JISR_ERROR_REFUSED,
                 "%d calls already wait for the owner. Ask them to decide those, then call again.", PENDING_CALLS_MAX));
}

/* Commits the transaction, and fails either way. */
static bool ask(Chains *chains, DbTransaction *transaction, const Consent *consent, GError **error)
{
    g_autofree char *id = random_id("ask");
    g_autofree char *subject = json_encode(consent->subject);
    gint64 now = clock_now();
    if (!check_size("What the owner would have to read for this call", subject, REQUEST_BYTES_MAX, error) ||
        !has_room(chains, consent, error) ||
        !db_run(chains->db, error, "DELETE FROM approvals WHERE until < ?", now - REQUEST_KEPT_S * 1000LL) ||
        !db_run(
            chains->db, error,
            "INSERT INTO approvals (id, kind, state, grant_id, host, chain_id, digest, requested_at, until, subject)"
            " VALUES (?, ?, 'pending', ?, ?, ?, ?, ?, ?, ?)",
            id, consent->writes ? "write" : "read", consent->grant, consent->host, consent->chain_id,
            consent->digest.hex, now, now + REQUEST_LIFE_S * 1000LL, subject) ||
        !db_commit(transaction, error))
        return false;
    chains_announce(chains, &(ChainEvent){ CHAIN_EVENT_APPROVAL_REQUESTED, consent->chain_id, consent->host, id });
    return refuse_pending(chains, id, error);
}

bool consent_take(Chains *chains, const Consent *consent, bool *ret_asked_before, GError **error)
{
    g_autoptr(DbTransaction) transaction = db_begin(chains->db, DB_SYNCED, error);
    json_auto_t *request = transaction ? find_request(chains, consent, error) : NULL;
    *ret_asked_before = field_is(request, "state", "pending");
    if (!request)
        return false;
    if (field_is(request, "state", "denied"))
        return fail(error, JISR_ERROR_DENIED,
                    "The owner denied this call. Their reason: %s\nDo not repeat it: change it, or ask the user.",
                    field_text_or(request, "reason", "none given."));
    if (field_is(request, "state", "approved"))
        return db_run(chains->db, error, "UPDATE approvals SET state = 'used' WHERE id = ?",
                      field_text(request, "id")) &&
               db_commit(transaction, error);
    if (!consent->writes && is_covered(chains, consent))
        return true;
    return *ret_asked_before ? refuse_pending(chains, field_text(request, "id"), error)
                             : ask(chains, transaction, consent, error);
}

bool consent_await(Chains *chains, const Consent *consent, const Deadline *deadline)
{
    for (;;) {
        guint64 news = chains_news(chains);
        json_auto_t *request = find_request(chains, consent, NULL);
        if (!field_is(request, "state", "pending"))
            return true;
        if (!chains_wait(chains, news, deadline))
            return false;
    }
}

json_t *chains_pause_state(Chains *chains, GError **error)
{
    json_auto_t *row =
        db_row(chains->db, error, "SELECT CAST(value AS INTEGER) AS since FROM facts WHERE key = 'paused'");
    if (!row)
        return NULL;
    json_t *state = json_pack("{s:b}", "paused", !json_is_null(row));
    field_copy_time(state, row, "since");
    return state;
}

bool chains_set_paused(Chains *chains, bool paused, GError **error)
{
    /* The transaction keeps the events in the order of the changes. */
    g_autoptr(DbTransaction) transaction = db_begin(chains->db, DB_SYNCED, error);
    if (!transaction)
        return false;
    json_auto_t *changed =
        paused
            ? db_rows(chains->db, error, "INSERT OR IGNORE INTO facts VALUES ('paused', ?) RETURNING key", clock_now())
            : db_rows(chains->db, error, "DELETE FROM facts WHERE key = 'paused' RETURNING key");
    if (!changed || !db_commit(transaction, error))
        return false;
    if (json_array_size(changed) > 0)
        chains_announce(chains, &(ChainEvent){ paused ? CHAIN_EVENT_PAUSED : CHAIN_EVENT_RESUMED });
    return true;
}

bool consent_to_write(Chains *chains, GError **error)
{
    if (chains->mode == APPROVAL_READ_ONLY)
        return fail(error, JISR_ERROR_REFUSED,
                    "This gateway is read-only (JISR_APPROVAL=read-only), and only the owner can change that. Tell the "
                    "user what you would change.");
    json_auto_t *state = chains_pause_state(chains, error);
    return state && (!field_flag(state, "paused") ||
                     fail(error, JISR_ERROR_REFUSED,
                          "The owner has paused all writes. Reading still works. Ask them to run `jisr resume`, then "
                          "call again."));
}
