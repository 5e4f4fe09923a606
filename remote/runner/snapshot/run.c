#include "remote/runner/snapshot/run.h"

#include "base/text.h"
#include "remote/runner/access/place.h"
#include "remote/runner/db/db.h"
#include "remote/runner/job/job.h"
#include "remote/runner/process/exec.h"
#include "remote/runner/snapshot/fence.h"
#include "remote/runner/snapshot/home.h"
#include "remote/runner/snapshot/reach.h"
#include "remote/runner/snapshot/snapshot.h"
#include "remote/runner/write/report.h"

#include <unistd.h>

#define PROTECTED_NAMED_MAX 12

typedef struct {
    Request *request;
    View *view;
    Place *cwd;
    char *user;
    Account *account;
    json_t *reach, *env, *job, *confiner;
    Snapshot *snapshot;
} Plan;

static void plan_clear(Plan *plan)
{
    snapshot_free(plan->snapshot);
    json_decref(plan->reach);
    json_decref(plan->env);
    json_decref(plan->job);
    json_decref(plan->confiner);
    account_free(plan->account);
    g_free(plan->user);
    place_free(plan->cwd);
    g_clear_pointer(&plan->view, view_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

/* Root lends the command to the folder's owner, so that it leaves nothing that the site cannot write. */
static bool choose_account(Plan *plan, GError **error)
{
    const json_t *args = plan->request->args;
    plan->cwd = place_find(plan->view, field_text_or(args, "cwd", "."), 0, error);
    auto_fd int folder = plan->cwd ? place_open_folder(plan->cwd, error) : -1;
    if (folder < 0)
        return false;
    const struct stat *status = &plan->cwd->status;
    plan->user = g_strdup(field_text(args, "user"));
    if (!plan->user && geteuid() == 0 && status->st_uid != 0 && !field_flag(args, "unconfined")) {
        plan->user = g_strdup_printf("%u", status->st_uid);
        g_autoptr(Account) listed = account_find(plan->user, NULL);
        if (status->st_gid != 0 && (!listed || g_ascii_isdigit(listed->name[0]))) {
            g_free(plan->user);
            plan->user = g_strdup_printf("%u:%u", status->st_uid, status->st_gid);
        }
    }
    plan->account = account_find(plan->user, error);
    return plan->account != NULL;
}

static bool lies_in_protected(const Snapshot *snapshot, const char *path)
{
    for (guint i = 0; i < snapshot->protected->len; i++)
        if (path_within(path, ((const Item *)snapshot->protected->pdata[i])->path))
            return true;
    return false;
}

/* A top inside another needs no mount of its own, which would only stop files from being renamed in and out of it. */
static bool needs_opening(const Plan *plan, const char *top)
{
    g_autofree char *above = g_path_get_dirname(top);
    return !top[1] || !reach_covers(plan->reach, above) || lies_in_protected(plan->snapshot, above);
}

static bool confine(Plan *plan, GError **error)
{
    g_autoptr(GPtrArray) writable = g_ptr_array_new();
    g_autoptr(GPtrArray) protected = g_ptr_array_new();
    FOR_TEXT(top, json_object_get(plan->reach, "tops"))
        if (needs_opening(plan, top) && !(lies_in_protected(plan->snapshot, top) && !reach_names(plan->reach, top)))
            g_ptr_array_add(writable, (char *)top);
    for (guint i = 0; i < plan->snapshot->protected->len; i++)
        g_ptr_array_add(protected, ((Item *)plan->snapshot->protected->pdata[i])->path);
    g_autofree char *cache = home_cache(plan->account, plan->env);
    Fence fence = { writable, protected, cache, json_object_get(plan->request->args, "files") };
    plan->confiner = fence_describe(plan->request->runner, &fence, error);
    return plan->confiner != NULL;
}

static json_t *describe_fence(const Plan *plan)
{
    json_t *protected = json_array();
    for (guint i = 0; i < MIN(plan->snapshot->protected->len, PROTECTED_NAMED_MAX); i++) {
        const Item *item = plan->snapshot->protected->pdata[i];
        g_autofree char *name = report_name(plan->view, item->path);
        if (!view_forbids(plan->view, item->path))
            json_add_format(protected, "%s (%s)", name, item_why(item));
    }
    json_t *fence = json_pack("{s:O, s:o}", "writable", json_object_get(plan->reach, "tops"), "protected", protected);
    field_set_text(fence, "user", plan->account->name);
    field_set_flag(fence, "root", plan->account->uid == 0);
    field_copy(fence, plan->confiner, "mounts", NULL);
    return fence;
}

/* command_run would refuse too, but only after a snapshot that may take long. */
static bool check_sandbox(Runner *runner, GError **error)
{
    json_auto_t *state = command_sandbox_state(runner);
    return field_flag(state, "available") ||
           fail(error, JISR_ERROR_UNSUPPORTED,
                "Nothing was run, because the sandbox does not work on this host. %s The file tools need none, and "
                "a chain with the scope \"shell:unconfined\" can call shell_run with `unconfined`.",
                field_text_or(state, "reason", ""));
}

static bool prepare(Plan *plan, GError **error)
{
    Request *request = plan->request;
    const json_t *args = request->args;
    if (request->permit->dry_run)
        return fail(error, JISR_ERROR_INVALID, "A command cannot be previewed.");
    bool unconfined = field_flag(args, "unconfined");
    json_auto_t *finisher =
        json_pack("{s:s, s:s}", "name", snapshot_finisher.name, "change_id", request->permit->change_id);
    json_auto_t *facts = json_pack("{s:b}", "unconfined", unconfined);
    plan->env = json_copy(json_object_get(args, "env")) ?: json_object();
    plan->view = view_open(request->runner->rules, error);
    return plan->view && app_env_check(plan->view, json_object_get(args, "app_env"), error) &&
           (unconfined || check_sandbox(request->runner, error)) && choose_account(plan, error) &&
           (plan->job = job_plan(request, field_text_or(args, "title", ""), finisher, error)) &&
           (plan->reach =
                reach_new(request->runner, plan->view, request->permit, json_object_get(args, "paths"), error)) &&
           (plan->snapshot = snapshot_take(request, plan->view, plan->reach, facts, error)) &&
           (unconfined || confine(plan, error));
}

static bool start(const Plan *plan, Outcome *ret_outcome, GError **error)
{
    Request *request = plan->request;
    g_auto(GStrv) argv = json_to_strv(json_object_get(request->args, "argv"));
    Command command = {
        .argv = (const char *const *)argv,
        .script = field_text(request->args, "script"),
        .cwd = plan->cwd->path,
        .input = request->body,
        .env = plan->env,
        .user = plan->user,
        .limit = field_int(request->args, "limit", 0),
        .confinement = plan->confiner ? CONFINE_CUSTOM : CONFINE_NONE,
        .confiner = plan->confiner,
        .job = plan->job,
    };
    return command_run(request->runner, &command, &request->deadline, ret_outcome, error);
}

static json_t *run(Request *request, GError **error)
{
    g_auto(Plan) plan = { request };
    g_auto(Outcome) outcome = { 0 };
    g_autoptr(GError) problem = NULL;
    if (!prepare(&plan, &problem) || !start(&plan, &outcome, &problem)) {
        if (plan.snapshot && !error_is(problem, JISR_ERROR_OUTCOME_UNKNOWN))
            snapshot_abandon(request->runner, request->permit->change_id);
        g_propagate_error(error, g_steal_pointer(&problem));
        return NULL;
    }
    json_t *after = json_object_get(outcome.facts, "after");
    if (after && plan.confiner)
        json_object_set_new(after, "fence", describe_fence(&plan));
    return exec_reply(request, &outcome);
}

static json_t *finish(Runner *runner, const json_t *details, GError **error)
{
    return snapshot_finish(runner, field_text(details, "change_id"), error);
}

const Finisher snapshot_finisher = { "snapshot", finish };

static json_t *settle(Request *request, GError **error)
{
    const char *id = field_text(request->args, "change_id");
    if (!record_check_id(id, error))
        return NULL;
    if (!field_flag(request->args, "void"))
        return snapshot_finish(request->runner, id, error);
    snapshot_abandon(request->runner, id);
    return json_object();
}

static json_t *measure(Request *request, GError **error)
{
    g_autoptr(View) view = view_open(request->runner->rules, error);
    Permit proposed = { .chain_id = "", .scope = json_object_get(request->args, "scope") };
    json_auto_t *reach = view ? reach_new(request->runner, view, &proposed, NULL, error) : NULL;
    return reach ? snapshot_measure(request, view, reach, error) : NULL;
}

const Op change_command_ops[] = {
    { "command_run", run, .writes = true },
    { "command_settle", settle },
    { "command_measure", measure },
    { 0 },
};
