/* Tells without reading a file that it has not changed. Manifests hold stamps as they lie in memory. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* If all this is as it was, so is the entry: no call can alter a file and leave its change time. */
typedef struct {
    guint64 device, inode, size;
    gint64 changed, modified; /* nanoseconds */
    guint32 mode, uid, gid, links;
} Stamp;

Stamp stamp_of(const struct stat *status);
bool stamp_same(const Stamp *a, const Stamp *b);

/* Whether it was taken so long after the last change that another would have changed it. `taken` is a clock_now() from
 * before it was. */
bool stamp_is_settled(const Stamp *stamp, gint64 taken);
