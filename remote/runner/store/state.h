/* What a path holds, in enough detail to make it again; and one path's part in a change. Times are not kept: a
 * restored file must look new, or caches built from the undone version would outlive it. */
#pragma once
#include "remote/runner/store/store.h"

#include <sys/stat.h>

/* As `xattrs`: whatever the system gives a new file in that folder. */
#define XATTRS_INHERITED "*"

typedef struct {
    mode_t mode; /* type and permissions; 0 if nothing is there */
    uid_t uid;
    gid_t gid;
    guint64 size;         /* of a file; a device's number */
    guint64 shared_inode; /* of a file that has other names too, else 0 */
    Digest digest;        /* of a file; empty if its content was not read */
    char *target;         /* of a link */
    char *xattrs;         /* see xattr.h; NULL for none */
} State;

void state_clear(State *state);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(State, state_clear)
void state_assign(State *to, const State *from);

/* The same type, with the same content or target. Content that was not read equals any. */
bool state_same_content(const State *a, const State *b);
/* And the same mode, owner and extended attributes. */
bool state_same(const State *a, const State *b);

typedef enum { STATE_METADATA, STATE_HASHED, STATE_SAVED } StateDepth;

/* Reads what `name` in `folder` is, following no link. Nothing there is a state too. `path` is for messages, and
 * `work` for STATE_SAVED. *state must be valid, and is replaced. */
bool state_read_at(StoreWork *work, int folder, const char *name, const char *path, StateDepth depth, State *state,
                   GError **error);
/* The same for a physical path. One that now leads through a link or a file holds nothing. */
bool state_read(StoreWork *work, const char *path, StateDepth depth, State *state, GError **error);
/* The metadata of what `fd` is open on. */
bool state_describe(int fd, const char *path, State *state, GError **error);

typedef struct {
    char *path; /* physical; any bytes */
    State before, after;
    char *from;    /* for a move: the path that is renamed to `path`, where nothing was before */
    bool in_place; /* the file keeps its inode */

    /* Not recorded. */
    char *source; /* where `before` is to be found, if earlier moves of the same change have yet to bring it */
    GBytes *old_bytes, *new_bytes; /* content that is at hand; without `new_bytes` it comes from the store */
} Entry;

Entry *entry_new(const char *path, const State *before, const State *after);
void entry_free(Entry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entry, entry_free)
/* An empty array that owns its entries. */
GPtrArray *entries_new(void);

/* Whether the path is left empty, or stops being a folder. */
bool entry_removes(const Entry *entry);
/* For g_ptr_array_sort: an order in which entries without moves can be applied. Removals come first, from the leaves
 * up; then the rest, from the top down. */
int entries_compare(const void *a, const void *b);

/* Adds an entry for `path` and for all that lies beneath it, folders first, each with the same state before and
 * after. Refuses what no tool may touch, and other file systems mounted inside. */
typedef struct View View;
bool entries_add_tree(GPtrArray *entries, StoreWork *work, const View *view, const char *path, StateDepth depth,
                      GError **error);
