#include "remote/runner/store/store.h"

#include "remote/runner/store/record.h"
#include "remote/runner/store/retention.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define FORMAT "v1"
#define RESERVE "reserve"
#define RESERVE_BYTES ((off_t)256 << 10)
/* Work up to this size may use the disk's last bytes, so that a small repair is possible on a nearly full one. */
#define SMALL_WORK ((guint64)1 << 20)
/* Larger work leaves this much free, or a twentieth of a small disk. */
#define MARGIN_BYTES ((guint64)256 << 20)
#define TIDY_INTERVAL ((gint64)3600 * G_USEC_PER_SEC)
#define DEFAULT_DAYS 30
#define DEFAULT_MAX_MB 10240

struct Store {
    char *path;
    char *gateway_id;
    Retention retention;
    _Atomic gint64 next_tidy;
    _Atomic guint64 added; /* since then */
};

Store *store_new(const Runner *runner)
{
    Store *store = g_new0(Store, 1);
    store->path = g_strdup(runner->store_path);
    store->gateway_id = g_strdup(field_text_or(runner->hello, "gateway_id", ""));
    store->retention.days = field_int(runner->hello, "backup_days", DEFAULT_DAYS);
    store->retention.bytes = (guint64)field_int(runner->hello, "backup_max_mb", DEFAULT_MAX_MB) << 20;
    return store;
}

void store_free(Store *store)
{
    g_free(store->path);
    g_free(store->gateway_id);
    g_free(store);
}

bool store_fail(const StoreWork *work, GError **error)
{
    int number = errno;
    const char *advice = number == ENOSPC || number == EDQUOT
                             ? "Free some space first: file_manage with action \"discard\" needs none."
                             : "The owner should check that folder, or name another in the host's STORE setting.";
    error_set(error, JISR_ERROR_BACKUP_FAILED, "The backup store %s failed: %s. Nothing was changed. %s", work->path,
              strerrordesc_np(number) ?: "Unknown error", advice);
    errno = number;
    return false;
}

static int open_or_make(StoreWork *work, int above, const char *name, int flags)
{
    if (above < 0)
        return -1;
    int fd = openat(above, name, flags | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 || errno != ENOENT || (mkdirat(above, name, 0700) < 0 && errno != EEXIST))
        return fd;
    flush_add(work->flush, above);
    return openat(above, name, flags | O_DIRECTORY | O_CLOEXEC);
}

static int open_path(StoreWork *work, const char *path)
{
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 || errno != ENOENT)
        return folder;
    g_autofree char *parent = g_path_get_dirname(path);
    auto_fd int above = open_path(work, parent);
    return open_or_make(work, above, disk_name_of(path), O_PATH);
}

/* Someone else's folder could feed us records, and so choose what an undo writes. */
static bool make_private(int folder)
{
    struct stat status;
    if (folder < 0 || fstat(folder, &status) < 0)
        return false;
    errno = EPERM;
    return status.st_uid == geteuid() && (!(status.st_mode & 077) || fchmod(folder, 0700) == 0);
}

static bool open_folders(StoreWork *work)
{
    auto_fd int outer = open_path(work, work->path);
    work->top = open_or_make(work, outer, FORMAT, O_RDONLY | O_NOFOLLOW);
    if (!make_private(work->top))
        return false;
    auto_fd int journals = open_or_make(work, work->top, "journals", O_PATH);
    work->journal = open_or_make(work, journals, work->gateway_id, O_RDONLY);
    work->blobs = work->journal < 0 ? -1 : open_or_make(work, work->top, "blobs", O_RDONLY);
    work->open = work->blobs < 0 ? -1 : open_or_make(work, work->top, "open", O_RDONLY);
    return work->open >= 0 && flush_run(work->flush);
}

static void keep_reserve(const StoreWork *work)
{
    struct statvfs disk;
    if (faccessat(work->top, RESERVE, F_OK, 0) == 0 || fstatvfs(work->top, &disk) < 0 ||
        (guint64)disk.f_bavail * disk.f_frsize < 2 * RESERVE_BYTES)
        return;
    auto_fd int fd = openat(work->top, RESERVE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && posix_fallocate(fd, 0, RESERVE_BYTES) != 0)
        unlinkat(work->top, RESERVE, 0);
}

bool store_spend_reserve(StoreWork *work)
{
    int number = errno;
    /* The space counts as free only once the removal is committed. */
    bool spent = unlinkat(work->top, RESERVE, 0) == 0 && fsync(work->top) == 0;
    errno = number;
    return spent;
}

static bool wait_for_lock(const StoreWork *work, int fd, int kind, GError **error)
{
    for (gulong pause = 100; flock(fd, kind | LOCK_NB) < 0; pause = MIN(2 * pause, 10000)) {
        if (errno != EWOULDBLOCK && errno != EINTR)
            return store_fail(work, error);
        if (!deadline_check(work->deadline, NULL))
            return fail(error, JISR_ERROR_TIMEOUT,
                        "Another change to this host's files is still under way. Nothing was changed. Call again.");
        g_usleep(pause);
    }
    return true;
}

StoreWork *store_open(Store *store, const Deadline *deadline, GError **error)
{
    g_autoptr(StoreWork) work = g_new(StoreWork, 1);
    *work = (StoreWork){ store, store->path, store->gateway_id, deadline, -1, -1, -1, -1, flush_new(), -1 };
    if (!record_check_id(store->gateway_id, error) || !(open_folders(work) || store_fail(work, error)) ||
        !wait_for_lock(work, work->blobs, LOCK_SH, error))
        return NULL;
    keep_reserve(work);
    return g_steal_pointer(&work);
}

void store_close(StoreWork *work)
{
    if (!work)
        return;
    flush_free(work->flush);
    work->store->added += work->added;
    if (!work->recorded && work->added > SMALL_WORK / 2) {
        if (flock(work->blobs, LOCK_EX | LOCK_NB) == 0)
            retention_sweep(work);
        else
            work->store->next_tidy = 0;
    }
    /* Closing alone would leave the locks with any child that another thread has just forked. */
    flock(work->open, LOCK_UN);
    flock(work->blobs, LOCK_UN);
    fd_clear(&work->top);
    fd_clear(&work->blobs);
    fd_clear(&work->journal);
    fd_clear(&work->open);
    fd_clear(&work->replaced);
    g_free(work);
}

bool store_lock(StoreWork *work, GError **error)
{
    return wait_for_lock(work, work->open, LOCK_EX, error);
}

/* The bytes that are free, if that is too few for `bytes` more; else -1. */
static gint64 scarce_room(const StoreWork *work, guint64 bytes)
{
    struct statvfs disk;
    if (fstatvfs(work->top, &disk) < 0 || disk.f_blocks == 0)
        return -1;
    guint64 room = (guint64)disk.f_bavail * disk.f_frsize;
    return room >= bytes + MIN(MARGIN_BYTES, (guint64)disk.f_blocks * disk.f_frsize / 20) ? -1 : (gint64)room;
}

bool store_check_room(const StoreWork *work, guint64 bytes, GError **error)
{
    gint64 room = work->added + bytes <= SMALL_WORK ? -1 : scarce_room(work, bytes);
    return room < 0 ||
           fail(error, JISR_ERROR_BACKUP_FAILED,
                "The backup needs another %" G_GUINT64_FORMAT " KiB, which would fill the disk of %s (%" G_GINT64_FORMAT
                " KiB free). Nothing was changed. Name fewer files, or free some space: file_manage with action "
                "\"discard\" needs none.",
                bytes >> 10, work->path, room >> 10);
}

bool store_check_margin(const StoreWork *work, GError **error)
{
    gint64 room = scarce_room(work, SMALL_WORK);
    return room < 0 ||
           fail(error, JISR_ERROR_BACKUP_FAILED,
                "The disk of %s has only %" G_GINT64_FORMAT " KiB free, so any backup over %" G_GUINT64_FORMAT
                " KiB will be refused. Free some space, or name a folder on another disk in the host's STORE setting.",
                work->path, room >> 10, SMALL_WORK >> 10);
}

bool store_sync(StoreWork *work, GError **error)
{
    return flush_run(work->flush) || store_fail(work, error);
}

void store_tidy(Store *store, const json_t *live_chains, const Deadline *deadline)
{
    gint64 now = g_get_monotonic_time();
    if (!json_is_array(live_chains) || (now < store->next_tidy && store->added <= store->retention.bytes / 8))
        return;
    g_autoptr(StoreWork) work = store_open(store, deadline, NULL);
    if (!work || flock(work->blobs, LOCK_EX | LOCK_NB) < 0)
        return;
    store->next_tidy = now + TIDY_INTERVAL;
    store->added = 0;
    retention_apply(work, &store->retention, live_chains);
}

char *store_change_name(const StoreWork *work, const char *change_id)
{
    return g_strconcat(work->gateway_id, ".", change_id, NULL);
}
