#include "gateway/tools/change/files.h"

#include "chain/ledger.h"
#include "gateway/tools/change/diff.h"
#include "gateway/tools/secrets.h"

#define DIFF_BYTES_MAX (CALL_BUDGET * 3 / 4)
#define SETTLE_SECONDS 5

json_t *files_settle(G_GNUC_UNUSED Gateway *gateway, Host *host, const json_t *change, const Deadline *deadline,
                     GError **error)
{
    json_t *args = json_pack("{s:s}", "change_id", field_text(change, "change_id"));
    json_auto_t *reply = host_ask(host, "change_settle", args, deadline, error);
    if (!reply)
        return NULL;
    if (!field_is(reply, "state", "applied"))
        return field_is(reply, "state", "none") ? json_false() : json_null();
    json_t *result = json_object();
    field_copy(result, reply, "files", "files_omitted", "flags", "undoes", "left", NULL);
    json_object_set(result, "recovery", json_object_get(reply, "facts"));
    return result;
}

bool files_are_recorded(const json_t *change)
{
    return (field_is(change, "kind", "files") || field_is(change, "kind", "command")) &&
           json_array_size(json_object_get(change, "files"));
}

void files_allow_tidying(const Call *call, json_t *args)
{
    json_object_set_new(args, "live_chains", ledger_live_chains(call->gateway->db, call->host->name, NULL));
}

static json_t *settle_now(Call *call, GError **failure)
{
    Deadline soon = deadline_within(&call->deadline, SETTLE_SECONDS);
    json_auto_t *change = json_pack("{s:s}", "change_id", call->change_id);
    json_auto_t *outcome = files_settle(call->gateway, call->host, change, &soon, NULL);
    if (json_is_object(outcome)) {
        g_clear_error(failure);
        field_set_format(outcome, "more",
                         "The link was cut, but the host confirms the change. For its diff, call change_read "
                         "{\"change_id\": \"%s\"}.",
                         call->change_id);
        return g_steal_pointer(&outcome);
    }
    if (json_is_false(outcome)) {
        g_clear_error(failure);
        return fail_null(
            failure, JISR_ERROR_UNREACHABLE,
            "The link to %s was cut during the call. The host confirms that nothing was changed. Call again.",
            call->host->name);
    }
    return NULL;
}

json_t *files_write(Call *call, const char *op, json_t *args, GBytes *body, GError **error)
{
    json_auto_t *head = json_copy(args);
    files_allow_tidying(call, head);
    g_autoptr(GBytes) windows = NULL;
    GError *failure = NULL;
    json_t *result = call_write(call, op, head, body, &windows, &failure);
    if (result)
        diff_render(result, windows, DIFF_BYTES_MAX);
    else if (error_is(failure, JISR_ERROR_OUTCOME_UNKNOWN))
        result = settle_now(call, &failure);
    if (failure)
        g_propagate_error(error, failure);
    return result;
}

static json_t *undo_records(Call *call, const json_t *changes, bool undoes, GError **error)
{
    json_t *ids = json_array();
    FOR_JSON(change, changes)
        json_array_append(ids, json_object_get(change, "change_id"));
    json_auto_t *args = json_pack("{s:o, s:O*}", "changes", ids, "undoes", undoes ? ids : NULL);
    field_copy(args, call->args, "skip", NULL);
    return files_write(call, "change_undo", args, NULL, error);
}

static json_t *undo_files(Call *call, const json_t *changes, GError **error)
{
    return undo_records(call, changes, true, error);
}

/* A backup stays in force, and can be restored again. */
static json_t *restore_backup(Call *call, const json_t *changes, GError **error)
{
    return undo_records(call, changes, false, error);
}

json_t *files_compare(Call *call, json_t *changes, GError **error)
{
    json_auto_t *args = json_pack("{s:O, s:b}", "changes", changes, "present", true);
    g_autoptr(GBytes) windows = NULL;
    json_t *result = call_read(call, "change_show", args, NULL, &windows, error);
    if (result)
        diff_render(result, windows, DIFF_BYTES_MAX);
    return result;
}

/* The host is asked even if the ledger has the diff, because the owner may have hidden a file since. */
static bool show_files(Call *call, json_t *change, GError **error)
{
    json_auto_t *kept = json_incref(json_object_get(change, "diff"));
    json_object_del(change, "diff");
    json_auto_t *args = json_pack("{s:[O]}", "changes", json_object_get(change, "change_id"));
    g_autoptr(GBytes) windows = NULL;
    json_auto_t *shown = call_read(call, "change_show", args, NULL, &windows, error);
    if (!shown)
        return false;
    bool use_kept = kept && field_flag(shown, "incomplete") && !field_flag(shown, "hidden");
    diff_render(shown, windows, DIFF_BYTES_MAX);
    field_copy(change, shown, "files_omitted", "diff", "diff_truncated", "more", NULL);
    if (use_kept)
        json_object_set(change, "diff", kept);
    return true;
}

const ChangeKind change_kind_files = {
    .name = "files", .settle = files_settle, .undo = undo_files, .show = show_files
};

const ChangeKind change_kind_backup = {
    .name = "backup",
    .settle = files_settle,
    .undo = restore_backup,
    .undo_kind = "files",
    .inert = true,
};

const ChangeKind change_kind_discard = {
    .name = "discard",
    .settle = files_settle,
    .why_not = "discarded a file without a backup, so it cannot be undone",
};
