#include "gateway/tools/chain/checks.h"

#include "base/text.h"
#include "chain/ledger.h"
#include "chain/proof.h"
#include "gateway/tools/chain/check.h"
#include "gateway/tools/change/settle.h"

/* After the first, a check is started only with this much of the call's time left; else it waits for the next call. */
#define START_SECONDS 25
#define PENDING_WAIT_SECONDS 5
#define PENDING_FIRST_PAUSE_SECONDS 0.05
#define FAILURES_BYTES 20000
#define CHECK_BYTES_SHOWN 200

bool checks_are_runnable(const json_t *checks, const json_t *scope, bool sandbox, GError **error)
{
    FOR_JSON(check, checks)
        if (!check_is_runnable(check, scope, sandbox))
            return fail(
                error, JISR_ERROR_UNSUPPORTED,
                "Check %zu cannot be run here, so the chain could never pass TEST. The sandbox does not work on "
                "this host. Finish PLAN again with a `url` or `sql` check in its place, or with "
                "\"shell:unconfined\" in the scope.",
                check_index + 1);
    return true;
}

static const json_t *first_in_state(const json_t *items, const char *state)
{
    FOR_JSON(item, items)
        if (field_is(item, "state", state))
            return item;
    return NULL;
}

static bool refuse_pending(const Chain *chain, const json_t *change, GError **error)
{
    const char *job_id = field_text(change, "job_id");
    if (!job_id)
        return fail(error, JISR_ERROR_CONFLICT,
                    "Change %s is still under way. Make the same chain_advance call again in a moment.",
                    field_text(change, "change_id"));
    return fail(error, JISR_ERROR_CONFLICT,
                "Job %s is still running, and a chain is not delivered while it can write. If it will end by itself, "
                "call job_read {\"job_id\":\"%s\",\"wait_s\":45}; if it is a server or a watcher, call job_stop "
                "{\"chain_id\":\"%s\",\"job_id\":\"%s\"}. Then finish DELIVER again. No job outlives its chain, so "
                "start what must keep running with service_write or docker_write.",
                job_id, job_id, chain->id, job_id);
}

/* Only the host knows when a job has ended, so it is asked a few times, ever more slowly. */
static bool await_changes(Call *call, const Chain *chain, GError **error)
{
    Deadline patience = deadline_within(&call->deadline, PENDING_WAIT_SECONDS);
    for (unsigned pauses = 1;; pauses *= 2) {
        if (!changes_settle(call->gateway, call->host, &call->deadline, error))
            return false;
        json_auto_t *changes = ledger_of_chain(call->gateway->db, chain->id, error);
        const json_t *pending = first_in_state(changes, "pending");
        if (!pending)
            return changes != NULL;
        if (!deadline_check(&patience, NULL))
            return refuse_pending(chain, pending, error);
        Deadline pause = deadline_within(&patience, pauses * PENDING_FIRST_PAUSE_SECONDS);
        deadline_poll(&pause, -1, 0, NULL);
    }
}

/* The proof to go on with: the stored one if it still speaks for the host, else a new one. */
static json_t *choose_proof(Call *call, const Chain *chain, gint64 called_at, GError **error)
{
    Chains *chains = call->gateway->chains;
    json_auto_t *proof = proof_load(chains, chain, error);
    if (!proof)
        return NULL;
    bool has_job = first_in_state(json_object_get(proof, "results"), "running") != NULL;
    bool from_double = field_int(proof, "at", 0) > called_at;
    if (has_job || from_double)
        return g_steal_pointer(&proof);

    bool delivers = chain->stage == STAGE_DELIVER;
    if (delivers ? !await_changes(call, chain, error)
                 : !changes_settle(call->gateway, call->host, &call->deadline, error))
        return NULL;
    bool usable = field_is(proof, "state", "running") || (delivers && field_is(proof, "state", "passed"));
    return usable && proof_is_current(chains, chain, proof) ? g_steal_pointer(&proof)
                                                            : proof_begin(chains, chain, error);
}

/* In order, since one check may prepare for the next. Progress is stored after each, so a crash loses no job. */
static bool run_checks(Call *call, const Chain *chain, json_t *proof, GError **error)
{
    bool first = true;
    FOR_JSON(result, json_object_get(proof, "results")) {
        if (!field_is(result, "state", "waiting") && !field_is(result, "state", "running"))
            continue;
        if (!first && deadline_seconds_left(&call->deadline) < START_SECONDS)
            break;
        first = false;
        if (!check_run(call, chain, proof, result, error) || !proof_save(call->gateway->chains, chain, proof, error))
            return false;
        if (field_is(result, "state", "running"))
            break;
    }
    return true;
}

/* Later checks may use a server that an earlier one started. Left longer, it would hold DELIVER, and stopping it there
 * would count as a write, after which the checks run and start it again. */
static bool end_daemons(Call *call, const Chain *chain, json_t *proof, GError **error)
{
    FOR_JSON(result, json_object_get(proof, "results"))
        if (field_text(result, "daemon") && !(check_end_daemon(call, chain, proof, result, error) &&
                                              proof_save(call->gateway->chains, chain, proof, error)))
            return false;
    return true;
}

static bool refuse_unfinished(const json_t *results, GError **error)
{
    const json_t *running = first_in_state(results, "running");
    return fail(error, JISR_ERROR_TIMEOUT,
                "The checks need longer than one call, and have reached number %" G_GINT64_FORMAT " of %zu%s%s. Make "
                "the same chain_advance call again: it goes on from there.",
                field_int(running ?: first_in_state(results, "waiting"), "number", 0), json_array_size(results),
                running ? ", which is running as job " : "", field_text_or(running, "job_id", ""));
}

static bool refuse_failed(const Chain *chain, const json_t *results, GError **error)
{
    g_autoptr(GString) failures = g_string_new(NULL);
    FOR_JSON(result, results) {
        if (!field_is(result, "state", "failed"))
            continue;
        g_autofree char *check = text_shorten(check_text(result), CHECK_BYTES_SHOWN);
        g_string_append_printf(failures, "\nCheck %" G_GINT64_FORMAT " failed: %s\n%s\n%s\n",
                               field_int(result, "number", 0), check, field_text(result, "why"),
                               failures->len < FAILURES_BYTES ? field_text(result, "output") : "");
    }
    return fail(error, JISR_ERROR_CHECK_FAILED,
                "The chain stays at %s. Fix the cause (writes are open) and make the same chain_advance call again. If "
                "a check is itself wrong, call chain_return "
                "{\"chain_id\":\"%s\",\"action\":\"replan\",\"reason\":\"<why>\"}.\n%s",
                stage_name(chain->stage), chain->id, failures->str);
}

bool checks_prove(Call *call, const Chain *chain, GError **error)
{
    gint64 called_at = clock_now();
    g_autoptr(ProofClaim) claim = proof_claim(call->gateway->chains, chain, &call->deadline, error);
    json_auto_t *proof = claim ? choose_proof(call, chain, called_at, error) : NULL;
    if (!proof || !run_checks(call, chain, proof, error))
        return false;
    if (field_is(proof, "state", "running"))
        return refuse_unfinished(json_object_get(proof, "results"), error);
    if (!end_daemons(call, chain, proof, error))
        return false;
    if (!field_is(proof, "state", "passed"))
        return refuse_failed(chain, json_object_get(proof, "results"), error);
    return chain->stage != STAGE_DELIVER || await_changes(call, chain, error);
}
