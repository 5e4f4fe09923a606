/* The actions of the op "git", which all only read. Each adds its answer to `reply`. */
#pragma once
#include "remote/runner/git/past.h"

typedef bool GitAction(const Repo *repo, json_t *reply, GError **error);

/* Names and messages: list.c */
GitAction git_status, git_log, git_branch;
/* Content: content.c */
GitAction git_diff, git_show, git_blame;
/* What a write needs to know first: plan.c. Paths to act on are in base64, each ended by a NUL. */
GitAction git_plan_commit, git_plan_checkout, git_plan_remote;

/* One path that differs, pointing into what git printed. */
typedef struct {
    const char *path;      /* an untracked folder's ends with a slash */
    char staged, unstaged; /* git's letters, with '.' for no change */
    bool untracked, conflict;
} Difference;

/* What "git status --porcelain=v2 -z" prints for the request's paths. */
GString *status_run(const Repo *repo, GError **error);
/* False for a field that is not about a path. */
bool status_parse(const char *field, Difference *ret_difference);

/* What "git diff --raw" prints between `revisions`, or between the one and the work tree. */
GString *diff_list(const Repo *repo, const char *const *revisions, GError **error);

/* The format of a commit for commit_describe, whose last field is the subject or the whole message. */
#define COMMIT_FORMAT(message) ("--format=%h%n%aI%n%aN%n%D%n" message)
json_t *commit_describe(const char *text);

static inline const char *repo_arg(const Repo *repo, const char *name)
{
    const char *text = field_text(repo->request->args, name);
    return text && *text ? text : NULL;
}

static inline void reply_count(json_t *reply, const char *key)
{
    field_set_int(reply, key, field_int(reply, key, 0) + 1);
}
