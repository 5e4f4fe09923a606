#include "chain/approval.h"

#include "base/random.h"
#include "base/text.h"
#include "chain/engine.h"
#include "chain/limits.h"
#include "chain/scope.h"

#define REQUESTS_LISTED 200

/* Should this fail, nothing opens: chain_state_of does not take a waived request for an approved one. */
void approvals_follow_mode(Chains *chains)
{
    bool asks = chains_ask_owner(chains);
    db_run(chains->db, NULL, "UPDATE approvals SET state = ? WHERE state = ? AND kind = 'plan'",
           asks ? "pending" : "waived", asks ? "waived" : "pending");
}

static json_t *plan_subject(const Chain *chain, const json_t *checklist)
{
    return json_pack("{s:s,s:s?,s:O,s:O,s:O?}", "task", chain->task, "plan", chain->plan, "scope", chain->scope,
                     "checks", chain->checks, "checklist", checklist);
}

bool approval_ask_plan(Chains *chains, const Chain *chain, const json_t *checklist, GError **error)
{
    g_autofree char *id = random_id("ask");
    json_auto_t *subject = plan_subject(chain, checklist);
    Digest digest = digest_of_json(subject);
    return db_run(chains->db, error,
                  "INSERT INTO approvals (id, kind, state, grant_id, host, chain_id, digest, requested_at, subject)"
                  " VALUES (?, 'plan', ?, ?, ?, ?, ?, ?, ?)",
                  id, chains_ask_owner(chains) ? "pending" : "waived", chain->grant, chain->host, chain->id, digest.hex,
                  clock_now(), subject) &&
           db_run(chains->db, error, "UPDATE chains SET approval_id = ? WHERE id = ?", id, chain->id);
}

/* The checklist is ticked as work goes on, so the one that counts is the one that the owner was shown. */
bool approval_binds(Chains *chains, const Chain *now, const Chain *chain, GError **error)
{
    json_auto_t *row = db_row(chains->db, error, "SELECT digest, subject FROM approvals WHERE id = ?",
                              field_text(now->row, "approval_id"));
    if (!row)
        return false;
    json_auto_t *subject = plan_subject(chain, json_object_get(json_object_get(row, "subject"), "checklist"));
    Digest digest = digest_of_json(subject);
    return field_is(row, "digest", digest.hex) ||
           fail(error, JISR_ERROR_NEEDS_APPROVAL,
                "The approval is for another plan than the one this call began with. Call chain_status "
                "{\"chain_id\":\"%s\"} to see where the chain stands.",
                chain->id);
}

bool approvals_close(Chains *chains, const Chain *chain, GError **error)
{
    return db_run(chains->db, error,
                  "UPDATE approvals SET state = iif(state = 'pending', 'outdated', 'closed')"
                  " WHERE chain_id = ? AND +state IN ('pending', 'approved', 'waived')",
                  chain->id);
}

static json_t *describe(const Chains *chains, json_t *row)
{
    json_t *view = json_pack("{s:s}", "approval_id", field_text(row, "id"));
    field_copy(view, row, "kind", "state", "chain_id", "grant_id", "host", "reason", "covers", NULL);
    field_copy_time(view, row, "requested_at");
    field_copy_time(view, row, "decided_at");
    field_copy_time(view, row, "until");
    field_set_format(view, "approval_url", "%s%s", chains->approval_url, field_text(row, "id"));
    json_object_update_missing(view, json_object_get(row, "subject"));
    if (field_is(row, "kind", "plan"))
        json_object_set_new(view, "scope", scope_explain(json_object_get(view, "scope")));
    return view;
}

/* A chain's id means its oldest pending request, or failing that the approval of its plan. */
static json_t *find(Chains *chains, const char *id, bool pending_first, GError **error)
{
    json_auto_t *row =
        db_row(chains->db, error,
               "SELECT * FROM approvals WHERE id = coalesce("
               "(SELECT id FROM approvals WHERE ?2 AND chain_id = ?1 AND +state = 'pending' ORDER BY seq),"
               " (SELECT approval_id FROM chains WHERE id = ?1), ?1)",
               id, pending_first);
    if (!json_is_null(row))
        return g_steal_pointer(&row);
    g_autofree char *shown = text_shorten(id, 64);
    return fail_null(error, JISR_ERROR_NOT_FOUND,
                     "%s is neither a request nor a chain that has made one. `jisr chains` shows what is waiting.",
                     shown);
}

/* So that nothing is shown as open, or decided, after its time. */
static void catch_up(Chains *chains)
{
    chains_expire(chains);
    db_run(chains->db, NULL,
           "UPDATE approvals SET state = 'lapsed' WHERE state IN ('pending', 'approved') AND +until <= ?", clock_now());
}

json_t *approval_get(Chains *chains, const char *id, GError **error)
{
    catch_up(chains);
    json_auto_t *row = find(chains, id, true, error);
    return row ? describe(chains, row) : NULL;
}

static json_t *list(Chains *chains, const char *state, bool covering, GError **error)
{
    catch_up(chains);
    json_auto_t *rows = db_rows(
        chains->db, error, "SELECT * FROM approvals WHERE state = ? AND (covers IS NOT NULL) = ? ORDER BY seq LIMIT ?",
        state, covering, REQUESTS_LISTED);
    json_t *views = rows ? json_array() : NULL;
    FOR_JSON(row, rows)
        json_array_append_new(views, describe(chains, row));
    return views;
}

json_t *approvals_pending(Chains *chains, GError **error)
{
    return list(chains, "pending", false, error);
}

gint64 approvals_pending_count(Chains *chains)
{
    catch_up(chains);
    json_auto_t *row = db_row(chains->db, NULL, "SELECT count(*) AS n FROM approvals WHERE state = 'pending'");
    return field_int(row, "n", 0);
}

json_t *approvals_covering(Chains *chains, GError **error)
{
    return list(chains, "approved", true, error);
}

static const struct {
    const char *state;
    const char *const from[3];
} decisions[] = {
    [DECISION_APPROVE] = { "approved", { "pending", "waived" } },
    [DECISION_DENY] = { "denied", { "pending" } },
    [DECISION_REVOKE] = { "revoked", { "approved", "waived" } },
};

static bool refuse_decision(const json_t *row, Decision decision, GError **error)
{
    const char *state = field_text(row, "state");
    const char *advice = "The assistant must ask again; `jisr chains` shows what is waiting.";
    if (g_strv_contains(decisions[DECISION_REVOKE].from, state))
        advice = "Revoke it to stop the work.";
    else if (g_str_equal(state, "pending"))
        advice = "Deny it instead.";
    return fail(error, JISR_ERROR_CONFLICT, "Request %s is %s, so it cannot be %s. %s", field_text(row, "id"), state,
                decisions[decision].state, advice);
}

static void announce(Chains *chains, const json_t *row)
{
    ChainEvent event = { CHAIN_EVENT_APPROVAL_DECIDED, field_text(row, "chain_id"), field_text(row, "host"),
                         field_text(row, "id"), field_text(row, "state") };
    chains_announce(chains, &event);
    event.kind = CHAIN_EVENT_STOPPED;
    if (field_is(row, "kind", "plan") && field_is(row, "state", "revoked"))
        chains_announce(chains, &event);
}

typedef struct {
    Decision decision;
    const char *reason;
    gint64 seconds;     /* for which it stands, if it is about a single call */
    const char *covers; /* or NULL */
} Verdict;

static json_t *decide(Chains *chains, const char *id, const Verdict *verdict, GError **error)
{
    catch_up(chains);
    g_autoptr(DbTransaction) transaction = db_begin(chains->db, DB_SYNCED, error);
    json_auto_t *row = transaction ? find(chains, id, verdict->decision != DECISION_REVOKE, error) : NULL;
    if (!row)
        return NULL;
    const char *state = decisions[verdict->decision].state;
    if (field_is(row, "state", state) && (!verdict->covers || field_is(row, "covers", verdict->covers)))
        return describe(chains, row);
    if (!g_strv_contains(decisions[verdict->decision].from, field_text(row, "state"))) {
        refuse_decision(row, verdict->decision, error);
        return NULL;
    }

    gint64 now = clock_now();
    if (!db_run(chains->db, error,
                "UPDATE approvals SET state = ?, reason = nullif(?, ''), decided_at = ?, covers = coalesce(?, covers),"
                " until = iif(until IS NULL, NULL, ?) WHERE id = ?",
                state, verdict->reason, now, verdict->covers, now + verdict->seconds * 1000, field_text(row, "id")) ||
        !db_run(chains->db, error, "UPDATE chains SET touched_at = ? WHERE id = ?", now, field_text(row, "chain_id")))
        return NULL;
    json_auto_t *decided = find(chains, field_text(row, "id"), false, error);
    if (!decided || !db_commit(transaction, error))
        return NULL;
    announce(chains, decided);
    return describe(chains, decided);
}

json_t *approval_decide(Chains *chains, const char *id, Decision decision, const char *reason, GError **error)
{
    if (!check_size("The reason", reason, REASON_BYTES_MAX, error))
        return NULL;
    return decide(chains, id, &(Verdict){ decision, reason, REQUEST_LIFE_S }, error);
}

json_t *approval_cover(Chains *chains, const char *id, const char *folder, gint64 seconds, GError **error)
{
    json_auto_t *request = approval_get(chains, id, error);
    if (!request)
        return NULL;
    const json_t *paths = json_object_get(request, "paths");
    const char *first = json_string_value(json_array_get(paths, 0));
    if (!first)
        return fail_null(
            error, JISR_ERROR_INVALID,
            "Only a request to read files can be approved for a path and a time. Approve this one as it is.");
    if (seconds < 1 || seconds > COVER_SECONDS_MAX)
        return fail_null(error, JISR_ERROR_INVALID, "The time must be from 1 to %d seconds.", COVER_SECONDS_MAX);
    g_autofree char *covers = g_canonicalize_filename(folder ?: first, "/");
    if ((folder && *folder != '/') || !paths_within(paths, covers))
        return fail_null(error, JISR_ERROR_INVALID,
                         "The path must be absolute and free of links, and hold all the paths of the request. `jisr "
                         "chains %s` shows them.",
                         field_text(request, "approval_id"));
    return decide(chains, field_text(request, "approval_id"), &(Verdict){ DECISION_APPROVE, NULL, seconds, covers },
                  error);
}
