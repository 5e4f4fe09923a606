#include "remote/runner/process/scratch.h"

#include "base/fd.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#define ROOM_WANTED ((guint64)1 << 20)
#define DEPTH_LIMIT 1000

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

static bool has_room(const char *folder)
{
    struct statfs disk;
    return statfs(folder, &disk) == 0 && (guint64)disk.f_bavail * disk.f_bsize >= ROOM_WANTED;
}

Scratch *scratch_new(const Account *owner)
{
    static const char *const places[] = { "/tmp", "/var/tmp", "/dev/shm" };
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_strconcat(places[i], "/jisr-scratch-XXXXXX", NULL);
        if (!has_room(places[i]) || !g_mkdtemp_full(path, 0700))
            continue;
        g_autoptr(Scratch) scratch = g_new(Scratch, 1);
        scratch->fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        scratch->path = g_steal_pointer(&path);
        if (scratch->fd >= 0 && (account_is_own(owner) || fchown(scratch->fd, owner->uid, owner->gid) == 0))
            return g_steal_pointer(&scratch);
    }
    return NULL;
}

static bool is_dots(const char *name)
{
    return g_str_equal(name, ".") || g_str_equal(name, "..");
}

bool scratch_is_fresh(const Scratch *scratch)
{
    _Alignas(struct dirent64) char buffer[1024];
    ssize_t size = lseek(scratch->fd, 0, SEEK_SET) == 0 ? getdents64(scratch->fd, buffer, sizeof buffer) : -1;
    for (ssize_t at = 0; at < size; at += ((const struct dirent64 *)(void *)(buffer + at))->d_reclen)
        if (!is_dots(buffer + at + offsetof(struct dirent64, d_name)))
            return false;
    return size > 0 && has_room(scratch->path);
}

/* Goes through descriptors and follows no link, since the folder's owner may be less trusted than we are. */
static void remove_entry(int folder, const char *name, unsigned depth)
{
    if (unlinkat(folder, name, 0) == 0 || errno != EISDIR || depth > DEPTH_LIMIT)
        return;
    if (geteuid() != 0 && fchmodat(folder, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    int fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    g_autoptr(DIR) entries = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (!is_dots(entry->d_name))
            remove_entry(fd, entry->d_name, depth + 1);
    unlinkat(folder, name, AT_REMOVEDIR);
}

void scratch_free(Scratch *scratch)
{
    if (!scratch)
        return;
    remove_entry(AT_FDCWD, scratch->path, 0);
    fd_clear(&scratch->fd);
    g_free(scratch->path);
    g_free(scratch);
}
