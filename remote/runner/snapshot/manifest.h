/* The list of what a tree held at one moment. Its file is the items as they lie in memory, so it loads without parsing.
 * It is kept among the store's pins, where the hashes that it spells out keep their blobs alive. */
#pragma once
#include "remote/runner/snapshot/classes.h"
#include "remote/runner/store/stamp.h"
#include "remote/runner/store/state.h"

typedef struct {
    guint32 length;
    guint8 class; /* a PathClass */
    bool read;    /* its state is here; for a saved file, its content is in the store too */
    bool settled; /* see stamp_is_settled */
    Stamp stamp;
    char gap; /* parts the hash from bytes that could pass for more digits */
    Digest digest;
    char path[]; /* followed by the ruling's reason, a link's target, and the extended attributes */
} Item;

/* `state` is NULL if it has not been read. Free it with g_free. */
Item *item_new(const char *path, const Stamp *stamp, Ruling ruling, const State *state);
const char *item_why(const Item *item);
void item_state(const Item *item, State *state);

/* Whether the entry that now has `stamp` is surely as the item describes it. */
bool item_is_current(const Item *item, const Stamp *stamp);

typedef struct {
    GPtrArray *items;  /* in no order; each is in `owned`, in `file`, or borrowed from another manifest */
    GPtrArray *owned;  /* of Item */
    GHashTable *index; /* by path; only in one that was loaded */
    GMappedFile *file;
} Manifest;

Manifest *manifest_new(void);
void manifest_free(Manifest *manifest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manifest, manifest_free)

/* NULL if it is missing or damaged. */
Manifest *manifest_load(int folder, const char *name);

/* `manifest` may be NULL. */
const Item *manifest_find(const Manifest *manifest, const char *path);

/* Makes the work's blobs durable, and then puts the file in place, for store_sync to finish. */
bool manifest_save(const Manifest *manifest, StoreWork *work, int folder, const char *name, GError **error);
