#include "remote/runner/git/repo.h"

#include "base/fd.h"
#include "base/text.h"
#include "remote/runner/access/place.h"
#include "remote/runner/access/trail.h"
#include "remote/runner/process/command.h"

#include <fcntl.h>
#include <unistd.h>

#define COMPLAINT_LIMIT 1000
#define GIT_FILE_PREFIX "gitdir: "

/* The folder that a one-line file of git's names after `prefix`, or NULL. */
static char *folder_named_in(const char *folder, const char *name, const char *prefix)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    auto_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char line[PATH_MAX] = "";
    if (fd < 0 || read(fd, line, sizeof line - 1) <= 0 || !g_str_has_prefix(line, prefix))
        return NULL;
    g_autofree char *named = g_canonicalize_filename(g_strchomp(line + strlen(prefix)), folder);
    return trail_physical(named);
}

static bool holds(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static bool find_top(Repo *repo, GError **error)
{
    g_autoptr(Place) place = place_find(repo->view, field_text_or(repo->request->args, "repo", "."), 0, error);
    if (!place)
        return false;
    for (repo->top = g_strdup(place->path); *repo->top && view_root_of(repo->view, repo->top);
         *strrchr(repo->top, '/') = '\0')
        if (holds(repo->top, ".git"))
            return true;
    return fail(error, JISR_ERROR_NOT_FOUND,
                "%s is in no git repository that lies under a root. Give `repo`; if its .git is above the roots, only "
                "the owner can add that folder, in this host's ROOTS setting.",
                place->path);
}

/* The sandbox opens this folder whole, so a link or a .git file must not lead just anywhere. */
static bool check_store(const Repo *repo, const char *folder, const char *sign, GError **error)
{
    return (view_root_of(repo->view, folder) && !view_forbids(repo->view, folder) && holds(folder, sign)) ||
           fail(error, JISR_ERROR_OUTSIDE_ROOTS,
                "%s/.git is not a repository that this account can read under the roots. See to its permissions, or "
                "ask the owner to add where it leads to this host's ROOTS setting.",
                repo->top);
}

static bool find_store(Repo *repo, GError **error)
{
    g_autofree char *entry = g_build_filename(repo->top, ".git", NULL);
    repo->git_dir = folder_named_in(repo->top, ".git", GIT_FILE_PREFIX) ?: trail_physical(entry);
    repo->common_dir = folder_named_in(repo->git_dir, "commondir", "") ?: g_strdup(repo->git_dir);
    return check_store(repo, repo->git_dir, "HEAD", error) && check_store(repo, repo->common_dir, "objects", error);
}

static void add_setting(Repo *repo, const char *name, const char *value)
{
    g_ptr_array_add(repo->options, g_strdup("-c"));
    g_ptr_array_add(repo->options, g_strconcat(name, "=", value, NULL));
}

/* No one setting turns filters off, so each is emptied by name. */
static bool disarm(Repo *repo, GError **error)
{
    add_setting(repo, "core.hooksPath", "/dev/null");
    add_setting(repo, "core.fsmonitor", "");
    add_setting(repo, "core.quotePath", "false");
    add_setting(repo, "log.showSignature", "false");
    Git git = { WORDS("config", "-z", "--name-only", "--get-regexp", "^filter\\."), .may_say_no = true };
    g_autoptr(GString) names = repo_run(repo, &git, error);
    if (!names)
        return false;
    FOR_FIELD(name, names) {
        if (strchr(name, '=') || !g_utf8_validate(name, -1, NULL))
            return fail(error, JISR_ERROR_REFUSED,
                        "This repository has a filter whose name git cannot be told to ignore, so nothing was run. "
                        "The owner must rename it in .git/config.");
        add_setting(repo, name, "");
    }
    return true;
}

static bool take_paths(Repo *repo, GError **error)
{
    const json_t *given = json_object_get(repo->request->args, "paths");
    char **next = repo->paths = g_new0(char *, json_array_size(given) + 1);
    FOR_TEXT(path, given)
        if (!(*next++ = repo_path(repo, path, error)))
            return false;
    return true;
}

Repo *repo_open(Request *request, GError **error)
{
    g_autoptr(Repo) repo = g_new0(Repo, 1);
    repo->request = request;
    repo->options = g_ptr_array_new_null_terminated(1, g_free, true);
    repo->view = view_open(request->runner->rules, error);
    return repo->view && find_top(repo, error) && find_store(repo, error) && take_paths(repo, error) &&
                   disarm(repo, error)
               ? g_steal_pointer(&repo)
               : NULL;
}

void repo_free(Repo *repo)
{
    view_free(repo->view);
    g_free(repo->top);
    g_free(repo->git_dir);
    g_free(repo->common_dir);
    g_ptr_array_unref(repo->options);
    g_strfreev(repo->paths);
    g_free(repo);
}

/* A repository that is named outright may belong to any account. */
static json_t *environment(const Repo *repo)
{
    static const char *const fixed[][2] = {
        { "HOME", "/nonexistent" },       { "GIT_CONFIG_NOSYSTEM", "1" },    { "GIT_OPTIONAL_LOCKS", "0" },
        { "GIT_LITERAL_PATHSPECS", "1" }, { "GIT_NO_REPLACE_OBJECTS", "1" }, { "GIT_ALLOW_PROTOCOL", "none" },
    };
    json_t *env = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        field_set_text(env, fixed[i][0], fixed[i][1]);
    field_set_text(env, "GIT_DIR", repo->git_dir);
    field_set_text(env, "GIT_WORK_TREE", repo->top);
    return env;
}

static GStrv argv_of(const Repo *repo, const Git *git)
{
    const char *const *const parts[] = { WORDS("git", "--no-pager"),
                                         (const char *const *)repo->options->pdata,
                                         git->words,
                                         git->revisions,
                                         git->paths ? WORDS("--") : NULL,
                                         git->paths };
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i])
            g_strv_builder_addv(builder, (const char **)parts[i]);
    return g_strv_builder_end(builder);
}

GString *repo_run(const Repo *repo, const Git *git, GError **error)
{
    g_auto(GStrv) argv = argv_of(repo, git);
    json_auto_t *env = environment(repo);
    g_autoptr(GBytes) input = git->input ? g_bytes_new_static(git->input, strlen(git->input)) : NULL;
    Command command = {
        .argv = (const char *const *)argv,
        .cwd = repo->top,
        .input = input,
        .env = env,
        .limit = COMMAND_OUTPUT_LIMIT,
        .exceptions.readable = WORDS(repo->git_dir, repo->common_dir, git->compares_only ? repo->top : NULL),
    };
    Deadline deadline = command_patience(&repo->request->deadline, G_MAXINT32);
    g_auto(Outcome) outcome = { 0 };
    if (!command_run(repo->request->runner, &command, &deadline, &outcome, error))
        return NULL;
    if (field_flag(outcome.facts, "timed_out"))
        return fail_null(error, JISR_ERROR_TIMEOUT, "git %s did not finish in time. Name fewer `paths`, or call again.",
                         git->words[0]);
    if (field_flag(outcome.facts, "stdout_omitted"))
        return fail_null(error, JISR_ERROR_TOO_LARGE, "git %s printed more than %zu MiB. Name fewer `paths`.",
                         git->words[0], COMMAND_OUTPUT_LIMIT >> 20);
    if (outcome_succeeded(&outcome) || (git->may_say_no && field_int(outcome.facts, "exit_code", -1) == 1))
        return g_steal_pointer(&outcome.out);
    g_autofree char *complaint = text_shorten(g_strstrip(outcome.err->str), COMPLAINT_LIMIT);
    return fail_null(error, JISR_ERROR_FAILED, "git %s failed in %s. %s", git->words[0], repo->top, complaint);
}

char *repo_ask(const Repo *repo, const char *const *words, GError **error)
{
    GString *answer = repo_run(repo, &(Git){ words, .may_say_no = true }, error);
    return answer ? g_strchomp(g_string_free(answer, false)) : NULL;
}

char *repo_commit(const Repo *repo, const char *ref, GError **error)
{
    g_autofree char *peeled = g_strconcat(ref, "^{commit}", NULL);
    g_autofree char *id =
        strchr("-^", *ref) ? g_strdup("") : repo_ask(repo, WORDS("rev-parse", "--quiet", "--verify", peeled), error);
    if (id && !g_ascii_isxdigit(*id))
        return fail_null(error, JISR_ERROR_NOT_FOUND,
                         "\"%.200s\" names no commit in %s. Give a branch, a tag or a commit's id; the actions "
                         "\"branch\" and \"log\" of git_read list them. A file is named as REV:path.",
                         ref, repo->top);
    return g_steal_pointer(&id);
}

char *repo_path(const Repo *repo, const char *given, GError **error)
{
    g_autofree char *path = g_canonicalize_filename(given, repo->top);
    if (!path_within(path, repo->top)) {
        g_autofree char *named = path;
        path = trail_physical(named);
    }
    if (!path_within(path, repo->top))
        return fail_null(error, JISR_ERROR_INVALID, "%s is outside the repository. Give paths from its top, %s.", given,
                         repo->top);
    return g_strdup(path[strlen(repo->top)] ? path + strlen(repo->top) + 1 : ".");
}

bool repo_hides(const Repo *repo, const char *path)
{
    g_autofree char *whole = g_build_filename(repo->top, path, NULL);
    struct stat status;
    if (lstat(whole, &status) == 0)
        return view_hides(repo->view, whole, &status);
    /* Git does not record whether a file was private. */
    return view_heeds_mode(repo->view, whole) || view_hides(repo->view, whole, &(struct stat){ .st_mode = S_IFREG });
}

const char *repo_unfinished(const Repo *repo)
{
    static const char *const signs[][2] = {
        { "rebase-merge", "rebase" },          { "rebase-apply", "rebase" }, { "MERGE_HEAD", "merge" },
        { "CHERRY_PICK_HEAD", "cherry-pick" }, { "REVERT_HEAD", "revert" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (holds(repo->git_dir, signs[i][0]))
            return signs[i][1];
    return NULL;
}
