#include "gateway/tools/change/settle.h"

#include "chain/ledger.h"
#include "gateway/tools/change/kind.h"
#include "gateway/tools/dispatch.h"
#include "gateway/tools/shell/job.h"

/* The host keeps no record of such a change, so only its job, if it became one, can say how it ended. */
static json_t *settle_unrecorded(Gateway *gateway, Host *host, const json_t *change, const Deadline *deadline,
                                 GError **error)
{
    json_auto_t *job = field_text(change, "job_id")
                           ? job_outcome(gateway, host, field_text(change, "change_id"), deadline, error)
                           : json_false();
    if (!job || json_is_null(job))
        return g_steal_pointer(&job);
    bool finished = json_object_get(job, "exit_code") && !job_was_ended(job);
    return finished ? json_object() : json_pack("{s:[s]}", "flags", "interrupted; it may or may not have happened");
}

static bool settle(Gateway *gateway, Host *host, const json_t *change, const Deadline *deadline, GError **error)
{
    const char *id = field_text(change, "change_id");
    const ChangeKind *kind = change_kind_find(field_text(change, "kind"));
    json_auto_t *outcome = (kind->settle ?: settle_unrecorded)(gateway, host, change, deadline, error);
    if (!outcome)
        return false;
    if (json_is_null(outcome))
        return true;
    return json_is_false(outcome) ? ledger_withdraw(gateway->db, id, error)
                                  : ledger_applied(gateway->db, id, outcome, error);
}

static bool settle_pending(Gateway *gateway, Host *host, bool live_jobs, const Deadline *deadline, GError **error)
{
    json_auto_t *pending = ledger_pending(gateway->db, host->name, error);
    /* An undo of several kinds makes further changes under its one call, and those come after its own. */
    bool undoing = false;
    FOR_JSON(change, pending) {
        bool is_undo = field_is(change, "tool", "change_undo");
        bool running = dispatch_is_running(gateway, field_text(change, "change_id")) || (is_undo && undoing);
        undoing |= is_undo && running;
        if (running || (!live_jobs && job_is_watched(gateway, field_text(change, "job_id"))))
            continue;
        if (!settle(gateway, host, change, deadline, error))
            return false;
    }
    return pending != NULL;
}

bool changes_settle(Gateway *gateway, Host *host, const Deadline *deadline, GError **error)
{
    return settle_pending(gateway, host, true, deadline, error);
}

bool changes_settle_unwatched(Gateway *gateway, Host *host, const Deadline *deadline, GError **error)
{
    return settle_pending(gateway, host, false, deadline, error);
}
