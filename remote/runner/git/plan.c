/* What git_write must know before it runs: whose repository it is, and which paths, branch and remote are meant. */
#include "remote/runner/git/actions.h"
#include "remote/runner/roster.h"

#include <stdlib.h>
#include <unistd.h>

/* The settings through which a write runs a program, as git spells their names. */
#define PROGRAM_SETTINGS                                                                                  \
    ("^(filter\\.|credential\\..*helper$|gpg\\..*(program|command)$|core\\.(sshcommand|askpass|gitproxy|" \
     "alternaterefscommand)$|remote\\..*\\.(uploadpack|receivepack|vcs)$|hook\\.)")

/* The physical path of `file`, if the file tools could change it. */
static char *open_to_tools(const Repo *repo, const char *file)
{
    g_autofree char *whole = g_path_is_absolute(file) ? g_strdup(file) : g_build_filename(repo->top, file, NULL);
    g_autofree char *path = realpath(whole, NULL);
    return path && view_root_of(repo->view, path) && !view_hides(repo->view, path, NULL) ? g_steal_pointer(&path)
                                                                                         : NULL;
}

/* Reads go without the account's own settings, but a write has them. */
static char *include_own(const Repo *repo, const RosterEntry *user, const char *name)
{
    g_autofree char *file = user ? g_build_filename(user->home, name, NULL) : NULL;
    g_autofree char *path = file ? open_to_tools(repo, file) : NULL;
    return g_strconcat("include.path=", path ?: "/dev/null", NULL);
}

/* Adds "open_settings": a file that names a program for git to run, and that is not hidden as .git is. */
static bool find_open_settings(const Repo *repo, uid_t writer, json_t *reply, GError **error)
{
    g_autoptr(GArray) users = roster_read(ROSTER_USERS);
    g_autofree char *own = include_own(repo, roster_by_id(users, writer), ".gitconfig");
    g_autofree char *xdg = include_own(repo, roster_by_id(users, writer), ".config/git/config");
    Git git = { WORDS("-c", own, "-c", xdg, "config", "-z", "--show-origin", "--name-only", "--get-regexp",
                      PROGRAM_SETTINGS),
                .may_say_no = true };
    g_autoptr(GString) origins = repo_run(repo, &git, error);
    if (!origins)
        return false;
    FOR_FIELD(origin, origins) {
        g_autofree char *path =
            g_str_has_prefix(origin, "file:") ? open_to_tools(repo, origin + strlen("file:")) : NULL;
        field_set_text(reply, "open_settings", path);
    }
    return true;
}

/* Adds {"git_dir", "common_dir"; "user", "open_settings"}. A command already runs as the owner of its folder, unless
 * that is root. */
static bool begin(const Repo *repo, json_t *reply, GError **error)
{
    const char *unfinished = repo_unfinished(repo);
    if (unfinished)
        return fail(
            error, JISR_ERROR_CONFLICT,
            "A %s is unfinished in %s, so nothing was done. Ask the owner, or finish or abort it with shell_run.",
            unfinished, repo->top);
    field_set_text(reply, "git_dir", repo->git_dir);
    field_set_text(reply, "common_dir", repo->common_dir);
    struct stat top = { 0 }, store = { 0 };
    if (geteuid() == 0 && stat(repo->top, &top) == 0 && top.st_uid == 0 && stat(repo->git_dir, &store) == 0 &&
        store.st_uid != 0)
        field_set_format(reply, "user", "%u:%u", store.st_uid, store.st_gid);
    return find_open_settings(repo, geteuid() ?: top.st_uid ?: store.st_uid, reply, error);
}

static void add_path(GString *list, const char *path)
{
    g_string_append_len(list, path, (gssize)strlen(path) + 1);
}

static void set_paths(json_t *reply, const char *key, const GString *list)
{
    g_autofree char *base64 = g_base64_encode((const guchar *)list->str, list->len);
    field_set_text(reply, key, base64);
}

static bool refuse_nothing(const char *verb, const json_t *reply, GError **error)
{
    if (field_flag(reply, "hidden"))
        return fail(error, JISR_ERROR_HIDDEN, "There is nothing to %s but hidden files, which git_write leaves alone.",
                    verb);
    return fail(error, JISR_ERROR_INVALID, "There is nothing to %s. %s", verb,
                field_flag(reply, "untracked") ? "A new file is committed only if `paths` names it or its folder."
                                               : "git_read shows what differs. Paths start at the repository's top.");
}

/* Adds "take", which is committed as it stands in the work tree, and "drop", which stops being tracked. */
bool git_plan_commit(const Repo *repo, json_t *reply, GError **error)
{
    g_autoptr(GString) status = begin(repo, reply, error) ? status_run(repo, error) : NULL;
    if (!status)
        return false;
    g_autoptr(GString) take = g_string_new(NULL);
    g_autoptr(GString) drop = g_string_new(NULL);
    FOR_FIELD(field, status) {
        Difference difference;
        if (!status_parse(field, &difference))
            continue;
        const char *path = difference.path;
        if (difference.conflict)
            return fail(error, JISR_ERROR_CONFLICT,
                        "Some files have unresolved conflicts. Resolve and stage them with shell_run first.");
        if (difference.staged == 'D')
            add_path(drop, path);
        else if (difference.untracked && (!repo->paths[0] || g_str_has_suffix(path, "/")))
            reply_count(reply, "untracked");
        else if (repo_hides(repo, path))
            reply_count(reply, "hidden");
        else
            add_path(take, path);
    }
    set_paths(reply, "take", take);
    set_paths(reply, "drop", drop);
    return take->len || drop->len || refuse_nothing("commit", reply, error);
}

/* With paths, adds "commit" and "take": the files among them that differ from it. */
bool git_plan_checkout(const Repo *repo, json_t *reply, GError **error)
{
    if (!begin(repo, reply, error))
        return false;
    if (!repo->paths[0])
        return true;
    g_autofree char *commit = repo_commit(repo, repo_arg(repo, "ref") ?: "HEAD", error);
    g_autoptr(Past) past = commit ? past_open(repo, WORDS(commit), error) : NULL;
    g_autoptr(GString) raw = past ? diff_list(repo, WORDS(commit), error) : NULL;
    if (!raw)
        return false;
    g_autoptr(GArray) deltas = deltas_parse(raw);
    g_autoptr(GString) take = g_string_new(NULL);
    for (guint i = 0; i < deltas->len; i++) {
        const Delta *delta = &g_array_index(deltas, Delta, i);
        if (past_withholds(past, repo, delta->path, delta->head))
            reply_count(reply, "hidden");
        else if (delta->status != 'A')
            add_path(take, delta->path);
    }
    field_set_text(reply, "commit", commit);
    set_paths(reply, "take", take);
    return take->len || refuse_nothing("restore", reply, error);
}

static char *branch_setting(const Repo *repo, const char *branch, const char *name, GError **error)
{
    g_autofree char *key = g_strconcat("branch.", branch, ".", name, NULL);
    return repo_ask(repo, WORDS("config", "--get", key), error);
}

/* `ref` is BRANCH or REMOTE/BRANCH. Only a remote that the repository already has can be meant. */
static bool choose_remote(const char *ref, char **remotes, const char *usual, json_t *reply, GError **error)
{
    for (char **remote = remotes; ref && *remote; remote++)
        if (g_str_has_prefix(ref, *remote) && ref[strlen(*remote)] == '/') {
            field_set_text(reply, "theirs", ref + strlen(*remote) + 1);
            usual = *remote;
        }
    if (!*usual)
        usual = g_strv_length(remotes) == 1 ? remotes[0] : "origin";
    field_set_text(reply, "remote", usual);
    return g_strv_contains((const char *const *)remotes, usual) ||
           fail(
               error, JISR_ERROR_NOT_FOUND,
               "This branch has no remote. The action \"branch\" of git_read lists them; give `ref` as REMOTE/BRANCH.");
}

/* Adds "branch", "remote" and "theirs": the name there. */
bool git_plan_remote(const Repo *repo, json_t *reply, GError **error)
{
    g_autofree char *head =
        begin(repo, reply, error) ? repo_ask(repo, WORDS("symbolic-ref", "-q", "HEAD"), error) : NULL;
    if (!head)
        return false;
    if (!g_str_has_prefix(head, "refs/heads/"))
        return fail(error, JISR_ERROR_CONFLICT, "%s is on no branch. Check one out first.", repo->top);
    const char *branch = head + strlen("refs/heads/");
    g_autofree char *usual = branch_setting(repo, branch, "remote", error);
    g_autofree char *upstream = usual ? branch_setting(repo, branch, "merge", error) : NULL;
    g_autofree char *names = upstream ? repo_ask(repo, WORDS("remote"), error) : NULL;
    if (!names)
        return false;
    /* A branch that was started from another must not be pushed into it unasked. */
    bool follows = *upstream && field_is(repo->request->args, "action", "pull");
    field_set_text(reply, "branch", branch);
    field_set_text(reply, "theirs", repo_arg(repo, "ref") ?: follows ? upstream : branch);
    g_auto(GStrv) remotes = g_strsplit(names, "\n", -1);
    return choose_remote(repo_arg(repo, "ref"), remotes, usual, reply, error);
}
