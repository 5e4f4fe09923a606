#include "chain/walk.h"

#include "base/random.h"
#include "chain/engine.h"
#include "chain/gate.h"
#include "chain/limits.h"
#include "chain/scope.h"

static bool has_room(Chains *chains, const char *grant, GError **error)
{
    json_auto_t *live = db_row(chains->db, error,
                               "SELECT count(*) AS n, id, min(touched_at) FROM chains"
                               " WHERE ending IS NULL AND grant_id = ? AND touched_at > ?",
                               grant, clock_now() - chains->ttl_ms);
    return live && (field_int(live, "n", 0) < LIVE_CHAINS_MAX ||
                    fail(error, JISR_ERROR_TOO_LARGE,
                         "This connection already has %d live chains. To end the one that has been idle longest, call "
                         "chain_return {\"chain_id\":\"%s\",\"action\":\"abort\",\"reason\":\"no longer needed\"}.",
                         LIVE_CHAINS_MAX, field_text(live, "id")));
}

Chain *chain_start(Chains *chains, const char *grant, const char *host, const char *task, GError **error)
{
    if (visible_length(task) == 0)
        return fail_null(error, JISR_ERROR_INVALID,
                         "`task` is empty. Call chain_start {\"task\":\"<what the user wants done>\"}.");
    if (!check_size("`task`", task, TASK_BYTES_MAX, error))
        return NULL;
    g_autofree char *id = random_id("chain");
    gint64 now = clock_now();
    g_autoptr(DbTransaction) transaction = db_begin(chains->db, DB_SYNCED, error);
    if (!transaction || !has_room(chains, grant, error) ||
        !db_run(chains->db, error,
                "INSERT INTO chains (id, grant_id, host, task, started_at, touched_at) VALUES (?, ?, ?, ?, ?, ?)", id,
                grant, host, task, now, now) ||
        !db_commit(transaction, error))
        return NULL;
    return chain_load(chains, id, grant, error);
}

/* What a move must bring. */

static bool check_check(const json_t *check, GError **error)
{
    unsigned kinds = 0;
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)check, key, value) {
        if (!check_size("A check", json_string_value(value), CHECK_BYTES_MAX, error))
            return false;
        kinds += !g_str_equal(key, "expect") && visible_length(json_string_value(value)) > 0;
    }
    return kinds == 1 || fail(error, JISR_ERROR_INVALID,
                              "Each check has exactly one of `command`, `url` and `sql`, and may have `expect`.");
}

static bool check_plan(const Move *move, GError **error)
{
    if (!move->scope)
        return fail(error, JISR_ERROR_INVALID, "PLAN needs `scope`, the list of all that the chain may change.");
    json_auto_t *scope = scope_parse(move->scope, error);
    if (!scope)
        return false;
    if (json_array_size(move->checks) == 0)
        return fail(error, JISR_ERROR_INVALID, "PLAN needs `checks`, at least one, to prove that the task is done.");
    if (json_array_size(move->checks) > CHECKS_MAX)
        return fail(error, JISR_ERROR_TOO_LARGE, "A plan has at most %d checks.", CHECKS_MAX);
    FOR_JSON(check, move->checks)
        if (!check_check(check, error))
            return false;
    return true;
}

static bool check_output(const Move *move, GError **error)
{
    if (visible_length(move->text) < OUTPUT_CHARACTERS_MIN)
        return fail(error, JISR_ERROR_INVALID, "`output` must give the result of %s in at least %d characters.",
                    stage_name(move->stage), OUTPUT_CHARACTERS_MIN);
    if (!check_size("`output`", move->text, OUTPUT_BYTES_MAX, error))
        return false;
    if (move->stage == STAGE_PLAN)
        return check_plan(move, error);
    if (move->stage != STAGE_TASKS)
        return true;
    json_auto_t *checklist = checklist_new(move->tasks, error);
    return checklist != NULL;
}

/* Ends the error's message with the call that the chain is waiting for, and yields false. */
static bool point_onward(const Chain *chain, GError **error)
{
    if (error && *error) {
        g_autofree char *why = (*error)->message;
        g_autofree char *next = chain_next(chain);
        (*error)->message = g_strconcat(why, " ", next, NULL);
    }
    return false;
}

static bool may_finish(Chains *chains, const Chain *chain, const Move *move, GError **error)
{
    if (move->stage != chain->stage) {
        error_set(error, JISR_ERROR_WRONG_STAGE, "The chain is at %s, so %s %s.", stage_name(chain->stage),
                  stage_name(move->stage),
                  move->stage < chain->stage ? "is already finished" : "must wait: no stage is skipped");
        return point_onward(chain, error);
    }
    if (!check_output(move, error))
        return point_onward(chain, error);
    return chain->stage < STAGE_BUILD || (gate_open(chains, chain, error) && checklist_check_settled(chain, error));
}

/* What a move does, within the transaction. */

static bool set_plan(Chains *chains, const Chain *chain, const char *plan, const json_t *scope, const json_t *checks,
                     GError **error)
{
    return db_run(chains->db, error,
                  "UPDATE chains SET plan = ?, scope = coalesce(?, '[]'), checks = coalesce(?, '[]'), checklist = '[]',"
                  " approval_id = NULL, proof = NULL WHERE id = ?",
                  plan, scope, checks, chain->id);
}

static bool enter_build(Chains *chains, const Chain *chain, const Move *move, GError **error)
{
    json_auto_t *checklist = checklist_new(move->tasks, error);
    return checklist &&
           db_run(chains->db, error, "UPDATE chains SET checklist = ? WHERE id = ?", checklist, chain->id) &&
           approval_ask_plan(chains, chain, checklist, error);
}

static bool finish(Chains *chains, const Chain *chain, const Move *move, GError **error)
{
    switch (chain->stage) {
    case STAGE_PLAN:
        return set_plan(chains, chain, move->text, move->scope, move->checks, error);
    case STAGE_TASKS:
        return enter_build(chains, chain, move, error);
    case STAGE_TEST:
        return proof_check(chains, chain, error);
    case STAGE_DELIVER:
        return proof_check(chains, chain, error) && chain_close(chains, chain, CHAIN_DELIVERED, error);
    default:
        return true;
    }
}

static bool rework(Chains *chains, const Chain *chain, G_GNUC_UNUSED const Move *move, GError **error)
{
    return db_run(chains->db, error, "UPDATE chains SET proof = NULL WHERE id = ?", chain->id);
}

static bool replan(Chains *chains, const Chain *chain, G_GNUC_UNUSED const Move *move, GError **error)
{
    return approvals_close(chains, chain, error) && set_plan(chains, chain, NULL, NULL, NULL, error);
}

static bool give_up(Chains *chains, const Chain *chain, G_GNUC_UNUSED const Move *move, GError **error)
{
    return chain_close(chains, chain, CHAIN_ABORTED, error);
}

static const struct {
    const char *name;
    bool (*apply)(Chains *chains, const Chain *chain, const Move *move, GError **error);
} moves[] = {
    [MOVE_FINISH] = { "finish", finish },
    [MOVE_REWORK] = { "rework", rework },
    [MOVE_REPLAN] = { "replan", replan },
    [MOVE_ABORT] = { "abort", give_up },
};

static Stage destination(const Chain *chain, const Move *move)
{
    const Stage stages[] = {
        [MOVE_FINISH] = chain->stage + 1,
        [MOVE_REWORK] = STAGE_BUILD,
        [MOVE_REPLAN] = STAGE_PLAN,
        [MOVE_ABORT] = chain->stage,
    };
    return stages[move->kind];
}

static bool may_return(const Chain *chain, const Move *move, GError **error)
{
    if (visible_length(move->text) == 0)
        return fail(error, JISR_ERROR_INVALID, "`reason` is empty. Say why, for the owner to read, and call again.");
    if (destination(chain, move) > chain->stage) {
        error_set(error, JISR_ERROR_WRONG_STAGE, "To %s is to go back to %s, and the chain is only at %s.",
                  moves[move->kind].name, stage_name(destination(chain, move)), stage_name(chain->stage));
        return point_onward(chain, error);
    }
    return check_size("`reason`", move->text, REASON_BYTES_MAX, error);
}

bool chain_repeats(const Chain *chain, const Move *move)
{
    return *move->call.hex && chain->state != CHAIN_EXPIRED && field_is(chain->row, "last_call", move->call.hex);
}

bool chain_may_move(Chains *chains, const Chain *chain, const Move *move, GError **error)
{
    if (!chain_check_live(chain, error))
        return false;
    if (chain->revision >= STEPS_MAX && move->kind != MOVE_ABORT)
        return fail(error, JISR_ERROR_TOO_LARGE,
                    "The chain has moved %d times, which is the limit. Call chain_return "
                    "{\"chain_id\":\"%s\",\"action\":\"abort\",\"reason\":\"starting afresh\"} and start another.",
                    STEPS_MAX, chain->id);
    return move->kind == MOVE_FINISH ? may_finish(chains, chain, move, error) : may_return(chain, move, error);
}

static void announce(Chains *chains, const Chain *moved, const Move *move)
{
    if (!chain_is_live(moved))
        chain_announce_stop(chains, moved, chain_state_name(moved->state));
    else if (move->kind == MOVE_REPLAN)
        chain_announce_stop(chains, moved, "replanned");
    else if (move->kind == MOVE_FINISH && moved->state == CHAIN_AWAITING_APPROVAL)
        chains_announce(chains, &(ChainEvent){ CHAIN_EVENT_APPROVAL_REQUESTED, moved->id, moved->host,
                                               field_text(moved->row, "approval_id") });
}

Chain *chain_move(Chains *chains, const Chain *chain, const Move *move, bool *ret_repeated, GError **error)
{
    g_autoptr(DbTransaction) transaction = db_begin(chains->db, DB_SYNCED, error);
    g_autoptr(Chain) now = transaction ? chain_read(chains, chain->id, chain->grant, error) : NULL;
    if (!now)
        return NULL;
    *ret_repeated = chain_repeats(now, move);
    if (*ret_repeated)
        return g_steal_pointer(&now);
    if (!chain_may_move(chains, now, move, error))
        return NULL;
    if (move->kind == MOVE_FINISH && !chain_check_unmoved(now, chain, error))
        return NULL;

    if (!chain_add_step(chains, now, moves[move->kind].name, move->text, error) ||
        !db_run(chains->db, error,
                "UPDATE chains SET stage = ?, revision = revision + 1, last_call = ?, touched_at = ? WHERE id = ?",
                destination(now, move), move->call.hex, clock_now(), now->id) ||
        !moves[move->kind].apply(chains, now, move, error))
        return NULL;
    g_autoptr(Chain) moved = chain_read(chains, chain->id, chain->grant, error);
    if (!moved || !db_commit(transaction, error))
        return NULL;
    announce(chains, moved, move);
    return g_steal_pointer(&moved);
}
