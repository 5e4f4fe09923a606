#include "remote/runner/access/copies.h"

#include <errno.h>

struct Copies {
    char *text;
    GHashTable *entries, *paths; /* both point into the text */
};

static char *entry_for(const char *path, guint64 size)
{
    return g_strdup_printf("%" G_GUINT64_FORMAT " %s", size, path);
}

static char *read_list(const char *file, gsize *ret_size, GError **error)
{
    char *text = NULL;
    struct stat status;
    *ret_size = 0;
    if (stat(file, &status) < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
        return g_strdup("");
    if (!g_file_get_contents(file, &text, ret_size, NULL))
        return fail_null(
            error, JISR_ERROR_REFUSED,
            "%s cannot be read, so nothing is shown: it lists copies of hidden files. The owner must make it "
            "readable, or remove it.",
            file);
    return text;
}

Copies *copies_load(const char *store, GChecksum *checksum, GError **error)
{
    g_autofree char *file = g_build_filename(store, COPIES_FILE, NULL);
    gsize size = 0;
    char *text = read_list(file, &size, error);
    if (!text)
        return NULL;
    Copies *copies = g_new(Copies, 1);
    *copies = (Copies){ text, g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_new(g_str_hash, g_str_equal) };
    g_checksum_update(checksum, (const guchar *)copies->text, (gssize)size);
    for (char *entry = copies->text; entry < copies->text + size; entry += strlen(entry) + 1) {
        g_hash_table_add(copies->entries, entry);
        g_hash_table_add(copies->paths, entry + strcspn(entry, "/"));
    }
    return copies;
}

void copies_free(Copies *copies)
{
    if (!copies)
        return;
    g_hash_table_unref(copies->entries);
    g_hash_table_unref(copies->paths);
    g_free(copies->text);
    g_free(copies);
}

bool copies_hold(const Copies *copies, const char *path, const struct stat *status)
{
    struct stat now;
    if (!copies || g_hash_table_size(copies->paths) == 0 || !g_hash_table_contains(copies->paths, path) ||
        (!status && lstat(path, &now) < 0))
        return false;
    status = status ?: &now;
    g_autofree char *entry = entry_for(path, status->st_size);
    return S_ISREG(status->st_mode) && g_hash_table_contains(copies->entries, entry);
}

/* An entry that is there already is added again, since only a changed list makes the sandbox look anew. */
bool copies_add(const char *store, GHashTable *sizes)
{
    g_autofree char *file = g_build_filename(store, COPIES_FILE, NULL);
    gsize size = 0;
    g_autofree char *old = read_list(file, &size, NULL);
    if (!old)
        return false;
    const char *kept = old + size;
    for (guint count = g_hash_table_size(sizes); kept > old && count < COPIES_KEPT; count++) {
        const char *end_before = memrchr(old, '\0', kept - old - 1);
        kept = end_before ? end_before + 1 : old;
    }
    g_autoptr(GString) text = g_string_new_len(kept, old + size - kept);
    GHashTableIter each;
    g_hash_table_iter_init(&each, sizes);
    for (void *path, *bytes; g_hash_table_iter_next(&each, &path, &bytes);) {
        g_autofree char *entry = entry_for(path, *(const guint64 *)bytes);
        g_string_append_len(text, entry, (gssize)strlen(entry) + 1);
    }
    return g_file_set_contents_full(file, text->str, (gssize)text->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, NULL);
}
