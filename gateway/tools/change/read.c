/* change_read: the ledger, one change with its diff, or the net effect of all changes since one. */
#include "chain/ledger.h"
#include "gateway/tools/change/files.h"
#include "gateway/tools/change/settle.h"

#define PAGE_COUNT 100
#define FILES_IN_A_LIST 10
/* A host that is away must not hide the ledger for long. */
#define SETTLE_SECONDS 10

static void make_readable(json_t *change)
{
    field_copy_time(change, change, "at");
    json_object_del(change, "recovery");
}

static void make_brief(json_t *change)
{
    make_readable(change);
    json_t *files = json_object_get(change, "files");
    if (json_array_size(files) > FILES_IN_A_LIST)
        field_set_int(change, "files_omitted", json_array_size(files) - FILES_IN_A_LIST);
    while (json_array_size(files) > FILES_IN_A_LIST)
        json_array_remove(files, json_array_size(files) - 1);
}

/* The latest changes that fit the budget, oldest first. `older` if there may be some before the first. */
static json_t *page_of(const json_t *changes, size_t budget, bool older)
{
    json_t *page = json_array();
    size_t rest = json_array_size(changes);
    for (size_t used = 0; rest > 0 && used < budget; rest--) {
        json_t *change = json_array_get(changes, rest - 1);
        make_brief(change);
        used += json_dumpb(change, NULL, 0, 0);
        json_array_insert(page, 0, change);
    }
    json_t *result = json_pack("{s:o}", "changes", page);
    if (rest > 0 || older)
        field_set_format(result, "more", "For earlier changes, call change_read with before \"%s\".",
                         field_text(json_array_get(page, 0), "change_id"));
    return result;
}

static json_t *read_list(Call *call, GError **error)
{
    json_auto_t *changes =
        ledger_latest(call->gateway->db, arg_text(call, "chain_id"), arg_text(call, "before"), PAGE_COUNT, error);
    return changes ? page_of(changes, CALL_BUDGET * 3 / 4, json_array_size(changes) == PAGE_COUNT) : NULL;
}

static json_t *read_one(Call *call, GError **error)
{
    json_t *change = ledger_get(call->gateway->db, arg_text(call, "change_id"), error);
    if (!change)
        return NULL;
    const ChangeKind *kind = change_kind_find(field_text(change, "kind"));
    g_autoptr(GError) problem = NULL;
    if (kind->show && !field_is(change, "state", "pending") && !kind->show(call, change, &problem))
        field_set_format(change, "more", "The diff is not available. %s", problem->message);
    make_readable(change);
    return change;
}

static json_t *read_since(Call *call, GError **error)
{
    const char *since = arg_text(call, "since"), *chain_id = arg_text(call, "chain_id");
    json_auto_t *all = ledger_since(call->gateway->db, call->host->name, since, error);
    if (!all)
        return NULL;
    json_auto_t *changes = json_array();
    json_auto_t *with_files = json_array();
    FOR_JSON(change, all) {
        if (chain_id && !field_is(change, "chain_id", chain_id))
            continue;
        json_array_append(changes, change);
        bool is_checkpoint = field_is(change, "kind", "backup") && field_is(change, "change_id", since);
        if (!field_is(change, "state", "pending") && (is_checkpoint || files_are_recorded(change)))
            json_array_append(with_files, json_object_get(change, "change_id"));
    }
    json_auto_t *result = page_of(changes, CALL_BUDGET / 8, false);
    json_auto_t *net = files_compare(call, with_files, error);
    if (!net)
        return NULL;
    json_object_update(result, net);
    return g_steal_pointer(&result);
}

/* The host of the change or chain that the call names, or else the call's own. */
static bool find_host(Call *call, GError **error)
{
    const char *id = arg_text(call, "change_id") ?: arg_text(call, "since");
    const char *chain_id = arg_text(call, "chain_id");
    json_auto_t *change = id ? ledger_get(call->gateway->db, id, error) : NULL;
    g_autoptr(Chain) chain = !id && chain_id ? chain_load(call->gateway->chains, chain_id, NULL, error) : NULL;
    if (change || chain)
        call->host = gateway_host(call->gateway, chain ? chain->host : field_text(change, "host"), error);
    return (change || chain || (!id && !chain_id)) && call->host;
}

static json_t *change_read(Call *call, GError **error)
{
    if (arg_text(call, "change_id") && arg_text(call, "since"))
        return fail_null(error, JISR_ERROR_INVALID, "Give `change_id` for one change or `since` for all from one on.");
    if (!find_host(call, error))
        return NULL;
    Deadline soon = deadline_within(&call->deadline, SETTLE_SECONDS);
    g_autoptr(GError) problem = NULL;
    changes_settle(call->gateway, call->host, &soon, &problem);
    json_t *result = arg_text(call, "change_id") ? read_one(call, error)
                     : arg_text(call, "since")   ? read_since(call, error)
                                                 : read_list(call, error);
    if (result && problem)
        field_set_format(result, "warning", "Pending changes could not be settled. %s", problem->message);
    return result;
}

const Tool tool_change_read = {
    .name = "change_read",
    .title = "Read changes",
    .summary = "List changes (a chain's, or the latest), show one's diff (change_id), or the net diff from before the "
               "change `since` to now.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST,
    .any_chain = true,
    .params = PARAMS({ "chain_id", PARAM_TEXT, OPTIONAL, "Only this chain's changes; it may have ended." },
                     { "change_id", PARAM_TEXT, OPTIONAL, "Show this change, with its diff." },
                     { "since", PARAM_TEXT, OPTIONAL, "A change or backup: compare the files then with now." },
                     { "before", PARAM_TEXT, OPTIONAL, "List the changes that are older than this one." }),
    .run = change_read,
};
