/* Lists and classes all that lies within a reach. It reads no content, and enters no volatile or protected folder. */
#pragma once
#include "remote/runner/snapshot/manifest.h"

/* What is larger than this is protected. A folder is measured without the protected and volatile paths in it. */
#define LARGE_FILE_BYTES ((guint64)256 << 20)
#define LARGE_FOLDER_BYTES ((guint64)1 << 30)
#define LARGE_FOLDER_ENTRIES 200000

typedef struct {
    const Runner *runner;
    const View *view;
    const json_t *reach;
    const Deadline *deadline; /* or NULL */
    /* An earlier list of the same reach, or NULL. The result borrows those of its items that are still current. */
    const Manifest *known;
    /* `known` is from just before a command: each path keeps the class that it had, and nothing is too large. */
    bool afterwards;
} Scan;

Manifest *scan_tree(const Scan *scan, GError **error);
