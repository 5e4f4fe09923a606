/* Files that a command filled with the exact content of a hidden one. Something may depend on their names, so they
 * stay where they are, and a list in the store hides them. A path is hidden only while it has the size of the copy, so
 * it comes back into view with other content, and its past states stay hidden in diffs. */
#pragma once
#include "base/error.h"

#include <sys/stat.h>

/* In the store. Each entry is "SIZE PATH" and a NUL, oldest first. */
#define COPIES_FILE "v1/copies"
#define COPIES_KEPT 10000

typedef struct Copies Copies;

/* A store that cannot be entered has no list, so reads still work. A list that is there and cannot be read is an error.
 */
Copies *copies_load(const char *store, GChecksum *checksum, GError **error);
void copies_free(Copies *copies);

/* `copies` may be NULL. `status` is NULL if it has not been taken. */
bool copies_hold(const Copies *copies, const char *path, const struct stat *status);

/* Durably adds {path: size as a guint64 *}. The caller holds the store's lock. */
bool copies_add(const char *store, GHashTable *sizes);
