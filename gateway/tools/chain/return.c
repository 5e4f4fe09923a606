/* chain_return: the way back, with or without undoing. */
#include "chain/ledger.h"
#include "gateway/tools/chain/reply.h"
#include "gateway/tools/dispatch.h"

/* An abort or a new plan ends the chain's jobs in any case, and nothing is undone while they run. */
static bool stop_jobs(Call *call, const Chain *chain, const json_t *changes, GError **error)
{
    FOR_JSON(change, changes) {
        if (!field_is(change, "state", "pending") || !field_text(change, "job_id"))
            continue;
        json_auto_t *args = json_pack("{s:s,s:s}", "chain_id", chain->id, "job_id", field_text(change, "job_id"));
        json_auto_t *stopped = dispatch(call->gateway, call->who, "job_stop", args, &call->deadline, error);
        if (!stopped)
            return false;
    }
    return true;
}

static bool undo_all(Call *call, const Chain *chain, Move *move, json_t *extra, GError **error)
{
    if (!arg_flag(call, "undo"))
        return true;
    json_auto_t *changes = ledger_of_chain(call->gateway->db, chain->id, error);
    if (json_array_size(changes) == 0)
        return changes != NULL;

    json_auto_t *args =
        json_pack("{s:s,s:s}", "chain_id", chain->id, "to", field_text(json_array_get(changes, 0), "change_id"));
    json_t *undo = move->kind == MOVE_REWORK || stop_jobs(call, chain, changes, error)
                       ? dispatch(call->gateway, call->who, "change_undo", args, &call->deadline, error)
                       : NULL;
    if (!undo)
        g_prefix_error(error,
                       "The undo failed, so the chain stays at %s. To leave its changes in place, call again "
                       "without `undo`. ",
                       stage_name(chain->stage));
    json_object_set_new(extra, "undo", undo);
    return undo != NULL;
}

static json_t *go_back(Call *call, GError **error)
{
    Move move = { .kind = MOVE_ABORT, .text = arg_text(call, "reason") };
    if (field_is(call->args, "action", "rework"))
        move.kind = MOVE_REWORK;
    else if (field_is(call->args, "action", "replan"))
        move.kind = MOVE_REPLAN;
    return chain_reply_to_move(call, &move, undo_all, error);
}

const Tool tool_chain_return = {
    .name = "chain_return",
    .title = "Go back or abort",
    .summary = "Go back to BUILD (rework), to PLAN for a new scope and approval (replan), or end the chain (abort). "
               "With undo, first takes back all its changes.",
    .effect = EFFECT_CHAIN,
    .any_chain = true,
    .params =
        PARAMS(PARAM_CHAIN_ID, { "action", PARAM_TEXT, REQUIRED, "Where to go.", CHOICES("rework", "replan", "abort") },
               { "reason", PARAM_TEXT, REQUIRED, "Why, for the owner to read." },
               { "undo", PARAM_FLAG, OPTIONAL, "Undo the chain's changes first. If that fails, nothing moves." }),
    .run = go_back,
};
