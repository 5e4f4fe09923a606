#include "gateway/owner/owner.h"

#include "gateway/audit.h"
#include "gateway/tools/dispatch.h"
#include "gateway/tools/params.h"

const OwnerAction *const owner_subjects[] = {
    chain_actions, change_actions, access_actions, setup_actions, skill_actions, host_actions, audit_actions, NULL,
};

static const char *const via_names[] = {
    [VIA_COMMAND_LINE] = "command line",
    [VIA_CONSOLE] = "console",
    [VIA_API] = "API",
    [VIA_REVOCATION] = "revocation",
};

const OwnerAction *owner_find(const char *name)
{
    FOR_ACTION(action)
        if (g_strcmp0(action->name, name) == 0)
            return action;
    return NULL;
}

static void record(Gateway *gateway, Via via, const OwnerAction *action, json_t *args, const json_t *result,
                   const GError *failure)
{
    json_auto_t *recordable = params_recordable(action->params, args);
    g_autofree char *detail = json_encode(recordable);
    const char *id = field_text_or(args, "id", "");
    AuditEntry entry = {
        .kind = "owner",
        .name = action->name,
        .outcome = failure ? error_word(failure) : "ok",
        .client = via_names[via],
        .chain_id = field_text_or(result, "chain_id", g_str_has_prefix(id, "chain_") ? id : NULL),
        .detail = detail,
    };
    g_autoptr(GError) error = NULL;
    if (!audit_record(gateway->db, DB_SYNCED, &entry, &error))
        g_message("The owner's %s was not recorded. %s", action->name, error->message);
}

json_t *owner_run(Gateway *gateway, Via via, const char *name, json_t *args, GError **error)
{
    const OwnerAction *action = owner_find(name);
    if (!action)
        return fail_null(error, JISR_ERROR_NOT_FOUND, "The gateway has no action \"%.80s\".", name ?: "");
    if (action->terminal_only && via != VIA_COMMAND_LINE)
        return fail_null(error, JISR_ERROR_DENIED, "%s can be done only with the jisr command on the gateway.", name);
    json_auto_t *checked = params_check(action->params, name, args, error);
    if (!checked)
        return NULL;

    GError *failure = NULL;
    json_t *result = action->run(gateway, checked, &failure);
    if (action->changes && !field_flag(checked, "dry_run"))
        record(gateway, via, action, checked, result, failure);
    if (failure)
        g_propagate_error(error, failure);
    return result;
}

json_t *owner_call(Gateway *gateway, const char *tool, json_t *args, double seconds, GError **error)
{
    static const Principal owner = { .grant = "owner", .name = "the owner", .owner = true };
    Deadline deadline = deadline_in(seconds);
    return dispatch(gateway, &owner, tool, args, &deadline, error);
}
