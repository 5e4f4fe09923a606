/* Path resolution as the kernel does it, but one component at a time through descriptors, so that `path` is truly
 * the name of what `folder` holds, whatever is swapped meanwhile. It applies no rule: tools use place.h. */
#pragma once
#include "base/error.h"

#include <sys/stat.h>

/* The kernel's own limit. */
#define LINK_LIMIT 40

typedef struct {
    /* Physical. From the first component that cannot be opened it goes on as plain text. */
    GString *path;
    /* O_PATH descriptor of the folder that holds the last component, or -1 if the trail broke before it. */
    int folder;
    /* 0 if the entry exists, else errno. EXDEV stands for one of /proc's magic links, which are never followed. */
    int problem;
    bool climbed_blind; /* a ".." came after the trail broke */
    struct stat status;
    /* The links that were followed, and the folders that a ".." of the path itself left. Either may be NULL. */
    GPtrArray *links, *left;
} Trail;

/* `path` is absolute. */
Trail trail_follow(const char *path, bool keep_last_link);
void trail_clear(Trail *trail);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trail, trail_clear)

/* The physical form of an absolute path that need not exist. */
char *trail_physical(const char *path);
