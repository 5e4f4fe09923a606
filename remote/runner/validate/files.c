#include "remote/runner/validate/files.h"

#include "remote/runner/store/disk.h"

#include <fcntl.h>
#include <fnmatch.h>

#define MATCHES_MAX 100000

static void add_matches(GPtrArray *found, const char *folder, const char *part)
{
    auto_fd int followed = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_auto(GStrv) names = followed < 0 ? NULL : disk_list(followed, ".");
    for (char **name = names; name && *name && found->len < MATCHES_MAX; name++)
        if (fnmatch(part, *name, FNM_PERIOD) == 0)
            g_ptr_array_add(found, g_build_filename(folder, *name, NULL));
}

/* glob(3) would bring the name service into the static program. */
GStrv files_matching(const char *pattern)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_null_terminated(1, NULL, true);
    struct stat status;
    if (strpbrk(pattern, WILDCARDS)) {
        g_autofree char *above = g_path_get_dirname(pattern);
        g_autofree char *part = g_path_get_basename(pattern);
        g_auto(GStrv) folders = files_matching(above);
        for (char **folder = folders; *folder; folder++)
            add_matches(found, *folder, part);
    } else if (lstat(pattern, &status) == 0) {
        g_ptr_array_add(found, g_strdup(pattern));
    }
    return (GStrv)g_ptr_array_free(g_steal_pointer(&found), false);
}

GBytes *file_content(const char *path, size_t limit)
{
    auto_fd int handle = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0 || !S_ISREG(status.st_mode) || (size_t)status.st_size > limit)
        return NULL;
    /* The kernel's files have no size, and reading some of them takes what they hold. */
    if (status.st_size == 0)
        return g_bytes_new_static("", 0);
    auto_fd int fd = open(fd_path(handle).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? NULL : fd_read_all(fd, limit);
}

char *file_resolve(const char *path)
{
    char *physical = realpath(path, NULL);
    if (physical || strlen(path) <= 1)
        return physical ?: g_strdup("/");
    g_autofree char *above = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *folder = file_resolve(above);
    return g_canonicalize_filename(name, folder);
}

bool file_is_hidden(const View *view, const char *path)
{
    g_autofree char *named = g_canonicalize_filename(path, "/");
    g_autofree char *physical = file_resolve(path);
    struct stat status;
    const struct stat *known = stat(physical, &status) == 0 ? &status : NULL;
    return !view_reaches(view, physical) || view_hides(view, physical, known) || view_hides(view, named, known);
}

bool files_any_hidden(const View *view, const char *pattern)
{
    g_auto(GStrv) paths = files_matching(pattern);
    for (char **path = paths; *path; path++)
        if (file_is_hidden(view, *path))
            return true;
    return false;
}
