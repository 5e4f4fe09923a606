/* The rules laid over the tree as it stood at one moment: where the roots lead, what each .jisrignore says, and under
 * which other names links make things known. Immutable, shared between calls, and private to this folder. */
#pragma once
#include "remote/runner/access/copies.h"
#include "remote/runner/access/patterns.h"
#include "remote/runner/access/rules.h"

/* The owner's settings, with absolute paths that may hold links. */
typedef struct {
    GStrv roots, own;
    char *cwd;
    char *store; /* or NULL */
    Patterns *built_in, *hide, *show;
} PolicySettings;

typedef struct {
    GStrv roots;
    char *cwd;
    char *fingerprint;

    GPtrArray *forbidden;     /* paths, each with all beneath it */
    GHashTable *hidden_paths; /* where links with hidden names lead */
    GArray *hide, *show;      /* of Layer */
    GArray *hide_anywhere;    /* the owner's list, laid over the whole system */
    GPtrArray *lists;         /* the Patterns of each .jisrignore */
    GArray *stamps;           /* what must not have changed */
    Copies *copies;
    GPtrArray *deep_links;
    gint64 deep_links_expire;
} Policy;

/* Takes over what is still good of `previous`, which may be NULL. */
Policy *policy_new(const PolicySettings *settings, const Policy *previous, GError **error);
Policy *policy_acquire(Policy *policy);
void policy_release(Policy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Policy, policy_release)

/* Costs two stat calls for each root, two for a working folder that is not one, and one for the list of copies. */
bool policy_is_current(const Policy *policy);

/* Each judges the entry alone, and not the folders above it. `type` is as for view_hides_entry. */
bool policy_hides(const Policy *policy, const char *path, mode_t type);
bool policy_shows(const Policy *policy, const char *path, mode_t type);
