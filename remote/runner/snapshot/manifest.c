#include "remote/runner/snapshot/manifest.h"

#include "remote/runner/store/draft.h"

#include <fcntl.h>

#define MAGIC "jisr-m1"
#define ITEM_TEXTS 4
#define WRITE_CHUNK ((size_t)1 << 20)

typedef struct {
    char magic[8];
    guint64 count;
} Header;

Item *item_new(const char *path, const Stamp *stamp, Ruling ruling, const State *state)
{
    const State *known = state ?: &(State){ .mode = stamp->mode, .uid = stamp->uid, .gid = stamp->gid };
    const char *texts[ITEM_TEXTS] = { path, ruling.why ?: "", known->target ?: "", known->xattrs ?: "" };
    size_t length = offsetof(Item, path);
    for (size_t i = 0; i < ITEM_TEXTS; i++)
        length += strlen(texts[i]) + 1;
    length = (length + _Alignof(Item) - 1) / _Alignof(Item) * _Alignof(Item);

    Item *item = g_malloc0(length);
    item->length = length;
    item->class = ruling.class;
    item->read = state != NULL;
    item->stamp = *stamp;
    item->stamp.mode = known->mode;
    item->stamp.uid = known->uid;
    item->stamp.gid = known->gid;
    item->stamp.size = state ? state->size : stamp->size;
    item->digest = known->digest;
    char *end = item->path;
    for (size_t i = 0; i < ITEM_TEXTS; i++)
        end = g_stpcpy(end, texts[i]) + 1;
    return item;
}

static const char *next_text(const char *text)
{
    return text + strlen(text) + 1;
}

const char *item_why(const Item *item)
{
    return next_text(item->path);
}

void item_state(const Item *item, State *state)
{
    const Stamp *stamp = &item->stamp;
    const char *target = next_text(item_why(item));
    const char *xattrs = next_text(target);
    state_assign(state, &(State){ .mode = stamp->mode,
                                  .uid = stamp->uid,
                                  .gid = stamp->gid,
                                  .size = stamp->size,
                                  .shared_inode = S_ISREG(stamp->mode) && stamp->links > 1 ? stamp->inode : 0,
                                  .digest = item->digest,
                                  .target = *target ? (char *)target : NULL,
                                  .xattrs = *xattrs ? (char *)xattrs : NULL });
}

bool item_is_current(const Item *item, const Stamp *stamp)
{
    return item && item->settled && stamp_same(&item->stamp, stamp);
}

Manifest *manifest_new(void)
{
    Manifest *manifest = g_new0(Manifest, 1);
    manifest->items = g_ptr_array_new();
    manifest->owned = g_ptr_array_new_with_free_func(g_free);
    return manifest;
}

void manifest_free(Manifest *manifest)
{
    if (!manifest)
        return;
    g_ptr_array_unref(manifest->items);
    g_ptr_array_unref(manifest->owned);
    g_clear_pointer(&manifest->index, g_hash_table_unref);
    g_clear_pointer(&manifest->file, g_mapped_file_unref);
    g_free(manifest);
}

static bool is_whole(const Item *item, size_t room)
{
    if (room < sizeof(Item) || item->length > room || item->length < sizeof(Item) || item->length % _Alignof(Item))
        return false;
    const char *at = item->path;
    for (size_t i = 0; i < ITEM_TEXTS; i++, at++)
        if (!(at = memchr(at, '\0', (const char *)item + item->length - at)))
            return false;
    return item->path[0] == '/' && !item->digest.hex[sizeof item->digest.hex - 1];
}

Manifest *manifest_load(int folder, const char *name)
{
    auto_fd int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    g_autoptr(Manifest) manifest = manifest_new();
    manifest->file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, false, NULL);
    size_t size = manifest->file ? g_mapped_file_get_length(manifest->file) : 0;
    if (size < sizeof(Header))
        return NULL;
    char *bytes = g_mapped_file_get_contents(manifest->file);
    const Header *header = (const void *)bytes;
    manifest->index = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t at = sizeof(Header); at < size;) {
        Item *item = (void *)(bytes + at);
        if (!is_whole(item, size - at))
            return NULL;
        g_ptr_array_add(manifest->items, item);
        g_hash_table_add(manifest->index, item->path);
        at += item->length;
    }
    bool whole = memcmp(header->magic, MAGIC, sizeof MAGIC) == 0 && header->count == manifest->items->len;
    return whole ? g_steal_pointer(&manifest) : NULL;
}

const Item *manifest_find(const Manifest *manifest, const char *path)
{
    const char *found = manifest ? g_hash_table_lookup(manifest->index, path) : NULL;
    return found ? (const void *)(found - offsetof(Item, path)) : NULL;
}

static bool write_items(const Manifest *manifest, int fd)
{
    g_autoptr(GString) chunk = g_string_new_len((const char *)&(Header){ MAGIC, manifest->items->len }, sizeof(Header));
    for (guint i = 0; i < manifest->items->len; i++) {
        const Item *item = manifest->items->pdata[i];
        if (g_string_append_len(chunk, (const char *)item, item->length)->len < WRITE_CHUNK)
            continue;
        if (!fd_write_all(fd, chunk->str, chunk->len))
            return false;
        g_string_truncate(chunk, 0);
    }
    return fd_write_all(fd, chunk->str, chunk->len);
}

bool manifest_save(const Manifest *manifest, StoreWork *work, int folder, const char *name, GError **error)
{
    g_auto(Draft) draft = draft_open(work, S_IRUSR);
    return (draft.fd >= 0 && write_items(manifest, draft.fd) && draft_install(&draft, folder, name, true)) ||
           store_fail(work, error);
}
