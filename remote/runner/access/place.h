/* The only way from a path that a caller named to a file. The path is resolved through descriptors, the rules are
 * applied to what was really reached, and all later work goes through `folder` and `name` without following links,
 * so a link swapped in meanwhile leads nowhere. */
#pragma once
#include "remote/runner/access/rules.h"
#include "remote/runner/op.h"

typedef struct {
    char *path;       /* physical */
    const char *name; /* its last component; "." for the root folder */
    int folder;       /* O_PATH descriptor of the folder that holds it; -1 if that is missing (PLACE_MISSING_FOLDERS) */
    bool exists;
    struct stat status; /* of the entry itself, if it exists */
    bool hidden;        /* it, or a link on the way to it; only with PLACE_HIDDEN */
} Place;

typedef enum {
    PLACE_KEEP_LINK = 1 << 0,       /* mean a final symbolic link itself, not its target */
    PLACE_MISSING = 1 << 1,         /* the entry need not exist */
    PLACE_MISSING_FOLDERS = 1 << 2, /* nor need the folders above it */
    PLACE_HIDDEN = 1 << 3,          /* admit a hidden path, though not a forbidden one; the caller shows none of it */
} PlaceFlags;

/* For reading. A relative path starts at the working folder. Fails with JISR_ERROR_OUTSIDE_ROOTS, _HIDDEN or
 * _NOT_FOUND, and the first two do not reveal whether the path exists. */
Place *place_find(const View *view, const char *path, PlaceFlags flags, GError **error);

/* For changing: it must also lie under a root, and under a "path:" entry of the permit (JISR_ERROR_OUT_OF_SCOPE).
 * A permit without a chain is the owner's, and covers every root. */
Place *place_find_writable(const View *view, const Permit *permit, const char *path, PlaceFlags flags, GError **error);

/* The same rules for a physical path that was recorded earlier and is not followed. A hidden one passes. */
bool place_check_writable(const View *view, const Permit *permit, const char *physical, GError **error);

/* Opens the very regular file that was found, with O_RDONLY, O_WRONLY or O_RDWR. Refuses FIFOs and devices without
 * opening them. Returns -1 on failure. */
int place_open(const Place *place, int access, GError **error);

/* Opens the very folder that was found, for reading. Returns -1 on failure. */
int place_open_folder(const Place *place, GError **error);

void place_free(Place *place);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Place, place_free)
