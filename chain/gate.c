#include "chain/gate.h"

#include "chain/engine.h"
#include "chain/scope.h"

/* A touch that would prolong the chain's life by less than this part of it is not worth a write. */
#define TOUCHES_PER_LIFE 10000

static bool touch(Chains *chains, const Chain *chain, GError **error)
{
    gint64 now = clock_now();
    if (now - field_int(chain->row, "touched_at", 0) <= chains->ttl_ms / TOUCHES_PER_LIFE)
        return true;
    g_autoptr(DbTransaction) transaction = db_begin(chains->db, DB_UNSYNCED, error);
    return transaction &&
           db_run(chains->db, error, "UPDATE chains SET touched_at = ? WHERE id = ? AND ending IS NULL", now,
                  chain->id) &&
           db_commit(transaction, error);
}

Chain *gate_live_chain(Chains *chains, const char *id, const char *grant, GError **error)
{
    g_autoptr(Chain) chain = chain_load(chains, id, grant ?: "", error);
    return chain && chain_check_live(chain, error) && touch(chains, chain, error) ? g_steal_pointer(&chain) : NULL;
}

/* Judges by the record as it is now, so that a revocation holds even for a call that has already begun. */
bool gate_open(Chains *chains, const Chain *chain, GError **error)
{
    g_autoptr(Chain) now = chain_reload(chains, chain, error);
    if (!now)
        return false;
    if (now->stage >= STAGE_BUILD && now->state == CHAIN_ACTIVE)
        return approval_binds(chains, now, chain, error);

    g_autofree char *next = chain_next(now);
    if (now->stage < STAGE_BUILD)
        return fail(error, JISR_ERROR_WRONG_STAGE, "Writes open at BUILD, and this chain is at %s. %s",
                    stage_name(now->stage), next);
    return fail(error, now->state == CHAIN_DENIED ? JISR_ERROR_DENIED : JISR_ERROR_NEEDS_APPROVAL, "%s", next);
}

bool gate_covers(const Chain *chain, const char *entry, GError **error)
{
    if (scope_covers(chain->scope, entry))
        return true;
    g_autofree char *scope = json_encode(chain->scope);
    return fail(error, JISR_ERROR_OUT_OF_SCOPE,
                "This needs the scope entry \"%s\", and the chain's scope is %s. Call chain_return "
                "{\"chain_id\":\"%s\",\"action\":\"replan\",\"reason\":\"<why it is needed>\"} and add the entry at "
                "PLAN, for the owner to approve.",
                entry, scope, chain->id);
}
