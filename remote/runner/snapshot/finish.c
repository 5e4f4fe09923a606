/* Turns the pending record of a command into its list of changes. */
#include "remote/runner/snapshot/changes.h"
#include "remote/runner/snapshot/claim.h"
#include "remote/runner/snapshot/scan.h"
#include "remote/runner/snapshot/snapshot.h"
#include "remote/runner/write/apply.h"
#include "remote/runner/write/report.h"

#include <fcntl.h>
#include <unistd.h>

#define FINISH_SECONDS 3600
/* New content up to this size is saved at once, so that its diff can be shown whatever happens to the file. */
#define KEPT_BYTES_MAX ((guint64)1 << 20)
/* Volatile folders are not entered, so those that look untouched are named too, up to this many. */
#define UNTOUCHED_NAMED_MAX 20
#define UNSAVED_SHOWN_MAX 20
#define LOST_FLAGGED_MAX 20

typedef struct {
    Changes changes;
    json_t *running; /* the ids of other commands on the same paths, whose records may come to need the new content */
    json_t *left, *unsaved;
    unsigned untouched;
} Finish;

static void finish_clear(Finish *finish)
{
    g_hash_table_unref(finish->changes.entries);
    json_decref(finish->changes.beside);
    json_decref(finish->changes.covers);
    json_decref(finish->changes.flags);
    json_decref(finish->running);
    json_decref(finish->left);
    json_decref(finish->unsaved);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Finish, finish_clear)

Entry *changes_entry(Changes *changes, const char *path)
{
    Entry *entry = g_hash_table_lookup(changes->entries, path);
    if (entry)
        return entry;
    entry = entry_new(path, NULL, NULL);
    g_hash_table_insert(changes->entries, entry->path, entry);
    const Item *item = manifest_find(changes->before, path);
    /* A volatile folder comes back empty, since an application seldom makes its own. */
    if (item && (item->read || (item->class == CLASS_VOLATILE && S_ISDIR(item->stamp.mode)))) {
        item_state(item, &entry->before);
        if (!item->read)
            entry->before.xattrs = g_strdup(XATTRS_INHERITED);
    }
    state_assign(&entry->after, &entry->before);
    return entry;
}

static void leave(Finish *finish, const Item *item, const char *what)
{
    json_t *note = json_object();
    g_autofree char *name = report_name(finish->changes.view, item->path);
    field_set_text(note, "path", name);
    field_set_format(note, "why", "%s, and not saved: %s", what ?: "perhaps changed", item_why(item));
    json_array_append_new(finish->left, note);
    if (what && json_array_size(finish->unsaved) < UNSAVED_SHOWN_MAX)
        json_array_append(finish->unsaved, json_object_get(note, "path"));
}

/* The record must be made even on a full disk, or of a file that the command made unreadable. */
static void read_again(Finish *finish, const Item *item)
{
    Changes *changes = &finish->changes;
    Entry *entry = changes_entry(changes, item->path);
    bool keep = json_array_size(finish->running) > 0 || item->stamp.size <= KEPT_BYTES_MAX;
    for (int depth = keep ? STATE_SAVED : STATE_HASHED; depth >= STATE_METADATA; depth--)
        if (state_read(changes->work, item->path, depth, &entry->after, NULL))
            return;
    state_assign(&entry->after, &entry->before);
    leave(finish, item, "out of reach");
}

/* A new object stays in a repository that was there before: a ref that is not undone, such as a pushed branch's, may
 * come to need it. */
static bool joins_repository(const Finish *finish, const Item *item)
{
    const char *git = strstr(item->path, "/.git/");
    const char *objects = git ? strstr(git, "/objects/") : NULL;
    if (!objects || !g_regex_match_simple("^/objects/([0-9a-f]{2}(/[0-9a-f]{38,62})?|pack/pack-[0-9a-f]+\\.[a-z]+)$",
                                          objects, G_REGEX_RAW, 0))
        return false;
    g_autofree char *store = g_strndup(item->path, objects + strlen("/objects") - item->path);
    return manifest_find(finish->changes.before, store) != NULL;
}

static void compare(Finish *finish, const Item *before, const Item *after)
{
    if (!before && after && joins_repository(finish, after))
        return;
    bool replaced = before && (!after || ((before->stamp.mode ^ after->stamp.mode) & S_IFMT));
    bool touched = !before || !after || !stamp_same(&before->stamp, &after->stamp);
    if (before && before->class == CLASS_SAVED ? before != after : after && after->class == CLASS_SAVED)
        read_again(finish, after ?: before);
    else if (replaced && before->class == CLASS_VOLATILE && S_ISDIR(before->stamp.mode))
        read_again(finish, before);

    if (before && before->class != CLASS_SAVED) {
        bool is_volatile = before->class == CLASS_VOLATILE;
        bool unconfined = field_flag(finish->changes.record->facts, "unconfined");
        if (replaced || (touched && (is_volatile || unconfined)))
            leave(finish, before, replaced ? "removed" : "changed");
        else if (is_volatile && S_ISDIR(before->stamp.mode) && finish->untouched++ < UNTOUCHED_NAMED_MAX)
            leave(finish, before, NULL);
    } else if (after && after->class != CLASS_SAVED) {
        leave(finish, after, before ? "changed" : "new");
    }
}

static bool compare_all(Finish *finish, Runner *runner, GError **error)
{
    const Changes *changes = &finish->changes;
    const json_t *reach = json_object_get(changes->record->facts, "reach");
    g_autoptr(Manifest) after = scan_tree(&(Scan){ runner, changes->view, reach, NULL, changes->before, true }, error);
    if (!after)
        return false;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < after->items->len; i++) {
        const Item *item = after->items->pdata[i];
        const Item *before = item->settled ? item : manifest_find(changes->before, item->path);
        g_hash_table_add(seen, (void *)before);
        compare(finish, before, item);
    }
    for (guint i = 0; i < changes->before->items->len; i++)
        if (!g_hash_table_contains(seen, changes->before->items->pdata[i]))
            compare(finish, changes->before->items->pdata[i], NULL);
    return true;
}

static int by_path(const void *a, const void *b)
{
    return strcmp((*(Entry *const *)a)->path, (*(Entry *const *)b)->path);
}

/* A snapshot asks after only a sample of the blobs that it saved earlier, and someone may have removed one by hand. */
static void flag_if_lost(Finish *finish, const Entry *entry)
{
    const Changes *changes = &finish->changes;
    if (!*entry->before.digest.hex || state_same_content(&entry->before, &entry->after) ||
        json_array_size(changes->flags) >= LOST_FLAGGED_MAX ||
        faccessat(changes->work->blobs, entry->before.digest.hex, F_OK, 0) == 0)
        return;
    g_autofree char *name = report_name(changes->view, entry->path);
    json_add_format(changes->flags, "%s cannot be restored: its saved content was removed from the store", name);
}

static void flag_overlap(Changes *changes)
{
    g_auto(GStrv) beside = json_to_strv(changes->beside);
    g_autofree char *ids = g_strjoinv(", ", beside);
    if (*ids)
        json_add_format(changes->flags,
                        "it ran beside %s on the same paths, and what changed while both ran is recorded for the one "
                        "that ended first; undo them together, or keep commands apart with `paths`",
                        ids);
}

static void fill(Record *record, Finish *finish)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, finish->changes.entries);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        Entry *entry = value;
        if (state_same(&entry->before, &entry->after))
            continue;
        flag_if_lost(finish, entry);
        g_hash_table_iter_steal(&each);
        g_ptr_array_add(record->entries, entry);
    }
    g_ptr_array_sort(record->entries, by_path);
    json_object_del(record->facts, "pending");
    field_set_int(record->facts, "effective", finish->changes.effective);
    if (record->entries->len)
        json_array_extend(finish->changes.beside, finish->running);
    flag_overlap(&finish->changes);
    const struct {
        const char *key;
        json_t *list;
    } lists[] = { { "left", finish->left },
                  { "unsaved", finish->unsaved },
                  { "flags", finish->changes.flags },
                  { "covers", finish->changes.covers } };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        if (json_array_size(lists[i].list))
            json_object_set(record->facts, lists[i].key, lists[i].list);
}

static bool complete(Runner *runner, StoreWork *work, Record *record, GError **error)
{
    const char *id = field_text(record->facts, "change_id");
    auto_fd int folder = snapshot_folder(work);
    g_autofree char *name = store_change_name(work, id);
    g_autoptr(Manifest) before = manifest_load(folder, name);
    if (!before)
        return fail(error, JISR_ERROR_BACKUP_FAILED, "The snapshot of %s is missing from %s.", id, work->path);
    g_autoptr(View) view = view_open(runner->rules, error);
    g_auto(Finish) finish = {
        { work, view, record, before, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)entry_free),
          json_array(), json_array(), json_array() },
        .running = json_array(),
        .left = json_array(),
        .unsaved = json_array(),
    };
    json_auto_t *claims = claims_list(work, json_object_get(record->facts, "reach"));
    FOR_JSON(claim, claims)
        if (!field_is(claim, "change_id", id))
            json_array_append(finish.running, json_object_get(claim, "change_id"));
    if (!view || !compare_all(&finish, runner, error) || !changes_subtract_others(&finish.changes, error))
        return false;
    changes_hide_copies(&finish.changes);
    fill(record, &finish);
    if (!record_replace(work, record, NULL) && (store_spend_reserve(work), !record_replace(work, record, error)))
        return false;
    snapshot_drop(work, id);
    return true;
}

static json_t *report(const View *view, const Record *record)
{
    json_t *reply = json_object();
    /* Without the rules there is no telling which names may be shown. */
    if (view)
        report_files(reply, view, record->entries);
    field_copy(reply, record->facts, "unsaved", NULL);
    json_auto_t *flags = json_array();
    json_array_extend(flags, json_object_get(record->facts, "flags"));
    json_array_extend(flags, json_object_get(reply, "flags"));
    if (json_array_size(flags))
        json_object_set(reply, "flags", flags);
    return reply;
}

json_t *snapshot_finish(Runner *runner, const char *change_id, GError **error)
{
    Deadline deadline = deadline_in(FINISH_SECONDS);
    g_autoptr(StoreWork) work = store_open(runner->store, &deadline, error);
    if (!work || !store_lock(work, error) || !apply_recover(work, error))
        return NULL;
    g_autoptr(Record) record = record_load(work, change_id, error);
    if (!record || (field_flag(record->facts, "pending") && !complete(runner, work, record, error)))
        return NULL;
    g_autoptr(View) view = view_open(runner->rules, NULL);
    return report(view, record);
}
