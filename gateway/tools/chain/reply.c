#include "gateway/tools/chain/reply.h"

#include "chain/consent.h"
#include "chain/gate.h"
#include "chain/proof.h"
#include "chain/view.h"
#include "gateway/tools/chain/report.h"

static bool add_brief(Call *call, const Chain *chain, json_t *reply, GError **error)
{
    g_autofree char *brief = bundle_brief(call->gateway->bundle, chain->stage, chain->task);
    field_set_text(reply, "brief", brief);
    if (chain->stage != STAGE_SECURITY && chain->stage != STAGE_REVIEW && chain->stage != STAGE_DELIVER)
        return true;
    g_autofree char *changes = report_changes(call, chain, error);
    if (changes)
        field_set_format(reply, "brief", "%s\n\n## What this chain changed, from the ledger\n\n%s", brief ?: "",
                         changes);
    return changes != NULL;
}

json_t *chain_reply(Call *call, const Chain *chain, GError **error)
{
    json_auto_t *reply = chain_summary(chain);
    if (chain->state == CHAIN_DELIVERED &&
        json_object_set_new(reply, "report", report_delivery(call->gateway, chain, error)) != 0)
        return NULL;
    if (!chain_is_live(chain))
        return g_steal_pointer(&reply);
    if (chain->stage == STAGE_TASKS || chain->stage == STAGE_BUILD)
        json_object_set(reply, "scope", chain->scope);
    if (chain->stage == STAGE_BUILD)
        json_object_set(reply, "checklist", chain->checklist);
    if (chain->stage == STAGE_TEST || chain->stage == STAGE_SECURITY)
        json_object_set(reply, "checks", proof_results(chain));
    if (chain->stage == STAGE_REVIEW)
        field_set_text(reply, "task", chain->task);
    g_autoptr(GError) stopped = NULL;
    if (!consent_to_write(call->gateway->chains, &stopped))
        field_set_text(reply, "warning", stopped->message);
    return add_brief(call, chain, reply, error) ? g_steal_pointer(&reply) : NULL;
}

/* The stage's name is left out, for its letter case, and stands in the move. */
static Digest digest_of_call(const Call *call, const Move *move)
{
    json_auto_t *args = json_copy(call->args);
    field_set_int(args, "stage", move->stage);
    return digest_of_json(args);
}

static bool get_ready(Call *call, const Chain *chain, Move *move, MovePreparation *prepare, json_t *extra,
                      GError **error)
{
    g_autoptr(Chain) touched = gate_live_chain(call->gateway->chains, chain->id, chain->grant, error);
    return touched && chain_may_move(call->gateway->chains, chain, move, error) &&
           prepare(call, chain, move, extra, error);
}

/* A call that failed only because its double got there first has still had its effect. */
static bool was_overtaken(Call *call, const Chain *chain, const Move *move)
{
    g_autoptr(Chain) now = chain_load(call->gateway->chains, chain->id, chain->grant, NULL);
    return now && chain_repeats(now, move);
}

json_t *chain_reply_to_move(Call *call, Move *move, MovePreparation *prepare, GError **error)
{
    call->chain = chain_load(call->gateway->chains, arg_text(call, "chain_id"), call->who->grant, error);
    const Chain *chain = call->chain;
    if (!chain)
        return NULL;
    move->call = digest_of_call(call, move);
    json_auto_t *extra = json_object();
    g_autoptr(GError) why = NULL;
    if (!chain_repeats(chain, move) && !get_ready(call, chain, move, prepare, extra, &why) &&
        !was_overtaken(call, chain, move)) {
        g_propagate_error(error, g_steal_pointer(&why));
        return NULL;
    }

    bool repeated = false;
    g_autoptr(Chain) moved = chain_move(call->gateway->chains, chain, move, &repeated, error);
    json_t *reply = moved ? chain_reply(call, moved, error) : NULL;
    json_object_update_missing(reply, extra);
    if (reply && repeated)
        field_set_flag(reply, "repeated", true);
    return reply;
}
