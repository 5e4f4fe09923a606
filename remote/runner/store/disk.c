#include "remote/runner/store/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define FLUSH_SINGLY_MAX 80
#define COPY_CHUNK_LEAST ((size_t)8 << 10)
#define COPY_CHUNK ((size_t)128 << 10)

typedef struct {
    int fd;
    dev_t device;
    ino_t inode;
} Dirty;

struct Flush {
    GArray *dirty;
    bool by_device;
    bool everything; /* something could not be opened, so nothing narrower than sync() covers it */
};

static void dirty_clear(void *dirty)
{
    fd_clear(&((Dirty *)dirty)->fd);
}

Flush *flush_new(void)
{
    Flush *flush = g_new0(Flush, 1);
    flush->dirty = g_array_new(false, false, sizeof(Dirty));
    g_array_set_clear_func(flush->dirty, dirty_clear);
    return flush;
}

void flush_free(Flush *flush)
{
    g_array_unref(flush->dirty);
    g_free(flush);
}

static bool is_covered(const Flush *flush, guint count, dev_t device, ino_t inode)
{
    for (guint i = 0; i < count; i++) {
        const Dirty *dirty = &g_array_index(flush->dirty, Dirty, i);
        if (dirty->device == device && (flush->by_device || dirty->inode == inode))
            return true;
    }
    return false;
}

void flush_add(Flush *flush, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0) {
        flush->everything = true;
        return;
    }
    flush->by_device |= flush->dirty->len >= FLUSH_SINGLY_MAX;
    if (is_covered(flush, flush->dirty->len, status.st_dev, status.st_ino))
        return;
    Dirty dirty = { .device = status.st_dev, .inode = status.st_ino };
    dirty.fd = fcntl(fd, F_GETFL) & O_PATH ? open(fd_path(fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                                           : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (dirty.fd < 0) {
        flush->everything = true;
        return;
    }
    if (S_ISREG(status.st_mode))
        sync_file_range(dirty.fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    g_array_append_val(flush->dirty, dirty);
}

bool flush_run(Flush *flush)
{
    int problem = 0;
    if (flush->everything)
        sync();
    for (guint i = 0; i < flush->dirty->len; i++) {
        const Dirty *dirty = &g_array_index(flush->dirty, Dirty, i);
        if (is_covered(flush, i, dirty->device, dirty->inode))
            continue;
        /* EINVAL: this file system has nothing to flush. */
        if ((flush->by_device ? syncfs(dirty->fd) : fsync(dirty->fd)) < 0 && errno != EINVAL)
            problem = errno;
    }
    g_array_set_size(flush->dirty, 0);
    flush->by_device = flush->everything = false;
    errno = problem;
    return !problem;
}

FdPath fd_path(int fd)
{
    FdPath path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

int disk_folder_of(const char *path)
{
    g_autofree char *copy = g_strdup(path);
    int folder = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (char *name = copy + 1, *slash; folder >= 0 && (slash = strchr(name, '/')); name = slash + 1) {
        *slash = '\0';
        auto_fd int above = folder;
        folder = openat(above, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return folder;
}

const char *disk_name_of(const char *path)
{
    return path[1] ? strrchr(path, '/') + 1 : ".";
}

int disk_node_at(int folder, const char *name)
{
    return openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

int disk_node_of(const char *path)
{
    auto_fd int folder = disk_folder_of(path);
    return folder < 0 ? -1 : disk_node_at(folder, disk_name_of(path));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GStrv disk_list(int folder, const char *name)
{
    auto_fd int fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return NULL;
    fd = -1;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; errno = 0, (entry = readdir(listing));)
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            g_ptr_array_add(names, g_strdup(entry->d_name));
    int problem = errno;
    closedir(listing);
    errno = problem;
    if (problem)
        return NULL;
    g_ptr_array_sort(names, compare_names);
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_free(g_steal_pointer(&names), false);
}

bool disk_rename_new(int from_folder, const char *from, int to_folder, const char *to)
{
    if (renameat2(from_folder, from, to_folder, to, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL && errno != ENOSYS)
        return false;
    /* NFS and some others have no such flag. */
    struct stat status;
    if (fstatat(to_folder, to, &status, AT_SYMLINK_NOFOLLOW) == 0)
        errno = EEXIST;
    return errno == ENOENT && renameat(from_folder, from, to_folder, to) == 0;
}

static bool is_zeros(const char *bytes, size_t size)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

bool disk_copy(int from, int to, bool empty, Content *ret_content)
{
    struct stat status;
    if (fstat(from, &status) < 0 || (S_ISREG(status.st_mode) && lseek(from, 0, SEEK_SET) < 0))
        return false;
    bool holes = to >= 0 && empty && status.st_blocks * 512 < status.st_size;
    /* A large buffer makes the heap grow and shrink again, which costs more than reading a small file does. */
    size_t room = S_ISREG(status.st_mode) ? CLAMP((size_t)status.st_size, COPY_CHUNK_LEAST, COPY_CHUNK) : COPY_CHUNK;
    g_autofree char *chunk = g_malloc(room);
    g_autoptr(Digester) digester = digester_new();
    guint64 size = 0;
    for (ssize_t count; (count = TEMP_FAILURE_RETRY(read(from, chunk, room))); size += count) {
        if (count < 0)
            return false;
        digester_add(digester, chunk, count);
        if (holes && is_zeros(chunk, count) ? lseek(to, count, SEEK_CUR) < 0
                                            : to >= 0 && !fd_write_all(to, chunk, count))
            return false;
    }
    *ret_content = (Content){ digester_finish(digester), size };
    return !holes || ftruncate(to, size) == 0;
}
