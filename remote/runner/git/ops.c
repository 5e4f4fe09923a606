/* "git" takes {"action"; "repo"; "ref"; "paths"[]; "offset"; "limit"} and answers as actions.h says, with "repo". */
#include "remote/runner/git/actions.h"

static const struct {
    const char *name;
    GitAction *run;
} actions[] = {
    { "status", git_status },
    { "diff", git_diff },
    { "log", git_log },
    { "show", git_show },
    { "branch", git_branch },
    { "blame", git_blame },
    { "commit", git_plan_commit },
    { "checkout", git_plan_checkout },
    { "pull", git_plan_remote },
    { "push", git_plan_remote },
};

static json_t *git(Request *request, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++) {
        if (!field_is(request->args, "action", actions[i].name))
            continue;
        g_autoptr(Repo) repo = repo_open(request, error);
        json_auto_t *reply = json_object();
        field_set_text(reply, "repo", repo ? repo->top : NULL);
        return repo && actions[i].run(repo, reply, error) ? g_steal_pointer(&reply) : NULL;
    }
    return fail_null(error, JISR_ERROR_INVALID, "There is no such git action.");
}

const Op git_ops[] = {
    { "git", git },
    { 0 },
};
