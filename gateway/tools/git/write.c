/* The host first works out what is meant (remote/runner/git/plan.c). Then assets/write.sh runs as a confined,
 * snapshotted command, and gets every value as an argument or in a file. */
#include "gateway/tools/git/write.h"

#include "base/asset.h"
#include "gateway/tools/shell/change.h"

#define SECONDS_MOST 900

typedef struct {
    const char *name;
    const char *const *takes; /* its optional arguments */
    /* Adds the script's function and its arguments. */
    bool (*words)(const Call *call, const json_t *plan, GStrvBuilder *argv, GError **error);
    bool only_store; /* writes nothing in the work tree */
} Action;

/* Git would read such a name as an option, a forced update, a second ref or a pattern. */
static bool check_name(const char *name, const char *barred, GError **error)
{
    return (name && !strchr("-+", *name) && !strpbrk(name, barred)) ||
           fail(error, JISR_ERROR_INVALID, "`ref` must be one plain name, such as main or origin/main.");
}

static bool commit(const Call *call, const json_t *plan G_GNUC_UNUSED, GStrvBuilder *argv, GError **error)
{
    g_autofree char *message = g_strstrip(g_strdup(arg_text(call, "message") ?: ""));
    g_strv_builder_add(argv, "commit");
    return *message || fail(error, JISR_ERROR_INVALID, "A commit needs a `message`.");
}

static bool pull(const Call *call G_GNUC_UNUSED, const json_t *plan, GStrvBuilder *argv, GError **error)
{
    g_strv_builder_add_many(argv, "pull", field_text_or(plan, "remote", ""), field_text(plan, "theirs"), NULL);
    return check_name(field_text(plan, "theirs"), ":*^ ", error);
}

static bool push(const Call *call G_GNUC_UNUSED, const json_t *plan, GStrvBuilder *argv, GError **error)
{
    g_strv_builder_add_many(argv, "push", field_text_or(plan, "remote", ""), field_text_or(plan, "branch", ""),
                            field_text(plan, "theirs"), NULL);
    return check_name(field_text(plan, "theirs"), ":*^ ", error);
}

static bool checkout(const Call *call, const json_t *plan, GStrvBuilder *argv, GError **error)
{
    bool restores = field_text(plan, "commit");
    if (restores && arg_flag(call, "create"))
        return fail(error, JISR_ERROR_INVALID, "Give `paths` to restore files, or `create` to start a branch.");
    const char *ref = restores ? field_text(plan, "commit") : arg_text(call, "ref");
    g_strv_builder_add_many(argv, restores ? "restore" : arg_flag(call, "create") ? "create" : "switch", ref, NULL);
    return check_name(ref, ":*", error);
}

static const Action actions[] = {
    { "commit", WORDS("message", "paths"), commit, .only_store = true },
    { "pull", WORDS("ref"), pull },
    { "push", WORDS("ref"), push },
    { "checkout", WORDS("ref", "paths", "create"), checkout },
};

static const Action *action_of(const Call *call)
{
    const Action *action = actions;
    while (!field_is(call->args, "action", action->name))
        action++;
    return action;
}

/* A pull that ignored `paths` would change more than was asked. */
static bool needs(Call *call, GError **error)
{
    const Action *action = action_of(call);
    for (const char *const *name = WORDS("ref", "paths", "message", "create"); *name; name++) {
        const json_t *value = json_object_get(call->args, *name);
        if ((json_string_length(value) || json_array_size(value) || json_is_true(value)) &&
            !g_strv_contains(action->takes, *name))
            return fail(error, JISR_ERROR_INVALID, "%s takes no `%s`.", action->name, *name);
    }
    if (action->words != push)
        return true;
    call->change_kind = change_kind_push.name;
    return call_needs(call, error, "git:push");
}

/* Otherwise a chain could write a command into that file, and run it with leave to change files alone. */
static bool check_settings(Call *call, const json_t *plan, GError **error)
{
    const char *file = field_text(plan, "open_settings");
    if (!file || call_needs(call, error, "shell"))
        return true;
    g_prefix_error(error, "Git would run a program named in %s, which the file tools can change. ", file);
    return false;
}

/* The folders that git may write. A push gets all that the scope has, since its remote may be a folder too. */
static json_t *folders_for(Call *call, const Action *action, const json_t *plan, GError **error)
{
    const char *store = field_text_or(plan, "common_dir", ""), *top = field_text_or(plan, "repo", "");
    if (action->words == push)
        return json_array();
    if ((!action->only_store && !call_needs(call, error, "path:%s", top)) || !call_needs(call, error, "path:%s", store))
        return NULL;
    return json_pack("[s, s*]", store, action->only_store ? NULL : top);
}

static json_t *lists_of(const json_t *plan)
{
    json_t *files = json_array();
    for (const char *const *name = WORDS("take", "drop"); *name; name++)
        json_array_append_new(files, json_pack("{s:s, s:s}", "path", *name, "base64", field_text_or(plan, *name, "")));
    return files;
}

static json_t *describe(json_t *result, const json_t *plan)
{
    if (!result)
        return NULL;
    field_copy(result, plan, "repo", "hidden", "untracked", NULL);
    if (field_int(result, "exit_code", 0) != 0)
        field_set_text(result, "note",
                       "git failed; its output says why. Whatever it changed first is recorded in this change.");
    return result;
}

static json_t *git_write(Call *call, GError **error)
{
    const Action *action = action_of(call);
    json_auto_t *plan = call_read(call, "git", call->args, NULL, NULL, error);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "sh", "-c", asset_find("gateway/tools/git/assets/write.sh")->data, "git_write",
                            NULL);
    json_auto_t *folders = plan && check_settings(call, plan, error) && action->words(call, plan, builder, error)
                               ? folders_for(call, action, plan, error)
                               : NULL;
    if (!folders)
        return NULL;
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autofree char *title = g_strconcat("git ", action->name, NULL);
    const char *message = arg_text(call, "message") ?: "";
    g_autoptr(GBytes) input = g_bytes_new(message, strlen(message));
    json_auto_t *files = lists_of(plan);
    json_auto_t *env = json_pack("{s:s, s:s}", "GIT_DIR", field_text_or(plan, "git_dir", ""), "GIT_WORK_TREE",
                                 field_text_or(plan, "repo", ""));
    ChangeCommand command = {
        .argv = (const char *const *)argv,
        .title = title,
        .cwd = field_text(plan, "repo"),
        .input = input,
        .env = env,
        .user = field_text(plan, "user"),
        .paths = folders,
        .files = files,
        .no_dump = true,
        .terms.timeout_s = SECONDS_MOST,
    };
    return describe(change_run(call, &command, error), plan);
}

static json_t *settle(Gateway *gateway, Host *host, const json_t *change, const Deadline *deadline, GError **error)
{
    return change_kind_command.settle(gateway, host, change, deadline, error);
}

const ChangeKind change_kind_push = {
    .name = "push",
    .settle = settle,
    .why_not = "is a push, which cannot be undone; push a commit that reverts it",
};

const Tool tool_git_write = {
    .name = "git_write",
    .title = "Change a git repository",
    .summary = "commit tracked changes, or paths; pull fast-forward; checkout ref, or restore paths from it; push "
               "(scope git:push). Scope: the repository's path.",
    .effect = EFFECT_WRITE,
    .flags = TOOL_HOST | TOOL_SLOW | TOOL_OPEN_WORLD,
    .params = PARAMS({ "action", PARAM_TEXT, REQUIRED, "What to do.", CHOICES("commit", "pull", "push", "checkout") },
                     { "repo", PARAM_TEXT, OPTIONAL, "A folder in the repository; the working folder by default." },
                     { "ref", PARAM_TEXT, OPTIONAL, "What to check out; for pull and push, BRANCH or REMOTE/BRANCH." },
                     { "paths", PARAM_TEXTS, OPTIONAL, "Files or folders to commit or restore, from the top." },
                     { "message", PARAM_TEXT, OPTIONAL, "The commit's message." },
                     { "create", PARAM_FLAG, OPTIONAL, "checkout starts the branch `ref` at the present commit." }),
    .needs = needs,
    .change_kind = "command",
    .run = git_write,
};
