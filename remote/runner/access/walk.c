/* The work is a stack of open folders. Each thread takes a few entries from the top one and pushes the folders that it
 * finds, so one huge folder is shared out as well as many small ones, and few descriptors are open at a time. */
#include "remote/runner/access/walk.h"

#include "base/fd.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>

#define LISTING_BYTES 32768
#define BATCH_ENTRIES 32
#define BATCHES_PER_DEADLINE_CHECK 8

struct WalkFolder {
    atomic_uint references;
    WalkFolder *above;
    char *path; /* empty for the root folder */
    int fd;
    unsigned depth;
    bool hidden, heeds_mode;
    void *context;
    GString *names;     /* for each entry its d_type, its name and a NUL */
    const char **order; /* into `names`, at the d_type */
    size_t count, taken;
};

typedef struct {
    const Walk *walk;
    size_t start_length;
    atomic_bool stopped;
    atomic_uint threads;
    GMutex mutex;
    GCond changed;
    GPtrArray *stack; /* the folders with entries not yet taken */
    unsigned busy;
    GError *error;
} Walker;

static void folder_release(const Walk *walk, WalkFolder *folder)
{
    while (folder && atomic_fetch_sub(&folder->references, 1) == 1) {
        WalkFolder *above = folder->above;
        if (walk->leave && folder->context != (above ? above->context : NULL))
            walk->leave(folder->context);
        fd_clear(&folder->fd);
        g_string_free(folder->names, true);
        g_free(folder->order);
        g_free(folder->path);
        g_free(folder);
        folder = above;
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a + 1, *(const char *const *)b + 1);
}

static bool folder_read(WalkFolder *folder, bool sorted)
{
    _Alignas(struct dirent64) char buffer[LISTING_BYTES];
    ssize_t size;
    while ((size = getdents64(folder->fd, buffer, sizeof buffer)) > 0) {
        for (const char *at = buffer; at < buffer + size;) {
            const struct dirent64 *entry = (const void *)at;
            const char *name = at + offsetof(struct dirent64, d_name);
            at += entry->d_reclen;
            if (name[0] == '.' && (!name[1] || (name[1] == '.' && !name[2])))
                continue;
            g_string_append_len(g_string_append_c(folder->names, entry->d_type), name, strlen(name) + 1);
            folder->count++;
        }
    }
    if (size < 0)
        return false;
    folder->order = g_new(const char *, folder->count + 1);
    const char *name = folder->names->str;
    for (size_t i = 0; i < folder->count; i++, name += strlen(name + 1) + 2)
        folder->order[i] = name;
    if (sorted)
        qsort(folder->order, folder->count, sizeof *folder->order, compare_names);
    return true;
}

bool walk_folder_has(const WalkFolder *folder, const char *name)
{
    for (size_t i = 0; i < folder->count; i++)
        if (folder->order[i][1] == name[0] && g_str_equal(folder->order[i] + 1, name))
            return true;
    return false;
}

/* Lists the folder `name` in `at`, and puts it on the stack. On failure errno says why. */
static bool push_folder(Walker *walker, WalkFolder *above, int at, const char *name, const char *path, bool hidden)
{
    const Walk *walk = walker->walk;
    int fd = openat(at, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    WalkFolder *folder = g_new(WalkFolder, 1);
    *folder = (WalkFolder){
        .references = 1,
        .above = above,
        .path = g_strdup(path[1] ? path : ""),
        .fd = fd,
        .depth = above ? above->depth + 1 : 0,
        .hidden = hidden,
        .heeds_mode = walk->view && view_heeds_mode(walk->view, path),
        .context = above ? above->context : NULL,
        .names = g_string_sized_new(512),
    };
    if (above)
        above->references++;
    int problem = folder_read(folder, walk->flags & WALK_SORTED) ? 0 : errno;
    if (!problem && walk->enter)
        folder->context = walk->enter(folder, path, fd, folder->context, walk->data);
    if (problem || folder->count == 0) {
        folder_release(walk, folder);
        errno = problem;
        return !problem;
    }
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&walker->mutex);
    g_ptr_array_add(walker->stack, folder);
    if (walker->threads > 1)
        g_cond_broadcast(&walker->changed);
    return true;
}

static void report(Walker *walker, const char *path, int problem)
{
    const Walk *walk = walker->walk;
    if (problem != ENOENT && walk->failed && !walk->failed(path, problem, walk->data))
        walker->stopped = true;
}

/* `path` holds the folder's path and a slash. */
static void visit(Walker *walker, WalkFolder *folder, const char *listed, GString *path, unsigned thread)
{
    const Walk *walk = walker->walk;
    g_string_append(path, listed + 1);
    WalkEntry entry = {
        .path = path->str,
        .relative = path->str + walker->start_length + 1,
        .name = listed + 1,
        .folder = folder->fd,
        .type = DTTOIF(listed[0]),
        .depth = folder->depth + 1,
        .thread = thread,
        .context = folder->context,
    };
    struct stat status;
    if ((walk->flags & WALK_STATUS) || folder->heeds_mode || listed[0] == DT_UNKNOWN) {
        if (fstatat(folder->fd, entry.name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
            report(walker, entry.path, errno);
            return;
        }
        entry.status = &status;
        entry.type = status.st_mode & S_IFMT;
    }
    entry.hidden = walk->view && view_hides_entry(walk->view, entry.path, entry.type, entry.status, folder->hidden);
    WalkStep step = entry.hidden && !(walk->flags & WALK_HIDDEN) ? WALK_SKIP : walk->visit(&entry, walk->data);
    if (step == WALK_STOP)
        walker->stopped = true;
    if (step != WALK_ON || entry.type != S_IFDIR)
        return;
    if (entry.depth >= WALK_DEPTH_LIMIT)
        report(walker, entry.path, ENAMETOOLONG);
    else if (!push_folder(walker, folder, folder->fd, entry.name, entry.path, entry.hidden))
        report(walker, entry.path, errno);
}

/* Returns a reference to the top folder and a run of its entries, or NULL when the walk is over. The run ends at the
 * first entry that may be a folder, which keeps the order depth-first. */
static WalkFolder *take_batch(Walker *walker, bool was_busy, size_t *ret_from, size_t *ret_to)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&walker->mutex);
    walker->busy -= was_busy;
    while (!walker->stopped && walker->stack->len == 0 && walker->busy > 0)
        g_cond_wait(&walker->changed, &walker->mutex);
    if (walker->stopped || walker->stack->len == 0) {
        if (walker->threads > 1)
            g_cond_broadcast(&walker->changed);
        return NULL;
    }
    WalkFolder *folder = walker->stack->pdata[walker->stack->len - 1];
    *ret_from = folder->taken;
    while (folder->taken < MIN(folder->count, *ret_from + BATCH_ENTRIES)) {
        char type = folder->order[folder->taken++][0];
        if (type == DT_DIR || type == DT_UNKNOWN)
            break;
    }
    *ret_to = folder->taken;
    if (folder->taken == folder->count)
        g_ptr_array_remove_index(walker->stack, walker->stack->len - 1);
    else
        folder->references++;
    walker->busy++;
    return folder;
}

static void check_deadline(Walker *walker)
{
    g_autoptr(GError) late = NULL;
    if (walker->walk->deadline && !deadline_check(walker->walk->deadline, &late) &&
        !atomic_exchange(&walker->stopped, true))
        walker->error = g_steal_pointer(&late);
}

static void *work(void *data)
{
    Walker *walker = data;
    unsigned thread = walker->threads++;
    g_autoptr(GString) path = g_string_sized_new(256);
    size_t from = 0;
    size_t to = 0;
    WalkFolder *folder = NULL;
    for (unsigned batch = 0; (folder = take_batch(walker, batch > 0, &from, &to)); batch++) {
        if (batch % BATCHES_PER_DEADLINE_CHECK == 0)
            check_deadline(walker);
        size_t length = g_string_append_c(g_string_assign(path, folder->path), '/')->len;
        for (size_t i = from; i < to && !walker->stopped; i++)
            visit(walker, folder, folder->order[i], g_string_truncate(path, length), thread);
        folder_release(walker->walk, folder);
    }
    return NULL;
}

static void work_together(Walker *walker)
{
    GThread *others[WALK_THREAD_LIMIT] = { 0 };
    unsigned count = walker->walk->flags & WALK_THREADS ? MIN(g_get_num_processors(), WALK_THREAD_LIMIT) - 1 : 0;
    for (unsigned i = 0; i < count; i++)
        others[i] = g_thread_try_new("walk", work, walker, NULL);
    work(walker);
    for (unsigned i = 0; i < count; i++)
        if (others[i])
            g_thread_join(others[i]);
}

bool walk_tree(const Walk *walk, const char *path, int fd, GError **error)
{
    struct stat status;
    if ((fd < 0 ? lstat(path, &status) : fstat(fd, &status)) < 0)
        return fail_errno(error, "Cannot list %s", path);
    bool hidden = walk->view && view_hides(walk->view, path, &status);

    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    Walker walker = { .walk = walk, .start_length = path[1] ? strlen(path) : 0, .stack = stack };
    g_mutex_init(&walker.mutex);
    g_cond_init(&walker.changed);
    if (push_folder(&walker, NULL, fd < 0 ? AT_FDCWD : fd, fd < 0 ? path : ".", path, hidden))
        work_together(&walker);
    else
        error_set_errno(&walker.error, "Cannot list %s", path);
    for (guint i = stack->len; i-- > 0;)
        folder_release(walk, stack->pdata[i]);
    g_cond_clear(&walker.changed);
    g_mutex_clear(&walker.mutex);
    return !walker.error || fail_with(error, &walker.error);
}

int walk_compare(const char *a, const char *b)
{
    while (*a && *a == *b) {
        a++;
        b++;
    }
    /* The end of the path sorts first, and the end of a component next. */
    int left = *a == '/' ? 1 : (guchar)*a * 2;
    int right = *b == '/' ? 1 : (guchar)*b * 2;
    return left - right;
}
