/* What a repository's history says about hidden files: which contents they ever had, and which visible names they bore
 * before or after a rename. Each commit is examined once in a runner's life. Safe from any thread. */
#pragma once
#include "remote/runner/git/repo.h"

/* One changed file, pointing into what git printed with --raw -z --no-abbrev. */
typedef struct {
    const char *head;   /* modes, ids and status */
    const char *source; /* of a rename or a copy; else NULL */
    const char *path;
    char status;
} Delta;

/* Returns an array of Delta, which borrows `raw`. */
GArray *deltas_parse(const GString *raw);

typedef struct Past Past;

/* Covers every ref, reflog and stash, and all that leads to `commits`. Work done before a timeout is kept. */
Past *past_open(const Repo *repo, const char *const *commits, GError **error);
void past_close(Past *past);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Past, past_close)

/* Whether the content of `path` may not be shown. `ids` holds its blobs, among other words. */
bool past_withholds(Past *past, const Repo *repo, const char *path, const char *ids);
