/* The file tools and other commands go on while a command runs, and their changes have records of their own. */
#include "base/text.h"
#include "remote/runner/snapshot/changes.h"
#include "remote/runner/snapshot/reach.h"

#include <fcntl.h>
#include <unistd.h>

typedef struct {
    gint64 written;
    Record *record;
} Other;

/* For a path that the command changed first: what the others found there, and what they left. */
typedef GHashTable Interludes;

static void other_clear(void *other)
{
    record_free(((Other *)other)->record);
}

static int oldest_first(const void *a, const void *b)
{
    gint64 x = ((const Other *)a)->written, y = ((const Other *)b)->written;
    return (x > y) - (x < y);
}

static void read_journal(int journals, const char *gateway, gint64 since, GArray *others)
{
    auto_fd int journal = openat(journals, gateway, O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_auto(GStrv) names = journal < 0 ? NULL : disk_list(journal, ".");
    for (char **name = names; name && *name; name++) {
        struct stat status;
        if (fstatat(journal, *name, &status, 0) < 0 || stamp_of(&status).modified < since)
            continue;
        g_autoptr(GBytes) text = record_text(journal, *name);
        Other other = { stamp_of(&status).modified, text ? record_parse(text) : NULL };
        if (other.record)
            g_array_append_val(others, other);
    }
}

/* NULL if the path is none of the snapshot's business. */
static Entry *watched(Changes *changes, const char *path)
{
    const Item *item = manifest_find(changes->before, path);
    struct stat status;
    bool is_watched =
        g_hash_table_contains(changes->entries, path) ||
        (item ? item->class == CLASS_SAVED
              : reach_covers(json_object_get(changes->record->facts, "reach"), path) && lstat(path, &status) < 0);
    return is_watched ? changes_entry(changes, path) : NULL;
}

/* The command found `state` there, as far as its undo is concerned; but no saved content is given up for unsaved. */
static void rebase(const Changes *changes, Entry *entry, const State *state)
{
    Content content = { entry->before.digest, entry->before.size };
    bool unread = S_ISREG(state->mode) && !*state->digest.hex;
    if (unread && !S_ISREG(entry->before.mode)) {
        content = (Content){ entry->after.digest, entry->after.size };
    } else if (!unread && S_ISREG(state->mode) && !state_same_content(state, &entry->after) &&
               faccessat(changes->work->blobs, state->digest.hex, F_OK, 0) < 0) {
        return;
    }
    state_assign(&entry->before, state);
    if (unread) {
        entry->before.digest = content.digest;
        entry->before.size = content.size;
    }
}

static void follow_move(Changes *changes, const Entry *move)
{
    for (guint i = 0; i < changes->before->items->len; i++) {
        const Item *item = changes->before->items->pdata[i];
        if (path_within(item->path, move->from))
            watched(changes, item->path);
    }
    bool known = g_hash_table_contains(changes->entries, move->from);
    g_autoptr(GList) entries = g_hash_table_get_values(changes->entries);
    for (const GList *each = entries; each; each = each->next) {
        Entry *entry = each->data;
        if (!known && path_within(entry->path, move->path))
            state_assign(&entry->before, &entry->after);
        if (!entry->before.mode || !path_within(entry->path, move->from))
            continue;
        g_autofree char *path = g_strconcat(move->path, entry->path + strlen(move->from), NULL);
        Entry *moved = watched(changes, path);
        if (moved)
            state_assign(&moved->before, &entry->before);
        state_clear(&entry->before);
    }
}

static void subtract(Changes *changes, const Record *record, Interludes *interludes)
{
    bool began_earlier = field_int(record->facts, "at", 0) < field_int(changes->record->facts, "at", 0);
    for (guint i = 0; i < record->entries->len; i++) {
        const Entry *theirs = record->entries->pdata[i];
        if (theirs->from)
            follow_move(changes, theirs);
        Entry *ours =
            theirs->from || state_same(&theirs->before, &theirs->after) ? NULL : watched(changes, theirs->path);
        Entry *interlude = ours ? g_hash_table_lookup(interludes, ours) : NULL;
        if (interlude)
            state_assign(&interlude->after, &theirs->after);
        else if (ours && (began_earlier || state_same(&theirs->before, &ours->before)))
            rebase(changes, ours, &theirs->after);
        else if (ours && !state_same(&theirs->after, &ours->before))
            g_hash_table_insert(interludes, ours, entry_new(theirs->path, &theirs->before, &theirs->after));
    }
}

bool changes_subtract_others(Changes *changes, GError **error)
{
    StoreWork *work = changes->work;
    const json_t *facts = changes->record->facts;
    auto_fd int journals = openat(work->top, "journals", O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_auto(GStrv) gateways = journals < 0 ? NULL : disk_list(journals, ".");
    struct stat begun;
    if (!gateways || fstatat(work->journal, field_text(facts, "change_id"), &begun, 0) < 0)
        return store_fail(work, error);
    g_autoptr(GArray) others = g_array_new(false, false, sizeof(Other));
    g_array_set_clear_func(others, other_clear);
    for (char **gateway = gateways; *gateway; gateway++)
        read_journal(journals, *gateway, stamp_of(&begun).modified, others);
    g_array_sort(others, oldest_first);

    g_autoptr(GHashTable) interludes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)entry_free);
    for (guint i = 0; i < others->len; i++)
        subtract(changes, g_array_index(others, Other, i).record, interludes);
    changes->effective = clock_now();
    GHashTableIter each;
    g_hash_table_iter_init(&each, interludes);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        Entry *ours = key;
        const Entry *interlude = value;
        if (!state_same(&ours->after, &interlude->after))
            continue;
        changes->effective = field_int(facts, "at", 0);
        Digest digest = ours->after.digest;
        state_assign(&ours->after, &interlude->before);
        if (S_ISREG(ours->after.mode) && !*ours->after.digest.hex)
            ours->after.digest = digest;
    }
    return true;
}
