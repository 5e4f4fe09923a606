/* Running checks, against tools whose replies the test scripts. It covers what real tools would take minutes to do,
 * such as becoming a job. tests/e2e/checks.test.mjs uses the real ones. */
#include "gateway/tools/chain/checks.h"

#include "chain/checklist.h"
#include "chain/ledger.h"
#include "chain/walk.h"
#include "gateway/tools/change/settle.h"
#include "gateway/tools/dispatch.h"

/* These definitions take the place of the gateway's own. */

static const Tool known[] = {
    { .name = "shell_run", .effect = EFFECT_WRITE },
    { .name = "shell_read", .flags = TOOL_HOST },
    { .name = "http_read" },
    { .name = "db_query" },
    { .name = "job_read" },
};
const Tool *const tools[] = { NULL };

static Gateway fixture;
static GQueue script; /* a tool's name, then its reply, and so on */
static unsigned changes_made;

const Tool *tool_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (g_str_equal(known[i].name, name))
            return &known[i];
    return NULL;
}

static json_t *parse(const char *quoted)
{
    g_autofree char *text = g_strdelimit(g_strdup(quoted), "'", '"');
    return json_decode(text, strlen(text), NULL);
}

static char *record_change(const char *chain_id)
{
    char *id = g_strdup_printf("chg_%u", ++changes_made);
    json_auto_t *result = json_object();
    g_assert_true(ledger_begin(fixture.db, &(Intent){ id, chain_id, "main", "shell_run", "files", "a write" }, NULL));
    g_assert_true(ledger_applied(fixture.db, id, result, NULL));
    return id;
}

json_t *dispatch(G_GNUC_UNUSED Gateway *gateway, G_GNUC_UNUSED const Principal *who, const char *tool, json_t *args,
                 G_GNUC_UNUSED const Deadline *deadline, GError **error)
{
    g_assert_cmpstr(tool, ==, g_queue_pop_head(&script));
    json_auto_t *reply = parse(g_queue_pop_head(&script));
    if (field_text(reply, "code")) {
        json_to_error(reply, error);
        return NULL;
    }
    g_autofree char *change_id = g_str_equal(tool, "shell_run") ? record_change(field_text(args, "chain_id")) : NULL;
    field_set_text(reply, "change_id", change_id);
    return g_steal_pointer(&reply);
}

bool changes_settle(G_GNUC_UNUSED Gateway *gateway, G_GNUC_UNUSED Host *host, G_GNUC_UNUSED const Deadline *deadline,
                    G_GNUC_UNUSED GError **error)
{
    return true;
}

static void expect_call(const char *tool, const char *reply)
{
    g_queue_push_tail(&script, (void *)tool);
    g_queue_push_tail(&script, (void *)reply);
}

static bool finish(Chain **chain, const char *scope_text, const char *checks_text, GError **error)
{
    json_auto_t *scope = parse(scope_text);
    json_auto_t *checks = parse(checks_text);
    json_auto_t *tasks = parse("['One step']");
    Move move = { MOVE_FINISH, { "" }, "An output of more than twenty characters.", (*chain)->stage, scope,
                  checks,      tasks };
    bool repeated = false;
    Chain *moved = chain_move(fixture.chains, *chain, &move, &repeated, error);
    if (moved) {
        chain_free(*chain);
        *chain = moved;
    }
    return moved != NULL;
}

static Chain *chain_at_test(const char *scope, const char *checks)
{
    Chain *chain = chain_start(fixture.chains, "grant", "main", "A task", NULL);
    json_auto_t *done = parse("[1]");
    while (chain->stage < STAGE_TEST) {
        json_decref(checklist_edit(fixture.chains, chain, &(ChecklistEdit){ .done = done }, NULL));
        g_assert_true(finish(&chain, scope, checks, NULL));
    }
    return chain;
}

/* Asserts that exactly the scripted calls are made, and that it fails with words that match `pattern`, or passes. */
static void prove(const Chain *chain, const char *pattern)
{
    Call call = { .gateway = &fixture, .deadline = deadline_in(CALL_SECONDS) };
    g_autoptr(GError) error = NULL;
    g_autofree char *said = checks_prove(&call, chain, &error)
                                ? g_strdup("passed")
                                : g_strjoin(": ", error_word(error), error->message, NULL);
    if (!g_pattern_match_simple(pattern, said))
        g_test_fail_printf("Expected %s, not %s", pattern, said);
    g_assert_true(g_queue_is_empty(&script));
}

static void test_no_way_past_unproved(void)
{
    g_autoptr(Chain) chain = chain_at_test("[]", "[{'command':'true'}]");
    g_assert_false(finish(&chain, "[]", "[]", NULL));
    expect_call("shell_read", "{'exit_code':1}");
    prove(chain, "check_failed:*exited with 1*");
    g_assert_false(finish(&chain, "[]", "[]", NULL));
}

static void test_verdicts(void)
{
    const char *const cases[][4] = {
        { "[{'url':'u','expect':'Hi'}]", "http_read", "{'status':204,'content':'Hi!'}", "passed" },
        { "[{'url':'u','expect':'Hi'}]", "http_read", "{'status':200,'content':'Bye'}", "check_failed:*Bye*" },
        { "[{'url':'u'}]", "http_read", "{'status':302}", "check_failed:*answered 302*" },
        { "[{'command':'c'}]", "shell_read", "{'signal':'KILL'}", "check_failed:*" },
        { "[{'command':'c'}]", "shell_read", "{'code':'timeout','message':'Slow.'}", "check_failed:*timeout: Slow.*" },
        { "[{'command':'c'}]", "shell_read", "{'code':'unreachable','message':'Down.'}", "unreachable: Down." },
        { "[{'sql':'s','expect':'1\\tNULL'}]", "db_query", "{'rows':[['1',null]]}", "passed" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Chain) chain = chain_at_test("[]", cases[i][0]);
        expect_call(cases[i][1], cases[i][2]);
        prove(chain, cases[i][3]);
    }
}

static void test_plan_needs_runnable_checks(void)
{
    json_auto_t *query = parse("[{'sql':'s'}]");
    json_auto_t *mixed = parse("[{'sql':'s'},{'command':'c'}]");
    json_auto_t *command = parse("[{'command':'c'}]");
    json_auto_t *unconfined = parse("['shell','shell:unconfined']");
    g_assert_true(checks_are_runnable(query, NULL, false, NULL));
    g_assert_false(checks_are_runnable(mixed, NULL, false, NULL));
    g_assert_true(checks_are_runnable(command, NULL, true, NULL));
    g_assert_false(checks_are_runnable(command, NULL, false, NULL));
    g_assert_true(checks_are_runnable(command, unconfined, false, NULL));
}

static void test_job_is_taken_up(void)
{
    g_autoptr(Chain) chain = chain_at_test("['shell']", "[{'url':'u'},{'command':'c','expect':'OK'},{'url':'v'}]");
    expect_call("http_read", "{'status':200}");
    expect_call("shell_run", "{'job_id':'job_1'}");
    prove(chain, "timeout:*number 2 of 3*job_1*");
    expect_call("job_read", "{'state':'running'}");
    prove(chain, "timeout:*job_1*");
    expect_call("job_read", "{'state':'finished','exit_code':0,'output':'OK'}");
    expect_call("http_read", "{'status':200}");
    prove(chain, "passed");
}

static void test_delivery(void)
{
    g_autoptr(Chain) chain = chain_at_test("['shell']", "[{'command':'c'}]");
    expect_call("shell_run", "{'exit_code':0}");
    prove(chain, "passed");
    while (chain->stage < STAGE_DELIVER)
        g_assert_true(finish(&chain, "[]", "[]", NULL));
    /* What the check itself wrote is no reason to run it again. */
    prove(chain, "passed");

    g_free(record_change(chain->id));
    g_assert_false(finish(&chain, "[]", "[]", NULL));
    expect_call("shell_run", "{'exit_code':0}");
    prove(chain, "passed");
    g_assert_true(finish(&chain, "[]", "[]", NULL));
}

static void test_delivery_waits_for_jobs(void)
{
    g_autoptr(Chain) chain = chain_at_test("[]", "[{'command':'c'}]");
    json_auto_t *job = parse("{'job_id':'job_2'}");
    g_assert_true(
        ledger_begin(fixture.db, &(Intent){ "chg_job", chain->id, "main", "shell_run", "files", "a job" }, NULL));
    g_assert_true(ledger_applied(fixture.db, "chg_job", job, NULL));
    expect_call("shell_read", "{'exit_code':0}");
    prove(chain, "passed");
    while (chain->stage < STAGE_DELIVER)
        g_assert_true(finish(&chain, "[]", "[]", NULL));
    prove(chain, "conflict:*job_stop*job_2*");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    fixture.db = db_open(":memory:", NULL);
    fixture.chains = chains_new(fixture.db, &(ChainPolicy){ APPROVAL_NONE, 3600, "https://gateway.test/approve/" });
    g_test_add_func("/checks/no-way-past-unproved", test_no_way_past_unproved);
    g_test_add_func("/checks/verdicts", test_verdicts);
    g_test_add_func("/checks/plan-needs-runnable-checks", test_plan_needs_runnable_checks);
    g_test_add_func("/checks/job-is-taken-up", test_job_is_taken_up);
    g_test_add_func("/checks/delivery", test_delivery);
    g_test_add_func("/checks/delivery-waits-for-jobs", test_delivery_waits_for_jobs);
    int status = g_test_run();
    chains_free(fixture.chains);
    db_free(fixture.db);
    return status;
}
