#include "chain/proof.h"

#include "chain/engine.h"
#include "chain/ledger.h"

struct ProofClaim {
    Chains *chains;
    char *chain_id;
};

ProofClaim *proof_claim(Chains *chains, const Chain *chain, const Deadline *deadline, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&chains->lock);
    while (g_hash_table_contains(chains->proving, chain->id))
        if (!deadline_wait(deadline, &chains->changed, &chains->lock))
            return fail_null(error, JISR_ERROR_TIMEOUT,
                             "Another call is still running the checks. Make the same chain_advance call again.");
    ProofClaim claim = { chains, g_strdup(chain->id) };
    g_hash_table_add(chains->proving, claim.chain_id);
    return g_memdup2(&claim, sizeof claim);
}

void proof_claim_free(ProofClaim *claim)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&claim->chains->lock);
    g_hash_table_remove(claim->chains->proving, claim->chain_id);
    g_cond_broadcast(&claim->chains->changed);
    g_free(claim->chain_id);
    g_free(claim);
}

json_t *proof_load(Chains *chains, const Chain *chain, GError **error)
{
    g_autoptr(Chain) now = chain_reload(chains, chain, error);
    if (!now || !chain_check_unmoved(now, chain, error))
        return NULL;
    return json_incref(json_object_get(now->row, "proof") ?: json_null());
}

/* "seen" maps a change's id to the state in which the checks met it. */
json_t *proof_begin(Chains *chains, const Chain *chain, GError **error)
{
    json_auto_t *changes = ledger_of_chain(chains->db, chain->id, error);
    if (!changes)
        return NULL;
    json_t *seen = json_object();
    FOR_JSON(change, changes)
        if (!field_is(change, "state", "pending"))
            field_set_text(seen, field_text(change, "change_id"), field_text(change, "state"));

    json_t *results = json_array();
    FOR_JSON(check, chain->checks) {
        json_t *result = json_pack("{s:i,s:s}", "number", (int)json_array_size(results) + 1, "state", "waiting");
        json_object_update(result, check);
        json_array_append_new(results, result);
    }
    return json_pack("{s:s,s:o,s:o}", "state", "running", "seen", seen, "results", results);
}

void proof_see(json_t *proof, const char *change_id)
{
    if (change_id)
        field_set_text(json_object_get(proof, "seen"), change_id, "applied");
}

static const char *state_of(const json_t *results)
{
    bool passed = json_array_size(results) > 0;
    FOR_JSON(result, results) {
        if (field_is(result, "state", "waiting") || field_is(result, "state", "running"))
            return "running";
        passed = passed && field_is(result, "state", "passed");
    }
    return passed ? "passed" : "failed";
}

bool proof_save(Chains *chains, const Chain *chain, json_t *proof, GError **error)
{
    field_set_text(proof, "state", state_of(json_object_get(proof, "results")));
    field_set_int(proof, "at", clock_now());
    return db_run(chains->db, error, "UPDATE chains SET proof = ? WHERE id = ? AND revision = ?", proof, chain->id,
                  chain->revision);
}

bool proof_is_current(Chains *chains, const Chain *chain, const json_t *proof)
{
    json_auto_t *changes = ledger_of_chain(chains->db, chain->id, NULL);
    FOR_JSON(change, changes)
        if (!field_is(json_object_get(proof, "seen"), field_text(change, "change_id"), field_text(change, "state")))
            return false;
    return changes != NULL;
}

json_t *proof_results(const Chain *chain)
{
    return json_object_get(json_object_get(chain->row, "proof"), "results") ?: chain->checks;
}

bool proof_check(Chains *chains, const Chain *chain, GError **error)
{
    const json_t *proof = json_object_get(chain->row, "proof");
    if (!field_is(proof, "state", "passed"))
        return fail(error, JISR_ERROR_CHECK_FAILED,
                    "The checks have not passed. Make the same chain_advance call again to run them.");
    return chain->stage != STAGE_DELIVER || proof_is_current(chains, chain, proof) ||
           fail(error, JISR_ERROR_CONFLICT,
                "Something was written while the checks ran. Make the same chain_advance call again to run them anew.");
}
