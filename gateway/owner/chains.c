/* The owner's controls over chains and approvals. */
#include "chain/approval.h"
#include "chain/consent.h"
#include "chain/ledger.h"
#include "chain/notes.h"
#include "chain/scope.h"
#include "chain/view.h"
#include "chain/walk.h"
#include "gateway/owner/owner.h"
#include "gateway/tools/shell/forecast.h"

#define PAGE_DEFAULT 50
#define PAGE_MAX 500
#define COVER_SECONDS_DEFAULT 900

/* The name is the client's own claim. A grant that has been revoked has only its id left. */
static void name_client(Gateway *gateway, json_t *view, const char *grant)
{
    json_auto_t *row = db_row(gateway->db, NULL, "SELECT name FROM grants WHERE grant_id = ?", grant);
    field_set_text(view, "client", field_text_or(row, "name", grant));
}

static json_t *list_chains(Gateway *gateway, json_t *args, GError **error)
{
    ChainQuery query = {
        .live = field_flag(args, "live"),
        .before = field_text(args, "before"),
        .limit = field_int(args, "limit", PAGE_DEFAULT),
    };
    return chains_list(gateway->chains, &query, error);
}

static json_t *get_chain(Gateway *gateway, json_t *args, GError **error)
{
    g_autoptr(Chain) chain = chain_load(gateway->chains, field_text(args, "id"), NULL, error);
    json_auto_t *view = chain ? chain_detail(gateway->chains, chain, error) : NULL;
    if (!view || json_object_set_new(view, "steps", chain_steps(gateway->chains, chain, error)) != 0 ||
        json_object_set_new(view, "notes", notes_recall(gateway->chains, chain, NULL, G_MAXSIZE, error)) != 0 ||
        json_object_set_new(view, "changes", ledger_of_chain(gateway->db, chain->id, error)) != 0)
        return NULL;
    json_object_set_new(view, "scope", scope_explain(chain->scope));
    field_set_text(view, "grant", chain->grant);
    name_client(gateway, view, chain->grant);
    json_object_del(view, "next");
    return g_steal_pointer(&view);
}

static json_t *abort_chain(Gateway *gateway, json_t *args, GError **error)
{
    const char *reason = field_text_or(args, "reason", "");
    Move move = { .kind = MOVE_ABORT, .text = *reason ? reason : "The owner aborted the chain." };
    bool repeated = false;
    g_autoptr(Chain) chain = chain_load(gateway->chains, field_text(args, "id"), NULL, error);
    if (chain && !chain_is_live(chain) && chain->state != CHAIN_ABORTED)
        return fail_null(error, JISR_ERROR_CONFLICT, "Chain %s has already ended (%s).", chain->id,
                         chain_state_name(chain->state));
    if (chain && chain_is_live(chain)) {
        g_autoptr(Chain) live = chain;
        chain = chain_move(gateway->chains, live, &move, &repeated, error);
    }
    json_t *view = chain ? chain_summary(chain) : NULL;
    json_object_del(view, "next");
    return view;
}

static json_t *list_approvals(Gateway *gateway, G_GNUC_UNUSED json_t *args, GError **error)
{
    json_t *approvals = approvals_pending(gateway->chains, error);
    return approvals ? json_pack("{s:o}", "approvals", approvals) : NULL;
}

static json_t *list_covers(Gateway *gateway, G_GNUC_UNUSED json_t *args, GError **error)
{
    json_t *approvals = approvals_covering(gateway->chains, error);
    return approvals ? json_pack("{s:o}", "approvals", approvals) : NULL;
}

static json_t *get_approval(Gateway *gateway, json_t *args, GError **error)
{
    json_t *approval = approval_get(gateway->chains, field_text(args, "id"), error);
    name_client(gateway, approval, field_text(approval, "grant_id"));
    forecast_snapshot(gateway, approval);
    return approval;
}

static json_t *approve(Gateway *gateway, json_t *args, GError **error)
{
    if (field_text(args, "path") || json_object_get(args, "for_s"))
        return approval_cover(gateway->chains, field_text(args, "id"), field_text(args, "path"),
                              field_int(args, "for_s", COVER_SECONDS_DEFAULT), error);
    return approval_decide(gateway->chains, field_text(args, "id"), DECISION_APPROVE, NULL, error);
}

static json_t *deny(Gateway *gateway, json_t *args, GError **error)
{
    return approval_decide(gateway->chains, field_text(args, "id"), DECISION_DENY, field_text(args, "reason"), error);
}

static json_t *revoke_approval(Gateway *gateway, json_t *args, GError **error)
{
    return approval_decide(gateway->chains, field_text(args, "id"), DECISION_REVOKE, field_text(args, "reason"), error);
}

static json_t *get_pause(Gateway *gateway, G_GNUC_UNUSED json_t *args, GError **error)
{
    return chains_pause_state(gateway->chains, error);
}

static json_t *pause_writes(Gateway *gateway, json_t *args, GError **error)
{
    return chains_set_paused(gateway->chains, true, error) ? get_pause(gateway, args, error) : NULL;
}

static json_t *resume_writes(Gateway *gateway, json_t *args, GError **error)
{
    return chains_set_paused(gateway->chains, false, error) ? get_pause(gateway, args, error) : NULL;
}

/* clang-format off */
#define CHAIN_ID { "id", PARAM_TEXT, REQUIRED, "A chain." }
#define REQUEST_ID { "id", PARAM_TEXT, REQUIRED, "A request, or the chain that made it." }
#define REASON { "reason", PARAM_TEXT, OPTIONAL, "Why, for the assistant to read." }
/* clang-format on */

const OwnerAction chain_actions[] = {
    { "chain_list", "List chains, newest first.", false,
      PARAMS({ "live", PARAM_FLAG, OPTIONAL, "Only those that have not ended." },
             { "before", PARAM_TEXT, OPTIONAL, "The `before` of the previous page." },
             { "limit", PARAM_INT, OPTIONAL, "The size of the page.", .least = 1, .most = PAGE_MAX }),
      list_chains },
    { "chain_get", "Show a chain with its steps, notes and changes.", false, PARAMS(CHAIN_ID), get_chain },
    { "chain_abort", "End a chain, leaving its changes in place.", true, PARAMS(CHAIN_ID, REASON), abort_chain },
    { "approval_list", "List the requests that wait for a decision.", false, PARAMS(), list_approvals },
    { "cover_list", "List the approvals that allow reads under a path for a time.", false, PARAMS(), list_covers },
    { "approval_get", "Show a request.", false, PARAMS(REQUEST_ID), get_approval },
    { "approve", "Approve a request.", true,
      PARAMS(REQUEST_ID, { "path", PARAM_TEXT, OPTIONAL, "For a read: also allow every read under this folder." },
             { "for_s", PARAM_INT, OPTIONAL, "For this many seconds (900)." }),
      approve },
    { "deny", "Deny a request.", true, PARAMS(REQUEST_ID, REASON), deny },
    { "revoke", "Take an approval back.", true, PARAMS(REQUEST_ID, REASON), revoke_approval },
    { "pause_get", "Tell whether writes are paused.", false, PARAMS(), get_pause },
    { "pause", "Stop all writes.", true, PARAMS(), pause_writes },
    { "resume", "Allow writes again.", true, PARAMS(), resume_writes },
    { 0 },
};
