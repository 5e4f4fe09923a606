/* A command may read hidden files, so `cp .env env.bak` would put a secret within reach of every read tool for good. */
#include "remote/runner/snapshot/changes.h"
#include "remote/runner/write/report.h"

#define SUFFIX ".secret"
/* Shorter content is as likely to be the same by chance. */
#define SECRET_BYTES_MIN 8

typedef struct {
    const char *hidden; /* a path that had this content */
    bool visible;       /* so had a visible one */
} Origin;

static bool is_exposed(const Changes *changes, const Entry *entry)
{
    return *entry->after.digest.hex && entry->after.size >= SECRET_BYTES_MIN &&
           !state_same_content(&entry->before, &entry->after) &&
           !state_hidden(changes->view, entry->path, &entry->after);
}

static void find_origins(const Changes *changes, GHashTable *origins)
{
    for (guint i = 0; i < changes->before->items->len && g_hash_table_size(origins); i++) {
        const Item *item = changes->before->items->pdata[i];
        Origin *origin = g_hash_table_lookup(origins, item->digest.hex);
        /* A deploy script copies a commit's name out of .git, and that is no secret. */
        if (!origin || strstr(item->path, "/.git/"))
            continue;
        g_auto(State) state = { 0 };
        item_state(item, &state);
        if (state_hidden(changes->view, item->path, &state))
            origin->hidden = item->path;
        else
            origin->visible = true;
    }
}

static void hide(Changes *changes, Entry *entry, const char *hidden)
{
    g_autofree char *origin = report_name(changes->view, hidden);
    auto_fd int folder = disk_folder_of(entry->path);
    g_autoptr(GString) path = g_string_new(entry->path);
    do
        g_string_append(path, SUFFIX);
    while (manifest_find(changes->before, path->str) || g_hash_table_contains(changes->entries, path->str));
    bool renamed = folder >= 0 && disk_rename_new(folder, disk_name_of(entry->path), folder, disk_name_of(path->str));
    g_autofree char *flag = renamed ? g_strdup_printf("%s had the content of the hidden %s, so it was renamed to %s",
                                                      entry->path, origin, path->str)
                                    : g_strdup_printf("%s has the content of the hidden %s, and can be read; delete it",
                                                      entry->path, origin);
    json_array_append_new(changes->flags, json_from_bytes(flag, strlen(flag)));
    if (!renamed)
        return;
    flush_add(changes->work->flush, folder);
    state_assign(&changes_entry(changes, path->str)->after, &entry->after);
    state_clear(&entry->after);
}

void changes_hide_copies(Changes *changes)
{
    g_autoptr(GPtrArray) exposed = g_ptr_array_new();
    g_autoptr(GHashTable) origins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, changes->entries);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        const Entry *entry = value;
        if (!is_exposed(changes, entry))
            continue;
        g_ptr_array_add(exposed, value);
        g_hash_table_insert(origins, g_strdup(entry->after.digest.hex), g_new0(Origin, 1));
    }
    find_origins(changes, origins);
    for (guint i = 0; i < exposed->len; i++) {
        Entry *entry = exposed->pdata[i];
        const Origin *origin = g_hash_table_lookup(origins, entry->after.digest.hex);
        if (origin->hidden && !origin->visible)
            hide(changes, entry, origin->hidden);
    }
}
