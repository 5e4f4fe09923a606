#include "remote/runner/store/state.h"

#include "remote/runner/access/rules.h"
#include "remote/runner/access/walk.h"
#include "remote/runner/store/blob.h"
#include "remote/runner/store/xattr.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define TREE_ENTRIES_MAX 500000
#define TREE_DEPTH_MAX 256

void state_clear(State *state)
{
    g_free(state->target);
    g_free(state->xattrs);
    *state = (State){ 0 };
}

void state_assign(State *to, const State *from)
{
    State copy = from ? *from : (State){ 0 };
    copy.target = g_strdup(copy.target);
    copy.xattrs = g_strdup(copy.xattrs);
    state_clear(to);
    *to = copy;
}

bool state_same_content(const State *a, const State *b)
{
    if ((a->mode ^ b->mode) & S_IFMT)
        return false;
    if (S_ISREG(a->mode))
        return !*a->digest.hex || !*b->digest.hex || g_str_equal(a->digest.hex, b->digest.hex);
    return a->size == b->size && g_strcmp0(a->target, b->target) == 0;
}

bool state_same(const State *a, const State *b)
{
    return state_same_content(a, b) && a->mode == b->mode && a->uid == b->uid && a->gid == b->gid &&
           (g_strcmp0(a->xattrs, b->xattrs) == 0 || g_strcmp0(a->xattrs, XATTRS_INHERITED) == 0 ||
            g_strcmp0(b->xattrs, XATTRS_INHERITED) == 0);
}

bool state_describe(int fd, const char *path, State *state, GError **error)
{
    state_clear(state);
    struct stat status;
    if (fstat(fd, &status) < 0 || !xattrs_read(fd, &state->xattrs))
        return fail_errno(error, "Cannot read the attributes of %s", path);
    state->mode = status.st_mode;
    state->uid = status.st_uid;
    state->gid = status.st_gid;
    state->size = S_ISREG(status.st_mode) ? (guint64)status.st_size : status.st_rdev;
    state->shared_inode = S_ISREG(status.st_mode) && status.st_nlink > 1 ? status.st_ino : 0;
    if (!S_ISLNK(status.st_mode))
        return true;
    char target[PATH_MAX];
    ssize_t size = readlinkat(fd, "", target, sizeof target);
    if (size < 0)
        return fail_errno(error, "Cannot read the link %s", path);
    state->target = g_strndup(target, size);
    return true;
}

static bool read_absence(const char *path, State *state, GError **error)
{
    if (errno != ENOENT && errno != ENOTDIR)
        return fail_errno(error, "Cannot reach %s", path);
    state_clear(state);
    return true;
}

bool state_read_at(StoreWork *work, int folder, const char *name, const char *path, StateDepth depth, State *state,
                   GError **error)
{
    auto_fd int node = disk_node_at(folder, name);
    if (node < 0)
        return read_absence(path, state, error);
    if (!state_describe(node, path, state, error))
        return false;
    if (depth == STATE_METADATA || !S_ISREG(state->mode))
        return true;

    Content content = { 0 };
    auto_fd int fd = open(fd_path(node).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || (depth == STATE_HASHED && !disk_copy(fd, -1, false, &content)))
        return fail_errno(error, "Cannot read %s", path);
    if (depth == STATE_SAVED && !blob_save(work, fd, &content, error))
        return false;
    state->digest = content.digest;
    state->size = content.size;
    return true;
}

bool state_read(StoreWork *work, const char *path, StateDepth depth, State *state, GError **error)
{
    auto_fd int folder = disk_folder_of(path);
    return folder < 0 ? read_absence(path, state, error)
                      : state_read_at(work, folder, disk_name_of(path), path, depth, state, error);
}

Entry *entry_new(const char *path, const State *before, const State *after)
{
    Entry *entry = g_new0(Entry, 1);
    entry->path = g_strdup(path);
    state_assign(&entry->before, before);
    state_assign(&entry->after, after);
    return entry;
}

void entry_free(Entry *entry)
{
    if (!entry)
        return;
    state_clear(&entry->before);
    state_clear(&entry->after);
    g_bytes_unref(entry->old_bytes);
    g_bytes_unref(entry->new_bytes);
    g_free(entry->path);
    g_free(entry->from);
    g_free(entry->source);
    g_free(entry);
}

GPtrArray *entries_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)entry_free);
}

bool entry_removes(const Entry *entry)
{
    return !entry->after.mode || (S_ISDIR(entry->before.mode) && !S_ISDIR(entry->after.mode));
}

int entries_compare(const void *a, const void *b)
{
    const Entry *x = *(Entry *const *)a, *y = *(Entry *const *)b;
    if (entry_removes(x) != entry_removes(y))
        return entry_removes(x) ? -1 : 1;
    return entry_removes(x) ? strcmp(y->path, x->path) : strcmp(x->path, y->path);
}

typedef struct {
    GPtrArray *entries;
    StoreWork *work;
    const View *view;
    const char *top;
    StateDepth depth;
    dev_t device;
} Tree;

static bool refuse_large(const char *top, GError **error)
{
    return fail(error, JISR_ERROR_TOO_LARGE, "%s has over %d entries or %d levels. Take it a part at a time.", top,
                TREE_ENTRIES_MAX, TREE_DEPTH_MAX);
}

static WalkStep count_entry(G_GNUC_UNUSED const WalkEntry *entry, void *count)
{
    return ++*(guint *)count > TREE_ENTRIES_MAX ? WALK_STOP : WALK_ON;
}

/* From names alone, so that nothing is saved for a tree that will be refused. add_tree meets what this passes over. */
static bool is_too_large(const StoreWork *work, int above, const char *path)
{
    auto_fd int folder = openat(above, disk_name_of(path), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    guint count = 1;
    if (folder >= 0)
        walk_tree(&(Walk){ .deadline = work->deadline, .data = &count, .visit = count_entry }, path, folder, NULL);
    return count > TREE_ENTRIES_MAX;
}

static bool add_tree(Tree *tree, int above, const char *path, unsigned level, GError **error)
{
    if (view_forbids(tree->view, path))
        return fail(error, JISR_ERROR_HIDDEN, "%s holds %s, which is Jisr's own, and which no tool may read or change.",
                    tree->top, path);
    if (tree->entries->len >= TREE_ENTRIES_MAX || level > TREE_DEPTH_MAX)
        return refuse_large(tree->top, error);
    g_auto(State) state = { 0 };
    if (!deadline_check(tree->work->deadline, error) ||
        !state_read_at(tree->work, above, disk_name_of(path), path, tree->depth, &state, error))
        return false;
    if (state.mode)
        g_ptr_array_add(tree->entries, entry_new(path, &state, &state));
    if (!S_ISDIR(state.mode))
        return true;

    auto_fd int folder = openat(above, disk_name_of(path), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    g_auto(GStrv) names = folder < 0 ? NULL : disk_list(folder, ".");
    struct stat status;
    if (!names || fstat(folder, &status) < 0)
        return fail_errno(error, "Cannot list %s", path);
    if (level > 0 && status.st_dev != tree->device)
        return fail(error, JISR_ERROR_REFUSED,
                    "Another file system is mounted at %s. Name the paths around it instead.", path);
    tree->device = status.st_dev;
    for (char **name = names; *name; name++) {
        g_autofree char *child = g_build_filename(path, *name, NULL);
        if (!add_tree(tree, folder, child, level + 1, error))
            return false;
    }
    return true;
}

bool entries_add_tree(GPtrArray *entries, StoreWork *work, const View *view, const char *path, StateDepth depth,
                      GError **error)
{
    auto_fd int above = disk_folder_of(path);
    if (above < 0)
        return fail_errno(error, "Cannot reach %s", path);
    if (is_too_large(work, above, path))
        return refuse_large(path, error);
    return add_tree(&(Tree){ entries, work, view, path, depth }, above, path, 0, error);
}
