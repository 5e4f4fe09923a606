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

/* Whether `path` is hidden: by its own name or that of a folder above it, by its mode, or as another name of a hidden
 * file. `status` is NULL if it does not exist. Whatever is forbidden is hidden too. */
bool view_hides(const View *view, const char *path, const struct stat *status);

/* Whether no tool may touch `path` at all: Jisr's own state and store, and each .jisrignore. */
bool view_forbids(const View *view, const char *path);

/* Whether `path` lies under a root or in one of the system's readable folders. It may still be hidden. */
bool view_reaches(const View *view, const char *path);
/* Those system folders; ends with NULL. Some may be missing, or links to others. */
extern const char *const system_folders[];

/* Fails with JISR_ERROR_OUTSIDE_ROOTS, naming the roots, unless `path` is a root or lies under one. */
bool view_check_root(const View *view, const char *path, GError **error);

/* Changes whenever the roots, the working folder, a .jisrignore or the known links to hidden files do. */
const char *view_fingerprint(const View *view);

/* For a walk, which judges each entry once instead of the whole path each time. */

/* Whether what `path` holds is hidden unless it is world-readable, so that view_hides_entry needs its status. */
bool view_heeds_mode(const View *view, const char *path);

/* As view_hides, given the answer for the folder above. `type` is the S_IFMT part of the mode, or 0 if there is no
 * such entry. Without `status`, modes and hard links are not considered. */
bool view_hides_entry(const View *view, const char *path, mode_t type, const struct stat *status, bool above_hidden);
