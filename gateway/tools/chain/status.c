/* chain_status: all that a new chat needs to take up a chain. */
#include "base/text.h"
#include "chain/ledger.h"
#include "chain/notes.h"
#include "chain/view.h"
#include "gateway/tools/chain/reply.h"

#define CHAINS_LISTED 50
#define CALLS_SHOWN 15
#define CHANGES_SHOWN 30
#define OUTPUT_BYTES_SHOWN 1500
#define NOTES_BYTES_SHOWN 6000
#define WAIT_SECONDS_MAX 45

static json_t *list_live(Call *call, GError **error)
{
    ChainQuery query = { .grant = call->who->grant, .live = true, .limit = CHAINS_LISTED };
    json_t *list = chains_list(call->gateway->chains, &query, error);
    if (!list)
        return NULL;
    if (json_object_del(list, "before") == 0)
        field_set_format(list, "more", "These are the newest %d. Finish or abort some to see the rest.", CHAINS_LISTED);
    field_set_text(list, "next",
                   "To resume a chain, call chain_status {\"chain_id\":\"<its id>\"}. To begin one, call chain_start "
                   "{\"task\":\"<what the user wants done>\"}.");
    return list;
}

static json_t *recent_calls(Call *call, const Chain *chain, GError **error)
{
    json_t *calls = db_rows(call->gateway->db, error,
                            "SELECT at, name AS tool, outcome, path FROM (SELECT * FROM audit WHERE chain_id = ?"
                            " AND kind = 'call' AND outcome != 'started' AND name != 'chain_status'"
                            " ORDER BY seq DESC LIMIT ?) ORDER BY seq",
                            chain->id, CALLS_SHOWN);
    FOR_JSON(entry, calls)
        field_copy_time(entry, entry, "at");
    return calls;
}

static json_t *recent_changes(Call *call, const Chain *chain, GError **error)
{
    json_auto_t *changes = ledger_of_chain(call->gateway->db, chain->id, error);
    json_t *recent = changes ? json_array() : NULL;
    size_t count = json_array_size(changes);
    for (size_t i = count - MIN(count, CHANGES_SHOWN); i < count; i++) {
        json_t *change = json_object();
        field_copy(change, json_array_get(changes, i), "change_id", "state", "summary", "job_id", NULL);
        json_array_append_new(recent, change);
    }
    return recent;
}

/* The latest output of each stage, and the latest reason for each way of going back. `whole` is not shortened. */
static json_t *latest_outputs(Call *call, const Chain *chain, const char *whole, json_t *status, GError **error)
{
    json_auto_t *steps = chain_steps(call->gateway->chains, chain, error);
    json_t *outputs = steps ? json_object() : NULL;
    FOR_JSON(step, steps) {
        const char *name = field_text(step, field_is(step, "action", "finish") ? "stage" : "action");
        const char *output = field_text(step, "output");
        if (whole && !g_str_equal(name, whole))
            continue;
        g_autofree char *shown = text_shorten(output, whole ? strlen(output) : OUTPUT_BYTES_SHOWN);
        field_set_text(outputs, name, shown);
        if (!g_str_equal(shown, output))
            field_set_text(status, "more", "For the whole of an output that is cut, call again with its `stage`.");
    }
    return outputs;
}

/* Takes `value`, which is NULL after a failure. */
static bool put(json_t *status, const char *key, json_t *value)
{
    return json_object_set_new(status, key, value) == 0;
}

static json_t *one_output(Call *call, const Chain *chain, GError **error)
{
    Stage stage = STAGE_SPEC;
    json_auto_t *status = chain_summary(chain);
    if (!stage_from_name(arg_text(call, "stage"), &stage, error) ||
        !put(status, "outputs", latest_outputs(call, chain, stage_name(stage), status, error)))
        return NULL;
    call->budget *= 4;
    return g_steal_pointer(&status);
}

static json_t *everything(Call *call, const Chain *chain, GError **error)
{
    Chains *chains = call->gateway->chains;
    json_auto_t *status = chain_detail(chains, chain, error);
    json_auto_t *reply = status ? chain_reply(call, chain, error) : NULL;
    if (!reply || !put(status, "outputs", latest_outputs(call, chain, NULL, status, error)) ||
        !put(status, "notes", notes_recall(chains, chain, NULL, NOTES_BYTES_SHOWN, error)) ||
        !put(status, "changes", recent_changes(call, chain, error)) ||
        !put(status, "recent_calls", recent_calls(call, chain, error)))
        return NULL;
    json_object_del(status, "plan"); /* It is among the outputs. */
    json_object_update_missing(status, reply);
    return g_steal_pointer(&status);
}

/* Whoever waits has the brief and the outputs already, and may ask many times. */
static json_t *after_waiting(Call *call, const Chain *chain, GError **error)
{
    json_auto_t *detail = chain_detail(call->gateway->chains, chain, error);
    json_auto_t *status = chain_summary(chain);
    field_copy(status, detail, "task", "checklist", "approvals", NULL);
    return detail && put(status, "changes", recent_changes(call, chain, error)) ? g_steal_pointer(&status) : NULL;
}

static json_t *status(Call *call, GError **error)
{
    const char *id = arg_text(call, "chain_id");
    if (!id)
        return list_live(call, error);
    double seconds = (double)MIN(arg_int(call, "wait_s", 0), WAIT_SECONDS_MAX);
    Deadline deadline = deadline_within(&call->deadline, seconds);
    call->chain = chain_await(call->gateway->chains, id, call->who->grant, &deadline, error);
    const Chain *chain = call->chain;
    if (!chain)
        return NULL;
    if (arg_text(call, "stage"))
        return one_output(call, chain, error);
    return (seconds > 0 ? after_waiting : everything)(call, chain, error);
}

const Tool tool_chain_status = {
    .name = "chain_status",
    .title = "Show or resume a chain",
    .summary = "All that is needed to resume a chain; with wait_s, only the owner's decision. Without chain_id, lists "
               "your live chains.",
    .effect = EFFECT_READ,
    .flags = TOOL_SLOW | TOOL_VIEW,
    .any_chain = true,
    .params = PARAMS({ "chain_id", PARAM_TEXT, OPTIONAL, "A chain, live or ended." },
                     { "wait_s", PARAM_INT, OPTIONAL, "Seconds to wait for a pending decision; at most 45 are used." },
                     { "stage", PARAM_TEXT, OPTIONAL, "Return only this stage's output, uncut." }),
    .run = status,
};
