#include "remote/runner/snapshot/scan.h"

#include "base/text.h"
#include "remote/runner/access/walk.h"
#include "remote/runner/snapshot/reach.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

static const Ruling too_large = { CLASS_PROTECTED, "very large" };
static const Ruling unreadable = { CLASS_PROTECTED, "not readable by Jisr's account" };

typedef struct {
    const Scan *scan;
    Classes *classes;
    const json_t *tops;
    Manifest *parts[WALK_THREAD_LIMIT];
    GPtrArray *guarded; /* the known protected items, afterwards */
    GMutex mutex;
    GHashTable *closed; /* path to Ruling: folders that proved to be protected only once they were entered */
    GError *error;
} Scanner;

typedef struct Folder {
    Scanner *scanner;
    struct Folder *above;
    char *path;
    dev_t device;
    bool in_git, unbounded;
    _Atomic guint64 bytes, entries, large_folders;
} Folder;

/* Uploads sorted by month may be large in some months only, and the folder that holds them all is the one meant. */
static bool is_large(const Folder *folder)
{
    return !folder->unbounded &&
           (folder->bytes > LARGE_FOLDER_BYTES || folder->entries > LARGE_FOLDER_ENTRIES || folder->large_folders > 1);
}

static void close_folder(Scanner *scanner, const char *path, const Ruling *ruling)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&scanner->mutex);
    g_hash_table_insert(scanner->closed, g_strdup(path), (void *)ruling);
}

static void *enter(const WalkFolder *listing G_GNUC_UNUSED, const char *path, int fd, void *above, void *data)
{
    Scanner *scanner = data;
    const Scan *scan = scanner->scan;
    struct stat status = { 0 };
    fstat(fd, &status);
    Folder *folder = g_new(Folder, 1);
    *folder = (Folder){ scanner, above, g_strdup(path), status.st_dev };
    folder->in_git = g_str_has_suffix(path, "/.git") || (folder->above && folder->above->in_git);
    folder->unbounded =
        scan->afterwards || folder->in_git || path_within(view_cwd(scan->view), path) || reach_names(scan->reach, path);
    return folder;
}

static void leave(void *context)
{
    Folder *folder = context;
    bool large = is_large(folder);
    if (large)
        close_folder(folder->scanner, folder->path, &too_large);
    if (folder->above && !folder->in_git) {
        folder->above->large_folders += large;
        folder->above->bytes += large ? 0 : folder->bytes;
        folder->above->entries += large ? 0 : folder->entries;
    }
    g_free(folder->path);
    g_free(folder);
}

static bool failed(const char *path, int problem, void *data)
{
    Scanner *scanner = data;
    if (problem == EACCES || problem == ENAMETOOLONG) {
        close_folder(scanner, path, &unreadable);
        return true;
    }
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&scanner->mutex);
    errno = problem;
    return !scanner->error && fail_errno(&scanner->error, "Cannot examine %s", path);
}

/* An unconfined command can move an upload folder, and its content is no more the command's for that. */
static const Item *find_guarded(const Scanner *scanner, const Stamp *stamp)
{
    for (guint i = 0; i < scanner->guarded->len && S_ISDIR(stamp->mode); i++) {
        const Item *item = scanner->guarded->pdata[i];
        if (item->stamp.inode == stamp->inode && item->stamp.device == stamp->device)
            return item;
    }
    return NULL;
}

/* `above` is NULL for a top. */
static Ruling judge(const Scanner *scanner, const Folder *above, int folder, const char *path, const Stamp *stamp,
                    const Item *known)
{
    const Scan *scan = scanner->scan;
    mode_t type = stamp->mode & S_IFMT;
    bool same_type = known && (known->stamp.mode & S_IFMT) == type;
    const Item *earlier = !scan->afterwards ? NULL : same_type ? known : find_guarded(scanner, stamp);
    if (earlier)
        return (Ruling){ earlier->class, item_why(earlier) };
    if (same_type && type == S_IFREG && known->class == CLASS_SAVED && item_is_current(known, stamp))
        return (Ruling){ CLASS_SAVED };
    if (type != S_IFSOCK && reach_names(scan->reach, path))
        return (Ruling){ CLASS_SAVED };
    Ruling ruling = classes_judge(scanner->classes, folder, path, type);
    if (ruling.class != CLASS_SAVED)
        return ruling;
    if (above && type == S_IFDIR && stamp->device != above->device)
        return (Ruling){ CLASS_PROTECTED, "another file system" };
    if (scan->afterwards || type != S_IFREG)
        return ruling;
    if (stamp->size > LARGE_FILE_BYTES && !(above && above->in_git))
        return too_large;
    return faccessat(folder, disk_name_of(path), R_OK, 0) < 0 && errno == EACCES ? unreadable : ruling;
}

static void add_owned(Manifest *manifest, Item *item)
{
    g_ptr_array_add(manifest->owned, item);
    g_ptr_array_add(manifest->items, item);
}

/* Returns whether it is saved. */
static bool add(Scanner *scanner, unsigned thread, Folder *above, int folder, const char *path)
{
    struct stat status;
    if (fstatat(folder, disk_name_of(path), &status, AT_SYMLINK_NOFOLLOW) < 0) {
        if (errno != ENOENT)
            failed(errno == EACCES && above ? above->path : path, errno, scanner);
        return false;
    }
    Stamp stamp = stamp_of(&status);
    const Item *known = manifest_find(scanner->scan->known, path);
    Ruling ruling = judge(scanner, above, folder, path, &stamp, known);
    if (known && known->class == ruling.class && item_is_current(known, &stamp))
        g_ptr_array_add(scanner->parts[thread]->items, (void *)known);
    else
        add_owned(scanner->parts[thread], item_new(path, &stamp, ruling, NULL));
    if (above && !above->unbounded && ruling.class == CLASS_SAVED) {
        above->entries++;
        above->bytes += S_ISREG(stamp.mode) ? stamp.size : 0;
    }
    return ruling.class == CLASS_SAVED && S_ISDIR(stamp.mode);
}

static WalkStep visit(const WalkEntry *entry, void *data)
{
    Scanner *scanner = data;
    /* A top inside another gets its own turn, since the way to it may be closed. */
    if (is_large(entry->context) || (json_array_size(scanner->tops) > 1 && json_has_text(scanner->tops, entry->path)))
        return WALK_SKIP;
    return add(scanner, entry->thread, entry->context, entry->folder, entry->path) ? WALK_ON : WALK_SKIP;
}

static bool scan_top(Scanner *scanner, const char *top, GError **error)
{
    auto_fd int above = disk_folder_of(top);
    if (above < 0)
        return errno == ENOENT || errno == ENOTDIR || fail_errno(error, "Cannot reach %s", top);
    if (!add(scanner, 0, NULL, above, top))
        return true;
    auto_fd int fd = openat(above, disk_name_of(top), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return failed(top, errno, scanner) || fail_with(error, &scanner->error);
    Walk walk = { NULL, WALK_THREADS, scanner->scan->deadline, scanner, visit, failed, enter, leave };
    return walk_tree(&walk, top, fd, error);
}

static bool lies_in_closed(const Scanner *scanner, const char *path)
{
    g_autofree char *at = g_strdup(path);
    while (*at && !json_has_text(scanner->tops, at)) {
        *strrchr(at, '/') = '\0';
        if (g_hash_table_contains(scanner->closed, at))
            return true;
    }
    return false;
}

static void gather(const Scanner *scanner, Manifest *part, Manifest *whole)
{
    bool any_closed = g_hash_table_size(scanner->closed) > 0;
    for (guint i = 0; i < part->items->len; i++) {
        Item *item = part->items->pdata[i];
        if (any_closed && lies_in_closed(scanner, item->path))
            continue;
        const Ruling *ruling = any_closed ? g_hash_table_lookup(scanner->closed, item->path) : NULL;
        if (ruling)
            add_owned(whole, item_new(item->path, &item->stamp, *ruling, NULL));
        else
            g_ptr_array_add(whole->items, item);
    }
    g_ptr_array_extend_and_steal(whole->owned, part->owned);
    part->owned = g_ptr_array_new();
}

Manifest *scan_tree(const Scan *scan, GError **error)
{
    g_autoptr(Classes) classes = classes_new(scan->runner->hello, scan->view);
    g_autoptr(GPtrArray) guarded = g_ptr_array_new();
    g_autoptr(GHashTable) closed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Scanner scanner = { scan, classes, json_object_get(scan->reach, "tops"), .guarded = guarded, .closed = closed };
    for (guint i = 0; scan->afterwards && i < scan->known->items->len; i++)
        if (((const Item *)scan->known->items->pdata[i])->class == CLASS_PROTECTED)
            g_ptr_array_add(guarded, scan->known->items->pdata[i]);
    for (size_t i = 0; i < WALK_THREAD_LIMIT; i++)
        scanner.parts[i] = manifest_new();
    g_mutex_init(&scanner.mutex);

    bool done = true;
    FOR_TEXT(top, scanner.tops)
        done = done && scan_top(&scanner, top, error) && (!scanner.error || fail_with(error, &scanner.error));
    g_autoptr(Manifest) whole = manifest_new();
    for (size_t i = 0; i < WALK_THREAD_LIMIT; i++) {
        gather(&scanner, scanner.parts[i], whole);
        manifest_free(scanner.parts[i]);
    }
    g_mutex_clear(&scanner.mutex);
    g_clear_error(&scanner.error);
    return done ? g_steal_pointer(&whole) : NULL;
}
