#include "remote/runner/access/trail.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

typedef struct {
    Trail trail;    /* its path is empty at the root folder */
    GString *ahead; /* the components still to take */
    size_t own;     /* how many bytes at the end of `ahead` are the caller's, and not some link's */
    unsigned links;
} Walker;

static void note(GPtrArray **list, const GString *path)
{
    if (!*list)
        *list = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(*list, g_strdup(path->str));
}

static void drop_last(GString *path)
{
    const char *slash = strrchr(path->str, '/');
    g_string_truncate(path, slash ? (size_t)(slash - path->str) : 0);
}

static void break_off(Trail *trail, int problem)
{
    trail->problem = problem;
    fd_clear(&trail->folder);
}

static void start_at_root(Trail *trail)
{
    g_string_truncate(trail->path, 0);
    fd_clear(&trail->folder);
    trail->folder = open("/", FOLDER_FLAGS);
    trail->problem = trail->folder < 0 ? errno : 0;
}

/* Opening ".." would reach wherever the folder has since been moved, so the way there is walked again. */
static void retrace(Walker *walker)
{
    g_string_prepend(walker->ahead, walker->trail.path->str);
    start_at_root(&walker->trail);
}

static void follow_link(Walker *walker, const char *name)
{
    Trail *trail = &walker->trail;
    if (++walker->links > LINK_LIMIT) {
        break_off(trail, ELOOP);
        return;
    }
    char target[PATH_MAX];
    ssize_t size = readlinkat(trail->folder, name, target, sizeof target);
    if (size < 0 && errno == EINVAL) {
        /* It is no longer a link, so look at it afresh. */
        drop_last(trail->path);
        g_string_prepend(walker->ahead, name);
    } else if (g_str_has_prefix(trail->path->str, "/proc/") && g_ascii_isdigit(trail->path->str[strlen("/proc/")])) {
        break_off(trail, EXDEV);
    } else if (size <= 0) {
        break_off(trail, size < 0 ? errno : ENOENT);
    } else {
        note(&trail->links, trail->path);
        drop_last(trail->path);
        g_string_prepend_len(walker->ahead, target, size);
        if (target[0] == '/')
            start_at_root(trail);
    }
}

/* Takes the component that has just been added to the path. */
static void take(Walker *walker, const char *name, bool last, bool keep_link)
{
    Trail *trail = &walker->trail;
    int next = last ? -1 : openat(trail->folder, name, FOLDER_FLAGS);
    if (next >= 0) {
        fd_clear(&trail->folder);
        trail->folder = next;
    } else if ((!last && errno != ENOTDIR) || fstatat(trail->folder, name, &trail->status, AT_SYMLINK_NOFOLLOW) < 0) {
        trail->problem = errno;
        if (!last)
            fd_clear(&trail->folder);
    } else if (S_ISLNK(trail->status.st_mode) ? !(last && keep_link) : !last && S_ISDIR(trail->status.st_mode)) {
        follow_link(walker, name);
    } else if (!last) {
        break_off(trail, ENOTDIR);
    }
}

/* Removes the next component from what lies ahead. Returns NULL at the end. */
static char *next_name(Walker *walker)
{
    const char *start = walker->ahead->str + strspn(walker->ahead->str, "/");
    size_t size = strcspn(start, "/");
    char *name = size ? g_strndup(start, size) : NULL;
    g_string_erase(walker->ahead, 0, start + size - walker->ahead->str);
    return name;
}

Trail trail_follow(const char *path, bool keep_last_link)
{
    g_autoptr(GString) ahead = g_string_new(path);
    Walker walker = { .trail = { .path = g_string_sized_new(128), .folder = -1 }, .ahead = ahead, .own = ahead->len };
    Trail *trail = &walker.trail;
    start_at_root(trail);
    for (char *next; (next = next_name(&walker));) {
        g_autofree char *name = next;
        bool last = !ahead->str[strspn(ahead->str, "/")];
        bool own = ahead->len < walker.own;
        walker.own = MIN(walker.own, ahead->len);
        bool up = g_str_equal(name, "..");
        if (up && own && trail->path->len > 0)
            note(&trail->left, trail->path);
        trail->climbed_blind |= up && trail->problem;
        if (up)
            drop_last(trail->path);
        if (up || g_str_equal(name, ".")) {
            if (!trail->problem && (up || last))
                retrace(&walker);
            continue;
        }
        g_string_append(g_string_append_c(trail->path, '/'), name);
        if (!trail->problem)
            take(&walker, name, last, keep_last_link);
    }
    if (trail->path->len == 0) {
        g_string_append_c(trail->path, '/');
        if (!trail->problem && fstat(trail->folder, &trail->status) < 0)
            trail->problem = errno;
    }
    return walker.trail;
}

void trail_clear(Trail *trail)
{
    if (trail->path)
        g_string_free(g_steal_pointer(&trail->path), true);
    g_clear_pointer(&trail->links, g_ptr_array_unref);
    g_clear_pointer(&trail->left, g_ptr_array_unref);
    fd_clear(&trail->folder);
}

char *trail_physical(const char *path)
{
    g_auto(Trail) trail = trail_follow(path, false);
    return g_string_free(g_steal_pointer(&trail.path), false);
}
