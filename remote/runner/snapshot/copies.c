/* A command may read hidden files, so `cp .env env.bak` would put a secret within reach of every read tool for good. */
#include "remote/runner/access/copies.h"
#include "remote/runner/snapshot/changes.h"
#include "remote/runner/write/report.h"

/* Shorter content is as likely to be the same by chance. */
#define SECRET_BYTES_MIN 8
#define FLAGGED_MAX 50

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

static void flag(Changes *changes, const char *path, const char *hidden, bool listed)
{
    g_autofree char *origin = report_name(changes->view, hidden);
    json_add_format(changes->flags, "%s has the content of the hidden %s, %s", path, origin,
                    listed ? "so it is hidden too; a web server may still serve it" : "and can be read; delete it");
}

static void hide(Changes *changes, const GPtrArray *exposed, GHashTable *origins)
{
    g_autoptr(GHashTable) sizes = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < exposed->len; i++) {
        Entry *entry = exposed->pdata[i];
        const Origin *origin = g_hash_table_lookup(origins, entry->after.digest.hex);
        if (origin->hidden && !origin->visible)
            g_hash_table_insert(sizes, entry->path, &entry->after.size);
    }
    bool listed = g_hash_table_size(sizes) > 0 && copies_add(changes->work->path, sizes);
    for (guint i = 0, flagged = 0; i < exposed->len && flagged < FLAGGED_MAX; i++) {
        const Entry *entry = exposed->pdata[i];
        if (!g_hash_table_contains(sizes, entry->path))
            continue;
        const Origin *origin = g_hash_table_lookup(origins, entry->after.digest.hex);
        flag(changes, entry->path, origin->hidden, listed);
        flagged++;
    }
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
    hide(changes, exposed, origins);
}
