#include "remote/runner/snapshot/snapshot.h"

#include "remote/runner/snapshot/claim.h"
#include "remote/runner/snapshot/scan.h"
#include "remote/runner/write/apply.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#define FOLDER "pins/snapshots"
#define CACHE_PREFIX "cache+"
#define CACHE_KEY_LENGTH 32
#define CACHE_IDLE_SECONDS (7 * 86400)
#define CACHES_KEPT 16
#define TURN_POLL_MICROSECONDS 20000
/* A call keeps this much of its time for what follows the wait or the saving. */
#define RESERVED_SECONDS 8
#define LISTED_MAX 40
#define BLOBS_SAMPLED 5000
#define BLOB_ALWAYS_CHECKED_BYTES ((guint64)256 << 10)

int snapshot_folder(StoreWork *work)
{
    if (mkdirat(work->top, "pins", 0700) == 0)
        flush_add(work->flush, work->top);
    auto_fd int pins = openat(work->top, "pins", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (mkdirat(work->top, FOLDER, 0700) == 0)
        flush_add(work->flush, pins);
    return openat(work->top, FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* The latest manifest of the same paths under the same rules. */
static char *cache_name(const Runner *runner, const json_t *reach)
{
    json_auto_t *key = json_pack("{s:O, s:s}", "reach", reach, "version", JISR_VERSION);
    field_copy(key, runner->hello, "volatile", "protected", NULL);
    g_autofree char *text = json_encode_sorted(key);
    return g_strdup_printf(CACHE_PREFIX "%.*s", CACHE_KEY_LENGTH, digest_of_text(text).hex);
}

/* A cache pins its blobs, so those of past releases must not pile up. */
static void drop_old_caches(int folder)
{
    g_auto(GStrv) names = disk_list(folder, ".");
    const char *oldest = NULL;
    time_t earliest = 0;
    unsigned count = 0;
    for (char **name = names; name && *name; name++) {
        struct stat status;
        if (!g_str_has_prefix(*name, CACHE_PREFIX) || fstatat(folder, *name, &status, 0) < 0)
            continue;
        if (time(NULL) - status.st_ctime > CACHE_IDLE_SECONDS) {
            unlinkat(folder, *name, 0);
        } else if (count++ == 0 || status.st_ctime < earliest) {
            oldest = *name;
            earliest = status.st_ctime;
        }
    }
    if (count > CACHES_KEPT)
        unlinkat(folder, oldest, 0);
}

typedef struct {
    StoreWork *work;
    Manifest *manifest;
    gint64 scanned; /* when the scan began */
    bool plundered; /* the store lacks blobs that the cache names */
} Saving;

static bool is_saved_file(const Item *item)
{
    return item->class == CLASS_SAVED && S_ISREG(item->stamp.mode);
}

static bool lacks_blob(const StoreWork *work, const Item *item)
{
    return item->settled && is_saved_file(item) && faccessat(work->blobs, item->digest.hex, F_OK, 0) < 0;
}

/* Someone short of disk space may have removed blobs by hand, which the cache cannot know. Asking after every one
 * would double the cost of a snapshot, so that waits until a large one or one of a sample is found missing. */
static bool is_plundered(const StoreWork *work, const Manifest *manifest)
{
    guint stride = manifest->items->len / BLOBS_SAMPLED + 1;
    guint offset = g_random_int() % stride;
    for (guint i = 0; i < manifest->items->len; i++) {
        const Item *item = manifest->items->pdata[i];
        if ((i % stride == offset || item->stamp.size >= BLOB_ALWAYS_CHECKED_BYTES) && lacks_blob(work, item))
            return true;
    }
    return false;
}

static bool is_done(const Saving *saving, const Item *item)
{
    return item->settled && !(saving->plundered && lacks_blob(saving->work, item));
}

/* Where files can share their blocks, only saving them tells how much room they take. */
static bool check_room(const Saving *saving, GError **error)
{
    guint64 bytes = 0;
    for (guint i = 0; i < saving->manifest->items->len; i++) {
        const Item *item = saving->manifest->items->pdata[i];
        bytes += is_saved_file(item) && !item->settled ? item->stamp.size : 0;
    }
    struct statfs disk;
    bool may_share = fstatfs(saving->work->top, &disk) == 0 &&
                     ((guint32)disk.f_type == BTRFS_SUPER_MAGIC || disk.f_type == XFS_SUPER_MAGIC);
    return may_share || store_check_room(saving->work, bytes, error);
}

/* The stamp is from before the reading, so a change during it is noticed the next time. */
static bool save_item(Saving *saving, void **slot, GError **error)
{
    const Item *listed = *slot;
    g_auto(State) state = { 0 };
    bool saved = listed->class == CLASS_SAVED;
    if (saved && !(deadline_check(saving->work->deadline, error) &&
                   state_read(saving->work, listed->path, STATE_SAVED, &state, error)))
        return false;
    Item *item =
        item_new(listed->path, &listed->stamp, (Ruling){ listed->class, item_why(listed) }, saved ? &state : NULL);
    item->settled = stamp_is_settled(&listed->stamp, saving->scanned);
    g_ptr_array_add(saving->manifest->owned, item);
    *slot = item;
    return true;
}

static bool save_items(Saving *saving, guint *ret_count, GError **error)
{
    GPtrArray *items = saving->manifest->items;
    for (guint i = 0; i < items->len; i++) {
        if (is_done(saving, items->pdata[i]))
            continue;
        if (!save_item(saving, &items->pdata[i], error))
            return false;
        ++*ret_count;
    }
    return true;
}

static bool save_tree(const Scan *scan, StoreWork *work, int folder, const char *cache, Manifest **ret_manifest,
                      GError **error)
{
    gint64 scanned = clock_now();
    Manifest *manifest = *ret_manifest = scan_tree(scan, error);
    Saving saving = { work, manifest, scanned, manifest && is_plundered(work, manifest) };
    if (!manifest || !check_room(&saving, error))
        return false;
    guint fresh = 0;
    g_autoptr(GError) problem = NULL;
    if (save_items(&saving, &fresh, &problem))
        return (!fresh && scan->known && scan->known->items->len == manifest->items->len) ||
               manifest_save(manifest, work, folder, cache, error);
    if (!error_is(problem, JISR_ERROR_TIMEOUT) || !manifest_save(manifest, work, folder, cache, NULL))
        return fail_with(error, &problem);
    return fail(error, JISR_ERROR_TIMEOUT,
                "Saving the scope's files takes longer than one call, so the command has not run. What was saved is "
                "kept: call again to go on, or name fewer files in `paths`.");
}

/* Returns with the store's lock held. */
static StoreWork *await_turn(Store *store, const json_t *reach, const Deadline *deadline, GError **error)
{
    for (;; g_usleep(TURN_POLL_MICROSECONDS)) {
        g_autoptr(StoreWork) work = store_open(store, deadline, error);
        if (!work || !store_lock(work, error) || !apply_recover(work, error))
            return NULL;
        json_auto_t *claims = claims_list(work, reach);
        const char *ahead = NULL;
        FOR_JSON(claim, claims)
            ahead = field_flag(claim, "awaited") ? field_text(claim, "change_id") : ahead;
        if (!ahead)
            return g_steal_pointer(&work);
        if (!deadline_check(deadline, NULL))
            return fail_null(error, JISR_ERROR_TIMEOUT,
                             "The command of %s is still running on the same paths, so this one has not run. Call "
                             "again.",
                             ahead);
    }
}

void snapshot_drop(StoreWork *work, const char *change_id)
{
    g_autofree char *name = store_change_name(work, change_id);
    g_autofree char *path = g_strconcat(FOLDER "/", name, NULL);
    unlinkat(work->top, path, 0);
    claim_remove(work, change_id);
}

static bool add_record(StoreWork *work, const Permit *permit, const json_t *reach, const json_t *facts, GError **error)
{
    g_autoptr(Record) record = record_new(permit);
    json_object_update(record->facts, (json_t *)facts);
    json_object_set(record->facts, "reach", (json_t *)reach);
    field_set_flag(record->facts, "pending", true);
    field_set_flag(record->facts, "command", true);
    return record_add(work, record, error);
}

static Snapshot *snapshot_new(const Manifest *manifest)
{
    Snapshot *snapshot = g_new(Snapshot, 1);
    *snapshot = (Snapshot){ -1, g_ptr_array_new_with_free_func(g_free) };
    for (guint i = 0; i < manifest->items->len; i++) {
        const Item *item = manifest->items->pdata[i];
        if (item->class == CLASS_PROTECTED)
            g_ptr_array_add(snapshot->protected, g_memdup2(item, item->length));
    }
    return snapshot;
}

Snapshot *snapshot_take(const Request *request, const View *view, const json_t *reach, const json_t *facts,
                        GError **error)
{
    Runner *runner = request->runner;
    const char *id = request->permit->change_id;
    double left = deadline_seconds_left(&request->deadline);
    Deadline deadline = deadline_from(&request->deadline, MAX(left - RESERVED_SECONDS, left / 2));
    store_tidy(runner->store, json_object_get(request->args, "live_chains"), &deadline);
    g_autoptr(StoreWork) work = await_turn(runner->store, reach, &deadline, error);
    if (!work || !record_check_unused(work, id, error))
        return NULL;
    auto_fd int folder = snapshot_folder(work);
    g_autofree char *cache = cache_name(runner, reach);
    g_autoptr(Manifest) known = manifest_load(folder, cache);
    g_autoptr(Manifest) manifest = NULL;
    if (!save_tree(&(Scan){ runner, view, reach, &deadline, known }, work, folder, cache, &manifest, error))
        return NULL;

    g_autofree char *name = store_change_name(work, id);
    g_autoptr(Snapshot) snapshot = snapshot_new(manifest);
    bool kept = linkat(folder, cache, folder, name, 0) == 0 || manifest_save(manifest, work, folder, name, error);
    flush_add(work->flush, folder);
    if (!kept || (snapshot->claim = claim_add(work, id, reach, error)) < 0 ||
        !add_record(work, request->permit, reach, facts, error)) {
        snapshot_drop(work, id);
        return NULL;
    }
    drop_old_caches(folder);
    return g_steal_pointer(&snapshot);
}

void snapshot_free(Snapshot *snapshot)
{
    if (!snapshot)
        return;
    claim_release(&snapshot->claim);
    g_ptr_array_unref(snapshot->protected);
    g_free(snapshot);
}

void snapshot_abandon(Runner *runner, const char *change_id)
{
    Deadline deadline = deadline_in(RESERVED_SECONDS);
    g_autoptr(StoreWork) work = store_open(runner->store, &deadline, NULL);
    g_autoptr(Record) record = work ? record_load(work, change_id, NULL) : NULL;
    if (record && field_flag(record->facts, "pending") && unlinkat(work->journal, change_id, 0) == 0)
        snapshot_drop(work, change_id);
}

json_t *snapshot_measure(const Request *request, const View *view, const json_t *reach, GError **error)
{
    g_autofree char *cache = cache_name(request->runner, reach);
    g_autofree char *path = g_build_filename(request->runner->store_path, "v1", FOLDER, cache, NULL);
    g_autoptr(Manifest) known = manifest_load(AT_FDCWD, path);
    g_autoptr(Manifest) manifest = scan_tree(&(Scan){ request->runner, view, reach, &request->deadline, known }, error);
    if (!manifest)
        return NULL;
    json_t *lists[] = { [CLASS_VOLATILE] = json_array(), [CLASS_PROTECTED] = json_array() };
    json_int_t files = 0, bytes = 0, new_bytes = 0;
    for (guint i = 0; i < manifest->items->len; i++) {
        const Item *item = manifest->items->pdata[i];
        json_int_t size = is_saved_file(item) ? (json_int_t)item->stamp.size : 0;
        files += is_saved_file(item);
        bytes += size;
        new_bytes += item->settled ? 0 : size;
        if (item->class != CLASS_SAVED && json_array_size(lists[item->class]) < LISTED_MAX &&
            !view_forbids(view, item->path))
            json_add_text(lists[item->class], item->path);
    }
    return json_pack("{s:I, s:I, s:I, s:o, s:o}", "files", files, "bytes", bytes, "new_bytes", new_bytes, "volatile",
                     lists[CLASS_VOLATILE], "protected", lists[CLASS_PROTECTED]);
}
