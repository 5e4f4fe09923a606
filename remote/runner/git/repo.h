/* A repository under a root, and git run on it in the read-only sandbox with its .git opened. No program that the
 * repository's configuration names is run, since it could print whatever .git holds. */
#pragma once
#include "base/text.h"
#include "remote/runner/access/rules.h"
#include "remote/runner/op.h"

typedef struct {
    Request *request;
    View *view;
    char *top, *git_dir, *common_dir; /* physical */
    GPtrArray *options;               /* git's own, which come before a command */
    GStrv paths;                      /* the request's "paths", from the top */
} Repo;

/* The repository that holds the request's "repo", or else the working folder. */
Repo *repo_open(Request *request, GError **error);
void repo_free(Repo *repo);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Repo, repo_free)

typedef struct {
    const char *const *words;
    const char *const *revisions; /* from repo_commit, so never an option */
    const char *const *paths;     /* taken literally */
    const char *input;
    bool may_say_no;    /* status 1 is an answer */
    bool compares_only; /* prints no content, so it may open the hidden files of the work tree too */
} Git;

/* Returns all of stdout. Fails with JISR_ERROR_TOO_LARGE if that is too much, and otherwise quotes git's complaint. */
GString *repo_run(const Repo *repo, const Git *git, GError **error);
/* The same as text, without its last line feed. It is empty if git says no. */
char *repo_ask(const Repo *repo, const char *const *words, GError **error);

/* The id of the commit that `ref` names. A blob or a tree is refused, because it has no path to be judged by. */
char *repo_commit(const Repo *repo, const char *ref, GError **error);

/* A path as a caller gave it, made relative to the top. "." is the top itself. */
char *repo_path(const Repo *repo, const char *given, GError **error);

/* Whether the rules hide `path`, which is relative to the top and need not exist any more. */
bool repo_hides(const Repo *repo, const char *path);

/* "merge", "rebase" or the like, if one is unfinished. */
const char *repo_unfinished(const Repo *repo);

/* Visits the fields of what git prints with -z. The loop's body may skip some with field_after. */
#define FOR_FIELD(field, text) \
    for (const char *(field) = (text)->str; (field) < (text)->str + (text)->len; (field) = field_after(text, field))

static inline const char *field_after(const GString *text, const char *field)
{
    return MIN(field + strlen(field) + 1, text->str + text->len);
}
