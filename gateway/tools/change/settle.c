#include "gateway/tools/change/settle.h"

#include "chain/ledger.h"
#include "gateway/tools/change/kind.h"
#include "gateway/tools/dispatch.h"

static bool settle(Gateway *gateway, Host *host, const json_t *change, const Deadline *deadline, GError **error)
{
    const char *id = field_text(change, "change_id");
    const ChangeKind *kind = change_kind_find(field_text(change, "kind"));
    json_auto_t *outcome = kind->settle ? kind->settle(gateway, host, change, deadline, error)
                                        : json_pack("{s:[s]}", "flags", "interrupted; it may or may not have happened");
    if (!outcome)
        return false;
    if (json_is_null(outcome))
        return true;
    return json_is_false(outcome) ? ledger_withdraw(gateway->db, id, error)
                                  : ledger_applied(gateway->db, id, outcome, error);
}

bool changes_settle(Gateway *gateway, Host *host, const Deadline *deadline, GError **error)
{
    json_auto_t *pending = ledger_pending(gateway->db, host->name, error);
    FOR_JSON(change, pending)
        if (!dispatch_is_running(gateway, field_text(change, "change_id")) &&
            !settle(gateway, host, change, deadline, error))
            return false;
    return pending != NULL;
}
