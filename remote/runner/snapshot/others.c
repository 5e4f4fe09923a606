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

/* Both tables go from an entry of the command's to an Entry that tells what the others found there and what they left.
 */
typedef struct {
    Changes *changes;
    GHashTable *interludes; /* paths that the command changed first */
    GHashTable *gaps;       /* paths that were missing or empty when another command ended, and not when it began */
} Subtraction;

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

static bool holds_nothing(const State *state)
{
    return !state->mode || (S_ISREG(state->mode) && state->size == 0);
}

static void subtract_entry(Subtraction *subtraction, const Record *record, const Entry *theirs, bool began_earlier)
{
    Changes *changes = subtraction->changes;
    Entry *ours = state_same(&theirs->before, &theirs->after) ? NULL : watched(changes, theirs->path);
    if (!ours)
        return;
    const char *id = field_text_or(record->facts, "change_id", "");
    bool command = field_flag(record->facts, "command");
    if (command)
        json_add_once(changes->beside, id);
    g_hash_table_remove(subtraction->gaps, ours);
    Entry *interlude = g_hash_table_lookup(subtraction->interludes, ours);
    bool follows = state_same(&theirs->before, &ours->before);
    if (!interlude && (follows || began_earlier)) {
        if (command && follows && theirs->before.mode && holds_nothing(&theirs->after))
            g_hash_table_insert(subtraction->gaps, ours, entry_new(ours->path, &ours->before, &theirs->after));
        rebase(changes, ours, &theirs->after);
    } else if (interlude) {
        state_assign(&interlude->after, &theirs->after);
        json_add_once(changes->covers, id);
    } else if (!state_same(&theirs->after, &ours->before)) {
        g_hash_table_insert(subtraction->interludes, ours, entry_new(ours->path, &theirs->before, &theirs->after));
        json_add_once(changes->covers, id);
    }
}

static void subtract(Subtraction *subtraction, const Record *record)
{
    bool began_earlier = field_int(record->facts, "at", 0) < field_int(subtraction->changes->record->facts, "at", 0);
    /* File times are coarse, so a change that the snapshot already holds can seem to have come after it. */
    if (began_earlier && !field_flag(record->facts, "command"))
        return;
    for (guint i = 0; i < record->entries->len; i++) {
        const Entry *theirs = record->entries->pdata[i];
        if (theirs->from)
            follow_move(subtraction->changes, theirs);
        else
            subtract_entry(subtraction, record, theirs, began_earlier);
    }
}

/* Where the others had the last word, the command's change ends where theirs began, and so is the earlier one. */
static void close_interlude(void *key, void *value, void *data)
{
    Entry *ours = key;
    const Entry *interlude = value;
    Changes *changes = data;
    if (!state_same(&ours->after, &interlude->after))
        return;
    changes->effective = field_int(changes->record->facts, "at", 0);
    Digest digest = ours->after.digest;
    state_assign(&ours->after, &interlude->before);
    if (S_ISREG(ours->after.mode) && !*ours->after.digest.hex)
        ours->after.digest = digest;
}

/* The other command may have ended just as this one was replacing the file. If this one filled the gap, its undo must
 * bring back the old file, and not the gap. */
static void close_gap(void *key, void *value, G_GNUC_UNUSED void *data)
{
    Entry *ours = key;
    const Entry *gap = value;
    if (!state_same(&ours->after, &gap->after))
        state_assign(&ours->before, &gap->before);
}

bool changes_subtract_others(Changes *changes, GError **error)
{
    StoreWork *work = changes->work;
    auto_fd int journals = openat(work->top, "journals", O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_auto(GStrv) gateways = journals < 0 ? NULL : disk_list(journals, ".");
    struct stat begun;
    if (!gateways || fstatat(work->journal, field_text(changes->record->facts, "change_id"), &begun, 0) < 0)
        return store_fail(work, error);
    g_autoptr(GArray) others = g_array_new(false, false, sizeof(Other));
    g_array_set_clear_func(others, other_clear);
    for (char **gateway = gateways; *gateway; gateway++)
        read_journal(journals, *gateway, stamp_of(&begun).modified, others);
    g_array_sort(others, oldest_first);

    g_autoptr(GHashTable) interludes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)entry_free);
    g_autoptr(GHashTable) gaps = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)entry_free);
    for (guint i = 0; i < others->len; i++)
        subtract(&(Subtraction){ changes, interludes, gaps }, g_array_index(others, Other, i).record);
    changes->effective = clock_now();
    g_hash_table_foreach(interludes, close_interlude, changes);
    g_hash_table_foreach(gaps, close_gap, NULL);
    return true;
}
