#include "chain/view.h"

#include "base/text.h"
#include "chain/engine.h"
#include "chain/proof.h"

#define APPROVALS_SHOWN 10
#define TASK_BYTES_LISTED 200

json_t *chain_summary(const Chain *chain)
{
    json_t *view = json_pack("{s:s,s:s,s:s,s:s}", "chain_id", chain->id, "stage", stage_name(chain->stage), "state",
                             chain_state_name(chain->state), "host", chain->host);
    if (chain->state == CHAIN_AWAITING_APPROVAL) {
        field_copy(view, chain->row, "approval_id", NULL);
        field_set_text(view, "approval_url", chain->approval_url);
    }
    if (chain->state == CHAIN_DENIED)
        field_set_text(view, "reason", field_text(chain->row, "approval_reason"));
    g_autofree char *next = chain_next(chain);
    field_set_text(view, "next", next);
    return view;
}

json_t *chain_detail(Chains *chains, const Chain *chain, GError **error)
{
    json_t *approvals = db_rows(chains->db, error,
                                "SELECT id AS approval_id, kind, state, requested_at, decided_at, reason FROM"
                                " (SELECT * FROM approvals WHERE chain_id = ? ORDER BY seq DESC LIMIT ?) ORDER BY seq",
                                chain->id, APPROVALS_SHOWN);
    if (!approvals)
        return NULL;
    FOR_JSON(approval, approvals) {
        field_copy_time(approval, approval, "requested_at");
        field_copy_time(approval, approval, "decided_at");
    }
    json_t *view = chain_summary(chain);
    field_copy_time(view, chain->row, "started_at");
    field_copy_time(view, chain->row, "touched_at");
    g_autofree char *expiry = clock_format(field_int(chain->row, "touched_at", 0) + chains->ttl_ms);
    field_set_text(view, "expires_at", chain_is_live(chain) ? expiry : NULL);
    field_copy(view, chain->row, "task", "plan", "scope", "checklist", NULL);
    json_object_set(view, "checks", proof_results(chain));
    json_object_set_new(view, "approvals", approvals);
    return view;
}

json_t *chain_steps(Chains *chains, const Chain *chain, GError **error)
{
    json_t *steps =
        db_rows(chains->db, error, "SELECT at, stage, action, output FROM chain_steps WHERE chain_id = ? ORDER BY seq",
                chain->id);
    FOR_JSON(step, steps)
        field_copy_time(step, step, "at");
    return steps;
}

#define LIST_CHAINS(filter)                                                                                \
    "SELECT c.id, c.stage, c.ending, c.host, c.touched_at, c.task, a.state AS approval FROM chains c"      \
    " LEFT JOIN approvals a ON a.id = c.approval_id WHERE " filter " c.grant_id = coalesce(?, c.grant_id)" \
    " AND c.seq < coalesce((SELECT seq FROM chains WHERE id = ?), 1 << 62) ORDER BY c.seq DESC LIMIT ?"

static json_t *list_entry(const Chains *chains, const json_t *row)
{
    json_t *entry = json_pack("{s:s,s:s,s:s,s:s}", "chain_id", field_text(row, "id"), "stage",
                              stage_name((Stage)field_int(row, "stage", 0)), "state",
                              chain_state_name(chain_state_of(chains, row)), "host", field_text(row, "host"));
    field_copy_time(entry, row, "touched_at");
    g_autofree char *task = text_shorten(field_text(row, "task"), TASK_BYTES_LISTED);
    field_set_text(entry, "task", task);
    return entry;
}

json_t *chains_list(Chains *chains, const ChainQuery *query, GError **error)
{
    chains_expire(chains);
    json_auto_t *rows = db_rows(chains->db, error, query->live ? LIST_CHAINS("c.ending IS NULL AND") : LIST_CHAINS(""),
                                query->grant, query->before, query->limit + 1);
    if (!rows)
        return NULL;
    bool more = json_array_remove(rows, query->limit) == 0;
    json_t *entries = json_array();
    FOR_JSON(row, rows)
        json_array_append_new(entries, list_entry(chains, row));
    return json_pack("{s:o,s:s*}", "chains", entries, "before",
                     more ? field_text(json_array_get(rows, query->limit - 1), "id") : NULL);
}

Chain *chain_await(Chains *chains, const char *id, const char *grant, const Deadline *deadline, GError **error)
{
    for (;;) {
        guint64 news = chains_news(chains);
        json_auto_t *pending =
            db_row(chains->db, error,
                   "SELECT 1 FROM approvals WHERE chain_id = ?1 AND +state = 'pending' AND coalesce(until, ?2) >= ?2",
                   id, clock_now());
        g_autoptr(Chain) chain = pending ? chain_load(chains, id, grant, error) : NULL;
        if (!chain || json_is_null(pending) || !chains_wait(chains, news, deadline))
            return g_steal_pointer(&chain);
    }
}
