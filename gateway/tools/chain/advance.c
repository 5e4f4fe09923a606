/* chain_start and chain_advance: the way forward. */
#include "chain/scope.h"
#include "gateway/tools/chain/checks.h"
#include "gateway/tools/chain/fitness.h"
#include "gateway/tools/chain/reply.h"

static json_t *start(Call *call, GError **error)
{
    call->chain = chain_start(call->gateway->chains, call->who->grant, call->host->name, arg_text(call, "task"), error);
    return call->chain ? chain_reply(call, call->chain, error) : NULL;
}

const Tool tool_chain_start = {
    .name = "chain_start",
    .title = "Start a chain",
    .summary =
        "Start here to change anything on a server: every write needs a chain. Returns chain_id and the first brief.",
    .effect = EFFECT_CHAIN,
    .flags = TOOL_HOST,
    .params = PARAMS({ "task", PARAM_TEXT, REQUIRED, "What the user wants done, in their words." }),
    .run = start,
};

static json_t *pin_scope(Call *call, const json_t *entries, GError **error)
{
    json_auto_t *scope = scope_parse(entries, error);
    json_auto_t *args = json_pack("{s:o}", "paths", scope_paths(scope));
    if (json_array_size(json_object_get(args, "paths")) == 0)
        return g_steal_pointer(&scope);
    json_auto_t *resolved = call_read(call, "resolve", args, NULL, NULL, error);
    return resolved ? scope_pin(scope, json_object_get(resolved, "paths"), error) : NULL;
}

static bool prepare_finish(Call *call, const Chain *chain, Move *move, json_t *extra, GError **error)
{
    call->host = gateway_host(call->gateway, chain->host, error);
    if (!call->host)
        return false;
    if (chain->stage == STAGE_TEST || chain->stage == STAGE_DELIVER)
        return checks_prove(call, chain, error);
    if (chain->stage != STAGE_PLAN)
        return true;
    json_t *scope = pin_scope(call, move->scope, error);
    json_object_set_new(extra, "scope", scope);
    move->scope = scope;
    return scope && checks_fit_host(call, move->checks, scope, error);
}

static json_t *advance(Call *call, GError **error)
{
    Move move = {
        .kind = MOVE_FINISH,
        .text = arg_text(call, "output"),
        .scope = arg_list(call, "scope"),
        .checks = arg_list(call, "checks"),
        .tasks = arg_list(call, "tasks"),
    };
    if (!stage_from_name(arg_text(call, "stage"), &move.stage, error))
        return NULL;
    return chain_reply_to_move(call, &move, prepare_finish, error);
}

const Tool tool_chain_advance = {
    .name = "chain_advance",
    .title = "Finish a stage",
    .summary = "Finish the present stage with its output (20+ characters), and get the next brief. PLAN also takes "
               "scope and checks; TASKS takes tasks.",
    .effect = EFFECT_CHAIN,
    .flags = TOOL_SLOW,
    .any_chain = true,
    .params =
        PARAMS(PARAM_CHAIN_ID, { "stage", PARAM_TEXT, REQUIRED, "The stage being finished, in any letter case." },
               { "output", PARAM_TEXT, REQUIRED, "The result of that stage, in at least 20 characters." },
               { "scope", PARAM_TEXTS, OPTIONAL, "At PLAN: all that the chain may change." },
               { "checks", PARAM_OBJECTS, OPTIONAL, "At PLAN: what the gateway runs to prove that the task is done.",
                 .fields = PARAMS({ "command", PARAM_TEXT, OPTIONAL, "A command that must exit 0." },
                                  { "url", PARAM_TEXT, OPTIONAL, "A URL that must answer 2xx." },
                                  { "sql", PARAM_TEXT, OPTIONAL, "A query that must succeed." },
                                  { "expect", PARAM_TEXT, OPTIONAL, "Text that the output must hold." }) },
               { "tasks", PARAM_TEXTS, OPTIONAL, "At TASKS: the checklist." }),
    .run = advance,
};
