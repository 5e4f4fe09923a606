#include "gateway/owner/owner.h"

#include "gateway/audit.h"
#include "gateway/tools/params.h"

static const OwnerAction *const subjects[] = {
    chain_actions, change_actions, access_actions, setup_actions, skill_actions,
};

const OwnerAction *owner_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++)
        for (const OwnerAction *action = subjects[i]; action->name; action++)
            if (g_strcmp0(action->name, name) == 0)
                return action;
    return NULL;
}

static void record(Gateway *gateway, const char *via, const OwnerAction *action, json_t *args, const json_t *result,
                   const GError *failure)
{
    json_auto_t *recordable = params_recordable(action->params, args);
    g_autofree char *detail = json_encode(recordable);
    AuditEntry entry = {
        .kind = "owner",
        .name = action->name,
        .outcome = failure ? error_word(failure) : "ok",
        .client = via,
        .chain_id = field_text(result, "chain_id"),
        .detail = detail,
    };
    g_autoptr(GError) error = NULL;
    if (!audit_record(gateway->db, DB_SYNCED, &entry, &error))
        g_message("The owner's %s was not recorded. %s", action->name, error->message);
}

json_t *owner_run(Gateway *gateway, const char *via, const char *name, json_t *args, GError **error)
{
    const OwnerAction *action = owner_find(name);
    if (!action)
        return fail_null(error, JISR_ERROR_NOT_FOUND, "The gateway has no action \"%.80s\".", name ?: "");
    json_auto_t *checked = params_check(action->params, name, args, error);
    if (!checked)
        return NULL;

    GError *failure = NULL;
    json_t *result = action->run(gateway, checked, &failure);
    if (action->changes)
        record(gateway, via, action, checked, result, failure);
    if (failure)
        g_propagate_error(error, failure);
    return result;
}
