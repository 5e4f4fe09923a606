#include "chain/bundle/folder.h"

#include "base/fd.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

static int is_entry(const struct dirent *entry)
{
    return !g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, "..");
}

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

GStrv folder_names(const char *path, GError **error)
{
    g_autofree struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_entry, by_bytes);
    if (count < 0)
        return fail_errno_null(error, "Cannot list %s", path);
    GStrv names = g_new0(char *, count + 1);
    for (int i = 0; i < count; i++) {
        names[i] = g_strdup(entries[i]->d_name);
        free(entries[i]);
    }
    return names;
}

GBytes *folder_read_file(const char *path, size_t limit, GError **error)
{
    auto_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno_null(error, "Cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return fail_null(error, JISR_ERROR_INVALID, "%s is not a regular file.", path);
    GBytes *content = fd_read_all(fd, limit);
    if (!content && errno == EFBIG)
        return fail_null(error, JISR_ERROR_TOO_LARGE, "%s is over %zu KiB.", path, limit >> 10);
    return content ?: fail_errno_null(error, "Cannot read %s", path);
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int type,
                        G_GNUC_UNUSED struct FTW *where)
{
    remove(path);
    return 0;
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, FOLDER_DEPTH_LIMIT, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
