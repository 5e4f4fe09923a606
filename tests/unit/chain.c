/* The engine alone: what needs control over time, threads or the order of two calls. */
#include "chain/approval.h"
#include "chain/consent.h"
#include "chain/gate.h"
#include "chain/limits.h"
#include "chain/notes.h"
#include "chain/view.h"
#include "chain/walk.h"

#define OUTPUT "An output of more than twenty characters."
#define PATIENCE_SECONDS 30

typedef struct {
    Db *db;
    Chains *chains;
    GMutex lock;
    GCond heard;
    GQueue events;
} Engine;

static void hear(const ChainEvent *event, void *data)
{
    static const char *const words[] = { "stopped", "requested", "decided", "paused", "resumed" };
    Engine *engine = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&engine->lock);
    g_queue_push_tail(&engine->events, g_strjoin(" ", words[event->kind], event->reason, NULL));
    g_cond_signal(&engine->heard);
}

static void restart(Engine *engine, ApprovalMode mode, gint64 ttl_s)
{
    chains_free(engine->chains);
    engine->chains = chains_new(engine->db, &(ChainPolicy){ mode, ttl_s, "https://gateway.test/approve/" });
    chains_listen(engine->chains, hear, engine);
    chains_run(engine->chains);
}

static void set_up(Engine *engine, G_GNUC_UNUSED const void *data)
{
    engine->db = db_open(":memory:", NULL);
    g_mutex_init(&engine->lock);
    g_cond_init(&engine->heard);
    restart(engine, APPROVAL_PLAN, 3600);
}

static void tear_down(Engine *engine, G_GNUC_UNUSED const void *data)
{
    chains_free(engine->chains);
    g_queue_clear_full(&engine->events, g_free);
    g_cond_clear(&engine->heard);
    g_mutex_clear(&engine->lock);
    db_free(engine->db);
}

static void expect_event(Engine *engine, const char *expected)
{
    Deadline deadline = deadline_in(PATIENCE_SECONDS);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&engine->lock);
    while (g_queue_is_empty(&engine->events))
        g_assert_true(deadline_wait(&deadline, &engine->heard, &engine->lock));
    g_autofree char *event = g_queue_pop_head(&engine->events);
    g_assert_cmpstr(event, ==, expected);
}

static Chain *try_move(Engine *engine, const Chain *chain, MoveKind kind, const char *entry, bool *ret_repeated,
                       GError **error)
{
    json_auto_t *scope = json_pack("[s]", entry);
    json_auto_t *checks = json_pack("[{s:s}]", "command", "true");
    json_auto_t *tasks = json_pack("[s]", "One step");
    g_autofree char *call = g_strdup_printf("%d %d %s", kind, chain->stage, entry);
    Move move = { kind, digest_of_text(call), OUTPUT, chain->stage, scope, checks, tasks };
    return chain_move(engine->chains, chain, &move, ret_repeated, error);
}

static void move(Engine *engine, Chain **chain, MoveKind kind, const char *entry)
{
    g_autoptr(Chain) before = *chain;
    g_autoptr(GError) error = NULL;
    bool repeated = false;
    *chain = try_move(engine, before, kind, entry, &repeated, &error);
    g_assert_no_error(error);
}

static Chain *chain_at(Engine *engine, Stage stage)
{
    Chain *chain = chain_start(engine->chains, "grant", "main", "A task", NULL);
    while (chain->stage < stage)
        move(engine, &chain, MOVE_FINISH, "shell");
    return chain;
}

static void decide(Engine *engine, const char *id, Decision decision)
{
    json_auto_t *request = approval_decide(engine->chains, id, decision, NULL, NULL);
    g_assert_nonnull(request);
}

static void expect_shut(Engine *engine, const Chain *chain, int code)
{
    g_autoptr(GError) error = NULL;
    g_assert_false(gate_open(engine->chains, chain, &error));
    g_assert_error(error, JISR_ERROR, code);
}

static void test_events(Engine *engine, G_GNUC_UNUSED const void *data)
{
    g_autoptr(Chain) chain = chain_at(engine, STAGE_BUILD);
    expect_event(engine, "requested");
    decide(engine, chain->id, DECISION_APPROVE);
    expect_event(engine, "decided approved");
    decide(engine, chain->id, DECISION_REVOKE);
    expect_event(engine, "decided revoked");
    expect_event(engine, "stopped revoked");
    move(engine, &chain, MOVE_REPLAN, "");
    expect_event(engine, "stopped replanned");
    g_assert_true(chains_set_paused(engine->chains, true, NULL));
    g_assert_true(chains_set_paused(engine->chains, true, NULL));
    g_assert_true(chains_set_paused(engine->chains, false, NULL));
    expect_event(engine, "paused");
    expect_event(engine, "resumed");
    move(engine, &chain, MOVE_ABORT, "");
    expect_event(engine, "stopped aborted");
}

static void test_expiry_needs_no_call(Engine *engine, G_GNUC_UNUSED const void *data)
{
    restart(engine, APPROVAL_PLAN, 1);
    g_autoptr(Chain) chain = chain_at(engine, STAGE_SPEC);
    expect_event(engine, "stopped expired");

    restart(engine, APPROVAL_PLAN, 3600);
    g_assert_null(gate_live_chain(engine->chains, chain->id, "grant", NULL));
}

static void test_use_prolongs_life(Engine *engine, G_GNUC_UNUSED const void *data)
{
    g_autoptr(Chain) chain = chain_at(engine, STAGE_SPEC);
    const char *age = "UPDATE chains SET touched_at = touched_at - 3000000";
    g_assert_true(db_run(engine->db, NULL, age));
    g_autoptr(Chain) used = gate_live_chain(engine->chains, chain->id, "grant", NULL);
    g_assert_true(db_run(engine->db, NULL, age));
    g_autoptr(Chain) seen = chain_load(engine->chains, chain->id, "grant", NULL);
    g_assert_cmpint(seen->state, ==, CHAIN_ACTIVE);
    g_assert_true(db_run(engine->db, NULL, age));
    g_autoptr(Chain) idle = chain_load(engine->chains, chain->id, "grant", NULL);
    g_assert_cmpint(idle->state, ==, CHAIN_EXPIRED);
}

static void test_call_that_outlives_its_plan(Engine *engine, G_GNUC_UNUSED const void *data)
{
    g_autoptr(Chain) chain = chain_at(engine, STAGE_BUILD);
    g_autoptr(Chain) stale = chain_load(engine->chains, chain->id, "grant", NULL);
    move(engine, &chain, MOVE_REPLAN, "");
    move(engine, &chain, MOVE_FINISH, "table:orders");
    move(engine, &chain, MOVE_FINISH, "");
    decide(engine, chain->id, DECISION_APPROVE);
    g_assert_true(gate_open(engine->chains, chain, NULL));
    expect_shut(engine, stale, JISR_ERROR_NEEDS_APPROVAL);
}

static void test_overtaken_moves(Engine *engine, G_GNUC_UNUSED const void *data)
{
    g_autoptr(Chain) stale = chain_at(engine, STAGE_PLAN);
    bool repeated = true;
    g_autoptr(Chain) first = try_move(engine, stale, MOVE_FINISH, "shell", &repeated, NULL);
    g_assert_false(repeated);
    g_autoptr(Chain) twin = try_move(engine, stale, MOVE_FINISH, "shell", &repeated, NULL);
    g_assert_true(repeated);
    g_assert_cmpint(twin->revision, ==, first->revision);

    move(engine, &first, MOVE_REPLAN, "");
    g_autoptr(GError) error = NULL;
    g_assert_null(try_move(engine, stale, MOVE_FINISH, "agent", &repeated, &error));
    g_assert_error(error, JISR_ERROR, JISR_ERROR_CONFLICT);
}

static void test_change_of_mode(Engine *engine, G_GNUC_UNUSED const void *data)
{
    restart(engine, APPROVAL_NONE, 3600);
    g_autoptr(Chain) chain = chain_at(engine, STAGE_BUILD);
    g_assert_true(gate_open(engine->chains, chain, NULL));

    restart(engine, APPROVAL_PLAN, 3600);
    expect_shut(engine, chain, JISR_ERROR_NEEDS_APPROVAL);
    decide(engine, chain->id, DECISION_DENY);

    restart(engine, APPROVAL_NONE, 3600);
    expect_shut(engine, chain, JISR_ERROR_DENIED);
}

static char *only_request(Engine *engine)
{
    json_auto_t *pending = approvals_pending(engine->chains, NULL);
    g_assert_cmpuint(json_array_size(pending), ==, 1);
    return g_strdup(field_text(json_array_get(pending, 0), "approval_id"));
}

static void test_approvals_lapse(Engine *engine, G_GNUC_UNUSED const void *data)
{
    json_auto_t *subject = json_pack("{s:[s]}", "paths", "/srv/app/a");
    Consent consent = { false, "grant", "main", NULL, digest_of_text("a read"), subject };
    bool asked_before = false;
    for (int covers = 0; covers < 2; covers++) {
        g_assert_false(consent_take(engine->chains, &consent, &asked_before, NULL));
        g_autofree char *id = only_request(engine);
        json_auto_t *decided = covers ? approval_cover(engine->chains, id, "/srv/app", 60, NULL)
                                      : approval_decide(engine->chains, id, DECISION_APPROVE, NULL, NULL);
        g_assert_true(field_is(decided, "state", "approved"));
        g_assert_true(db_run(engine->db, NULL, "UPDATE approvals SET until = ?", clock_now() - 1));
    }
    g_assert_false(consent_take(engine->chains, &consent, &asked_before, NULL));
    g_assert_false(asked_before);
}

static void test_limits(Engine *engine, G_GNUC_UNUSED const void *data)
{
    for (int i = 1; i < LIVE_CHAINS_MAX; i++)
        chain_free(chain_at(engine, STAGE_SPEC));
    g_autoptr(Chain) chain = chain_at(engine, STAGE_SPEC);
    g_assert_null(chain_start(engine->chains, "grant", "main", "One more", NULL));
    g_autoptr(Chain) others = chain_start(engine->chains, "other", "main", "A first", NULL);
    g_assert_nonnull(others);

    for (int i = 0; i <= NOTES_MAX; i++) {
        g_autofree char *key = g_strdup_printf("key %d", i);
        g_assert_cmpint(notes_keep(engine->chains, chain, key, "text", NULL), ==, i < NOTES_MAX);
        g_assert_true(notes_keep(engine->chains, chain, NULL, key, NULL));
    }
    g_assert_true(notes_keep(engine->chains, chain, "key 0", "replaced", NULL));
    json_auto_t *notes = notes_recall(engine->chains, chain, NULL, G_MAXSIZE, NULL);
    g_assert_cmpuint(json_array_size(notes), ==, NOTES_MAX + THOUGHTS_KEPT);
}

static void test_paging(Engine *engine, G_GNUC_UNUSED const void *data)
{
    for (int i = 0; i < 6; i++)
        chain_free(chain_at(engine, STAGE_SPEC));
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *before = NULL;
    for (int pages = 1; pages <= 3; pages++) {
        json_auto_t *page = chains_list(engine->chains, &(ChainQuery){ .before = before, .limit = 2 }, NULL);
        FOR_JSON(entry, json_object_get(page, "chains"))
            g_hash_table_add(seen, g_strdup(field_text(entry, "chain_id")));
        g_free(before);
        before = g_strdup(field_text(page, "before"));
        g_assert_cmpint(before != NULL, ==, pages < 3);
    }
    g_assert_cmpuint(g_hash_table_size(seen), ==, 6);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *path;
        void (*run)(Engine *engine, const void *data);
    } tests[] = {
        { "/chain/events", test_events },
        { "/chain/expiry-needs-no-call", test_expiry_needs_no_call },
        { "/chain/use-prolongs-life", test_use_prolongs_life },
        { "/chain/call-that-outlives-its-plan", test_call_that_outlives_its_plan },
        { "/chain/overtaken-moves", test_overtaken_moves },
        { "/chain/change-of-mode", test_change_of_mode },
        { "/chain/approvals-lapse", test_approvals_lapse },
        { "/chain/limits", test_limits },
        { "/chain/paging", test_paging },
    };
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
        g_test_add(tests[i].path, Engine, NULL, set_up, tests[i].run, tear_down);
    return g_test_run();
}
