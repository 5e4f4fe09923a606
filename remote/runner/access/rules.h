/* What may be seen on this host: the one rule set behind the file tools, the backups and the sandbox.
 * Paths here are physical: absolute, normal, and free of links. Safe from any thread. */
#pragma once
#include "remote/runner/runner.h"

#include <sys/stat.h>

Rules *rules_new(const json_t *hello, const char *store_path, GError **error);
void rules_free(Rules *rules);

/* The rules as they stand for one call: roots and the working folder resolved, each .jisrignore current. */
typedef struct View View;
View *view_open(Rules *rules, GError **error);
void view_free(View *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(View, view_free)

const char *view_cwd(const View *view);
const char *const *view_roots(const View *view);

/* The root that holds `path`, or NULL. */
const char *view_root_of(const View *view, const char *path);

/* Whether `path` is hidden, by its own name or that of a folder above it. `status` is NULL if it does not exist. */
bool view_hides(const View *view, const char *path, const struct stat *status);

/* Whether no tool may touch `path` at all: Jisr's own state and store, and each .jisrignore. */
bool view_forbids(const View *view, const char *path);
