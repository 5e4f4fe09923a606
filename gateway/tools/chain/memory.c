/* chain_tasks and chain_note: what a chain remembers for its assistant. */
#include "chain/checklist.h"
#include "chain/notes.h"
#include "gateway/tools/chain/reply.h"

static json_t *tasks(Call *call, GError **error)
{
    ChecklistEdit edit = { arg_list(call, "done"), arg_list(call, "drop"), arg_list(call, "add"),
                           arg_text(call, "reason") };
    json_t *checklist = checklist_edit(call->gateway->chains, call->chain, &edit, error);
    return checklist ? json_pack("{s:s,s:o}", "chain_id", call->chain->id, "checklist", checklist) : NULL;
}

const Tool tool_chain_tasks = {
    .name = "chain_tasks",
    .title = "Update the checklist",
    .summary =
        "Mark checklist items (from 1) done, drop them with a reason, or add some. BUILD cannot end while one is open.",
    .effect = EFFECT_CHAIN,
    .params = PARAMS(PARAM_CHAIN_ID, { "done", PARAM_INTS, OPTIONAL, "The numbers of the items that are done." },
                     { "drop", PARAM_INTS, OPTIONAL, "The numbers of the items that will not be done." },
                     { "add", PARAM_TEXTS, OPTIONAL, "New items." },
                     { "reason", PARAM_TEXT, OPTIONAL, "Why the items are dropped." }),
    .run = tasks,
};

static bool is_action(const Call *call, const char *action)
{
    return field_is(call->args, "action", action);
}

static bool has(const Call *call, const char *name, GError **error)
{
    return arg_text(call, name) ||
           fail(error, JISR_ERROR_INVALID, "The action %s needs `%s`. Add it and call chain_note again.",
                arg_text(call, "action"), name);
}

static bool change_notes(Call *call, GError **error)
{
    Chains *chains = call->gateway->chains;
    const char *key = is_action(call, "think") ? NULL : arg_text(call, "key");
    if (!is_action(call, "think") && !has(call, "key", error))
        return false;
    if (is_action(call, "forget"))
        return notes_forget(chains, call->chain, key, error);
    return has(call, "text", error) && notes_keep(chains, call->chain, key, arg_text(call, "text"), error);
}

static json_t *note(Call *call, GError **error)
{
    bool recalls = is_action(call, "recall");
    if (!recalls && !change_notes(call, error))
        return NULL;
    const char *key = recalls ? arg_text(call, "key") : NULL;
    json_t *notes = notes_recall(call->gateway->chains, call->chain, key, CALL_BUDGET / (recalls ? 2 : 10), error);
    json_t *result = notes ? json_pack("{s:s,s:o}", "chain_id", call->chain->id, "notes", notes) : NULL;
    FOR_JSON(kept, notes)
        if (field_flag(kept, "cut"))
            field_set_text(result, "more", "For the whole of a note that is cut, recall it by its key.");
    return result;
}

const Tool tool_chain_note = {
    .name = "chain_note",
    .title = "Keep notes",
    .summary = "Keep facts with the chain for later chats: remember (key, text), recall (one key, or all), forget "
               "(key), think (text).",
    .effect = EFFECT_CHAIN,
    .params = PARAMS(
        PARAM_CHAIN_ID,
        { "action", PARAM_TEXT, REQUIRED, "What to do.", CHOICES("remember", "recall", "forget", "think") },
        { "key", PARAM_TEXT, OPTIONAL, "The note's name." }, { "text", PARAM_TEXT, OPTIONAL, "The note or thought." }),
    .run = note,
};
