/* Loading a chain, saying where it stands, and ending it. */
#include "base/text.h"
#include "chain/engine.h"

#define START_ONE "Call chain_start {\"task\":\"<what the user wants done>\"}"
#define EXPIRY_RETRY_MS 5000

static const char *const state_names[] = {
    [CHAIN_ACTIVE] = "active",   [CHAIN_AWAITING_APPROVAL] = "awaiting_approval",
    [CHAIN_DENIED] = "denied",   [CHAIN_DELIVERED] = "delivered",
    [CHAIN_ABORTED] = "aborted", [CHAIN_EXPIRED] = "expired",
};

const char *chain_state_name(ChainState state)
{
    return state_names[state];
}

void chain_free(Chain *chain)
{
    if (!chain)
        return;
    g_free(chain->id);
    g_free(chain->grant);
    g_free(chain->host);
    g_free(chain->task);
    g_free(chain->plan);
    g_free(chain->approval_url);
    json_decref(chain->scope);
    json_decref(chain->checks);
    json_decref(chain->checklist);
    json_decref(chain->row);
    g_free(chain);
}

ChainState chain_state_of(const Chains *chains, const json_t *row)
{
    for (ChainState ending = CHAIN_DELIVERED; ending <= CHAIN_EXPIRED; ending++)
        if (field_is(row, "ending", state_names[ending]))
            return ending;
    if (field_is(row, "approval", "denied") || field_is(row, "approval", "revoked"))
        return CHAIN_DENIED;
    if (field_int(row, "stage", 0) < STAGE_BUILD || field_is(row, "approval", "approved") || !chains_ask_owner(chains))
        return CHAIN_ACTIVE;
    return CHAIN_AWAITING_APPROVAL;
}

static Chain *chain_from_row(const Chains *chains, json_t *row)
{
    const char *approval_id = field_text(row, "approval_id");
    Chain chain = {
        .id = g_strdup(field_text(row, "id")),
        .grant = g_strdup(field_text(row, "grant_id")),
        .host = g_strdup(field_text(row, "host")),
        .task = g_strdup(field_text(row, "task")),
        .stage = (Stage)CLAMP(field_int(row, "stage", 0), STAGE_SPEC, STAGE_DONE),
        .scope = json_incref(json_object_get(row, "scope")),
        .state = chain_state_of(chains, row),
        .revision = field_int(row, "revision", 0),
        .plan = g_strdup(field_text(row, "plan")),
        .checks = json_incref(json_object_get(row, "checks")),
        .checklist = json_incref(json_object_get(row, "checklist")),
        .approval_url = approval_id ? g_strconcat(chains->approval_url, approval_id, NULL) : NULL,
        .row = json_incref(row),
    };
    return g_memdup2(&chain, sizeof chain);
}

/* Another grant's chain is answered exactly as one that does not exist. */
Chain *chain_read(Chains *chains, const char *id, const char *grant, GError **error)
{
    json_auto_t *row = db_row(chains->db, error,
                              "SELECT c.*, a.state AS approval, a.reason AS approval_reason FROM chains c"
                              " LEFT JOIN approvals a ON a.id = c.approval_id"
                              " WHERE c.id = ? AND c.grant_id = coalesce(?, c.grant_id)",
                              id, grant);
    if (!json_is_null(row))
        return row ? chain_from_row(chains, row) : NULL;
    g_autofree char *shown = text_shorten(id, 64);
    if (!grant)
        return fail_null(error, JISR_ERROR_NO_CHAIN, "There is no chain %s. `jisr chains` lists them.", shown);
    return fail_null(error, JISR_ERROR_NO_CHAIN,
                     "This connection has no chain %s. " START_ONE ", or chain_status {} to list its live chains.",
                     shown);
}

static bool is_overdue(const Chains *chains, const Chain *chain)
{
    return chain_is_live(chain) && field_int(chain->row, "touched_at", 0) + chains->ttl_ms <= clock_now();
}

/* Looks again inside the transaction, since a call may just have touched the chain. An expiry that a power cut loses
 * happens again, so it needs no flush. */
static bool expire(Chains *chains, const char *id, GError **error)
{
    g_autoptr(DbTransaction) transaction = db_begin(chains->db, DB_UNSYNCED, error);
    g_autoptr(Chain) chain = transaction ? chain_read(chains, id, NULL, error) : NULL;
    if (!chain || !is_overdue(chains, chain))
        return chain != NULL;
    if (!chain_add_step(chains, chain, "expire", "The chain was idle for longer than JISR_CHAIN_TTL.", error) ||
        !chain_close(chains, chain, CHAIN_EXPIRED, error) || !db_commit(transaction, error))
        return false;
    chain_announce_stop(chains, chain, "expired");
    return true;
}

Chain *chain_load(Chains *chains, const char *id, const char *grant, GError **error)
{
    if (!id || !*id)
        return fail_null(error, JISR_ERROR_NO_CHAIN,
                         "This needs the chain_id of a live chain. " START_ONE
                         ", or chain_status {} to list the chains that you can resume.");
    g_autoptr(Chain) chain = chain_read(chains, id, grant, error);
    if (!chain || !is_overdue(chains, chain))
        return g_steal_pointer(&chain);
    return expire(chains, id, error) ? chain_read(chains, id, grant, error) : NULL;
}

gint64 chains_expire(Chains *chains)
{
    gint64 now = clock_now();
    json_auto_t *overdue = db_rows(chains->db, NULL, "SELECT id FROM chains WHERE ending IS NULL AND touched_at <= ?",
                                   now - chains->ttl_ms);
    bool expired = overdue != NULL;
    FOR_JSON(row, overdue)
        expired = expired && expire(chains, field_text(row, "id"), NULL);
    json_auto_t *idlest = db_row(chains->db, NULL, "SELECT min(touched_at) AS at FROM chains WHERE ending IS NULL");
    return expired && idlest ? field_int(idlest, "at", now) + chains->ttl_ms : now + EXPIRY_RETRY_MS;
}

Chain *chain_reload(Chains *chains, const Chain *chain, GError **error)
{
    g_autoptr(Chain) now = chain_read(chains, chain->id, chain->grant, error);
    return now && chain_check_live(now, error) ? g_steal_pointer(&now) : NULL;
}

bool chain_check_live(const Chain *chain, GError **error)
{
    g_autofree char *next = chain_is_live(chain) ? NULL : chain_next(chain);
    return !next || fail(error, JISR_ERROR_NO_CHAIN, "%s", next);
}

bool chain_check_unmoved(const Chain *now, const Chain *before, GError **error)
{
    g_autofree char *next = now->revision == before->revision ? NULL : chain_next(now);
    return !next || fail(error, JISR_ERROR_CONFLICT, "Another call moved the chain while this one ran. %s", next);
}

static char *next_when_active(const Chain *chain)
{
    const char *stage = stage_name(chain->stage);
    const char *work = chain->stage == STAGE_BUILD
                           ? "Make the changes, passing chain_id to each write, and tick each item with chain_tasks. "
                           : "";
    return g_strdup_printf("%sTo finish %s, call chain_advance {\"chain_id\":\"%s\",\"stage\":\"%s\",%s}.", work, stage,
                           chain->id, stage, stage_arguments(chain->stage));
}

static char *next_when_denied(const Chain *chain)
{
    return g_strdup_printf("The owner %s. Their reason: %s\nTo offer another plan, call chain_return "
                           "{\"chain_id\":\"%s\",\"action\":\"replan\",\"reason\":\"<what will differ>\"}; to give up, "
                           "use the action abort.",
                           field_is(chain->row, "approval", "revoked") ? "revoked the approval" : "denied this plan",
                           field_text_or(chain->row, "approval_reason", "none given."), chain->id);
}

char *chain_next(const Chain *chain)
{
    switch (chain->state) {
    case CHAIN_ACTIVE:
        return next_when_active(chain);
    case CHAIN_AWAITING_APPROVAL:
        return g_strdup_printf("The owner has not approved this plan yet. Give them the link %s and call chain_status "
                               "{\"chain_id\":\"%s\",\"wait_s\":45} to wait for their decision.",
                               chain->approval_url, chain->id);
    case CHAIN_DENIED:
        return next_when_denied(chain);
    default:
        return g_strdup_printf("Chain %s has ended: it %s%s. " START_ONE " for any further change.", chain->id,
                               chain->state == CHAIN_EXPIRED ? "" : "was ", state_names[chain->state]);
    }
}

bool chain_add_step(Chains *chains, const Chain *chain, const char *action, const char *output, GError **error)
{
    return db_run(chains->db, error,
                  "INSERT INTO chain_steps (chain_id, at, stage, action, output) VALUES (?, ?, ?, ?, ?)", chain->id,
                  clock_now(), stage_name(chain->stage), action, output);
}

bool chain_close(Chains *chains, const Chain *chain, ChainState ending, GError **error)
{
    return db_run(chains->db, error, "UPDATE chains SET ending = ? WHERE id = ?", state_names[ending], chain->id) &&
           approvals_close(chains, chain, error);
}

void chain_announce_stop(Chains *chains, const Chain *chain, const char *reason)
{
    chains_announce(chains, &(ChainEvent){ CHAIN_EVENT_STOPPED, chain->id, chain->host, .reason = reason });
}
