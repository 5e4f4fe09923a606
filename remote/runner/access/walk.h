/* The one tree walker. It descends through descriptors, never follows a link, and judges each entry by the rules as it
 * goes. With one thread a folder's entries come right after it. Entries that vanish meanwhile are passed over. */
#pragma once
#include "base/clock.h"
#include "remote/runner/access/rules.h"

#define WALK_DEPTH_LIMIT 200
#define WALK_THREAD_LIMIT 8

typedef enum {
    WALK_HIDDEN = 1 << 0,  /* visit hidden entries too; WALK_SKIP keeps out of a hidden folder, WALK_ON enters it */
    WALK_STATUS = 1 << 1,  /* stat each entry, which also finds hard links to hidden files */
    WALK_SORTED = 1 << 2,  /* take a folder's entries in byte order */
    WALK_THREADS = 1 << 3, /* call back from several threads at once, in no fixed order */
} WalkFlags;

typedef enum { WALK_ON, WALK_SKIP, WALK_STOP } WalkStep;

/* Valid during the callback. */
typedef struct {
    const char *path;          /* physical */
    const char *relative;      /* its part below the start */
    const char *name;          /* its last component */
    int folder;                /* descriptor of the folder that holds it */
    mode_t type;               /* S_IFREG, S_IFDIR, S_IFLNK and so on */
    const struct stat *status; /* never NULL with WALK_STATUS */
    bool hidden;               /* view_forbids tells whether it is forbidden too */
    unsigned depth;            /* 1 for the start's own entries */
    unsigned thread;           /* below WALK_THREAD_LIMIT, for state that needs no lock */
    void *context;             /* what `enter` returned for its folder */
} WalkEntry;

typedef struct WalkFolder WalkFolder;

typedef struct {
    const View *view; /* NULL hides nothing */
    WalkFlags flags;
    const Deadline *deadline; /* or NULL */
    void *data;
    WalkStep (*visit)(const WalkEntry *entry, void *data);

    /* The rest is optional. */

    /* Told of a folder that cannot be listed or lies too deep, or an entry that cannot be examined, with errno.
     * Without it they are passed over, which a guard must not allow. Returning false stops the walk. */
    bool (*failed)(const char *path, int problem, void *data);
    /* Called before a folder's entries, the start's too, with the context of the folder above (or NULL). */
    void *(*enter)(const WalkFolder *folder, const char *path, int fd, void *above, void *data);
    /* Called with a context that differs from the one above, once all beneath its folder has been visited. */
    GDestroyNotify leave;
} Walk;

/* Visits all that lies beneath the folder at the physical `path`. `fd` is any descriptor of that folder, which stays
 * the caller's, or -1 to have it opened. Fails if it cannot be listed, or at the deadline; a stop is a success. */
bool walk_tree(const Walk *walk, const char *path, int fd, GError **error);

/* Whether the folder has an entry of that name. It costs no system call. */
bool walk_folder_has(const WalkFolder *folder, const char *name);

/* Orders paths as a sorted walk with one thread meets them. */
int walk_compare(const char *a, const char *b);
