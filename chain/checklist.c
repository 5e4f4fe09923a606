#include "chain/checklist.h"

#include "chain/engine.h"
#include "chain/limits.h"

static bool is_open(const json_t *checklist, const char *text)
{
    FOR_JSON(item, checklist)
        if (field_is(item, "state", "open") && field_is(item, "text", text))
            return true;
    return false;
}

static bool add_item(json_t *checklist, const char *text, GError **error)
{
    if (visible_length(text) == 0)
        return fail(error, JISR_ERROR_INVALID, "A checklist item is empty. Say in each what is to be done.");
    if (!check_size("A checklist item", text, CHECKLIST_ITEM_BYTES_MAX, error))
        return false;
    int number = (int)json_array_size(checklist) + 1;
    if (number > CHECKLIST_ITEMS_MAX)
        return fail(error, JISR_ERROR_TOO_LARGE, "A checklist holds at most %d items. Split the task between chains.",
                    CHECKLIST_ITEMS_MAX);
    json_array_append_new(checklist, json_pack("{s:i,s:s,s:s}", "number", number, "state", "open", "text", text));
    return true;
}

json_t *checklist_new(const json_t *texts, GError **error)
{
    if (json_array_size(texts) == 0)
        return fail_null(error, JISR_ERROR_INVALID, "TASKS needs `tasks`, a checklist of at least one item.");
    json_auto_t *checklist = json_array();
    FOR_TEXT(text, texts)
        if (!add_item(checklist, text, error))
            return NULL;
    return g_steal_pointer(&checklist);
}

static bool mark(json_t *checklist, const json_t *numbers, const char *state, const char *reason, GError **error)
{
    FOR_JSON(number, numbers) {
        json_t *item = json_array_get(checklist, (size_t)json_integer_value(number) - 1);
        if (!item)
            return fail(error, JISR_ERROR_INVALID,
                        "There is no item %" JSON_INTEGER_FORMAT ". The items are numbered 1 to %zu.",
                        json_integer_value(number), json_array_size(checklist));
        field_set_text(item, "state", state);
        json_object_del(item, "reason");
        field_set_text(item, "reason", reason);
    }
    return true;
}

static bool apply(const Chain *chain, const ChecklistEdit *edit, GError **error)
{
    if (json_array_size(edit->drop) > 0 && visible_length(edit->reason) == 0)
        return fail(error, JISR_ERROR_INVALID, "Dropping an item needs a `reason`. Add one and call again.");
    FOR_TEXT(text, edit->add)
        if (!is_open(chain->checklist, text) && !add_item(chain->checklist, text, error))
            return false;
    return check_size("`reason`", edit->reason, REASON_BYTES_MAX, error) &&
           mark(chain->checklist, edit->done, "done", NULL, error) &&
           mark(chain->checklist, edit->drop, "dropped", edit->reason, error);
}

json_t *checklist_edit(Chains *chains, const Chain *chain, const ChecklistEdit *edit, GError **error)
{
    g_autoptr(DbTransaction) transaction = db_begin(chains->db, DB_SYNCED, error);
    g_autoptr(Chain) now = transaction ? chain_reload(chains, chain, error) : NULL;
    if (!now)
        return NULL;
    if (now->stage < STAGE_BUILD) {
        g_autofree char *next = chain_next(now);
        return fail_null(error, JISR_ERROR_WRONG_STAGE,
                         "Finishing TASKS sets the checklist, and this chain is at %s. %s", stage_name(now->stage),
                         next);
    }
    if (!apply(now, edit, error) ||
        !db_run(chains->db, error, "UPDATE chains SET checklist = ? WHERE id = ?", now->checklist, now->id) ||
        !db_commit(transaction, error))
        return NULL;
    return json_incref(now->checklist);
}

bool checklist_check_settled(const Chain *chain, GError **error)
{
    json_auto_t *open = json_array();
    FOR_JSON(item, chain->checklist)
        if (field_is(item, "state", "open"))
            json_array_append(open, json_object_get(item, "number"));
    if (json_array_size(open) == 0)
        return true;
    g_autofree char *numbers = json_encode(open);
    return fail(
        error, JISR_ERROR_WRONG_STAGE,
        "The checklist still has open items. Do them and call chain_tasks {\"chain_id\":\"%s\",\"done\":%s}, or "
        "list them in `drop` with a `reason`. Then finish %s again.",
        chain->id, numbers, stage_name(chain->stage));
}
