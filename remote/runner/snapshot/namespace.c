#include "remote/runner/snapshot/namespace.h"

#include "base/text.h"
#include "remote/runner/store/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_text(const char *path, const char *text)
{
    auto_fd int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && fd_write_all(fd, text, strlen(text));
}

static bool map_to_itself(const char *path, unsigned id)
{
    char line[32];
    snprintf(line, sizeof line, "%u %u 1", id, id);
    return write_text(path, line);
}

bool namespace_unshare(void)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    bool entered = uid == 0 ? unshare(CLONE_NEWNS) == 0
                            : unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_text("/proc/self/setgroups", "deny") &&
                                  map_to_itself("/proc/self/uid_map", uid) && map_to_itself("/proc/self/gid_map", gid);
    return entered && mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &(struct mount_attr){ .propagation = MS_PRIVATE },
                                    sizeof(struct mount_attr)) == 0;
}

int namespace_open(const char *path)
{
    auto_fd int fd = disk_node_of(path);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && !S_ISLNK(status.st_mode))
        return g_steal_fd(&fd);
    errno = fd >= 0 || errno == ENOTDIR ? ENOENT : errno;
    return -1;
}

static const char *nearest_above(char **paths, const char *path)
{
    const char *nearest = NULL;
    for (; *paths; paths++)
        if (path_within(path, *paths) && !g_str_equal(path, *paths) && (!nearest || path_within(*paths, nearest)))
            nearest = *paths;
    return nearest;
}

static int copy_of(const char *path)
{
    auto_fd int fd = namespace_open(path);
    return fd < 0 ? -1 : open_tree(fd, "", AT_EMPTY_PATH | AT_RECURSIVE | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
}

static bool attach(int tree, const char *path)
{
    auto_fd int fd = tree < 0 ? -1 : namespace_open(path);
    return fd >= 0 && move_mount(tree, "", fd, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

static bool make_read_only(int tree, const char *path)
{
    struct mount_attr change = { .attr_set = MOUNT_ATTR_RDONLY };
    return mount_setattr(tree, path, AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change) == 0;
}

typedef struct {
    const char *path;
    bool writable;
    int tree; /* for a writable one: a copy from before all was made read-only */
} Layer;

static void layer_clear(void *layer)
{
    fd_clear(&((Layer *)layer)->tree);
}

static int outer_first(const void *a, const void *b)
{
    return strcmp(((const Layer *)a)->path, ((const Layer *)b)->path);
}

/* Renaming a folder above a protected path would carry that path off. The kernel renames no folder that is a mount
 * point anywhere in the namespace, so each gets a mount, which the writable copy then covers. Covered, it does not
 * stand in the way of renames across it. */
static bool pin_folders_above(const char *path, char **writable, GHashTable *pinned)
{
    const char *top = nearest_above(writable, path);
    for (char *above = g_path_get_dirname(path);; above = g_path_get_dirname(above)) {
        if (!top || strlen(above) <= strlen(top) || g_hash_table_contains(pinned, above)) {
            g_free(above);
            return true;
        }
        g_hash_table_add(pinned, above);
        auto_fd int tree = copy_of(above);
        if (!attach(tree, above) && errno != ENOENT)
            return false;
    }
}

static bool lay(const Layer *layer)
{
    if (layer->writable)
        return g_str_equal(layer->path, "/") || attach(layer->tree, layer->path);
    auto_fd int tree = copy_of(layer->path);
    return tree >= 0 && make_read_only(tree, "") && attach(tree, layer->path);
}

/* What we cannot reach, the command cannot either. */
static bool mask(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES;
    return S_ISDIR(status.st_mode) ? mount("tmpfs", path, "tmpfs", MS_RDONLY | MS_NOSUID | MS_NODEV, "mode=755") == 0
                                   : mount("/dev/null", path, NULL, MS_BIND, NULL) == 0;
}

static bool holds_any(const char *folder, char **paths)
{
    for (; *paths; paths++)
        if (path_within(*paths, folder))
            return true;
    return false;
}

bool namespace_arrange(char **writable, char **protected, char **masked, GError **error)
{
    g_autoptr(GArray) layers = g_array_new(false, false, sizeof(Layer));
    g_array_set_clear_func(layers, layer_clear);
    for (char **path = writable; *path; path++) {
        Layer layer = { *path, true, copy_of(*path) };
        if (layer.tree >= 0)
            g_array_append_val(layers, layer);
        else if (errno != ENOENT)
            return fail_errno(error, "Cannot open %s to the command", *path);
    }
    g_autoptr(GHashTable) pinned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char **path = protected; *path; path++) {
        g_array_append_vals(layers, &(Layer){ *path, false, -1 }, 1);
        if (!pin_folders_above(*path, writable, pinned))
            return fail_errno(error, "Cannot protect %s", *path);
    }
    if (!g_strv_contains((const char *const *)writable, "/") && !make_read_only(AT_FDCWD, "/"))
        return fail_errno(error, "Cannot make the file system read-only for the command");

    g_array_sort(layers, outer_first);
    for (guint i = 0; i < layers->len; i++)
        if (!lay(&g_array_index(layers, Layer, i)) && errno != ENOENT)
            return fail_errno(error, "Cannot confine the command at %s", g_array_index(layers, Layer, i).path);
    for (char **path = masked; *path; path++)
        if (!holds_any(*path, writable) && !mask(*path))
            return fail_errno(error, "Cannot hide %s from the command", *path);
    return true;
}

bool namespace_add_shared_memory(char **writable)
{
    return !holds_any(SHARED_MEMORY, writable) &&
           mount("tmpfs", SHARED_MEMORY, "tmpfs", MS_NOSUID | MS_NODEV, NULL) == 0;
}
