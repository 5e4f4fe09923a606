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

/* Goes through descriptors and follows no link, since the folder's owner may be less trusted than we are. Returns
 * whether the folder `name` is now empty. */
static bool empty_folder(int above, const char *name, unsigned depth)
{
    int fd = openat(above, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    g_autoptr(DIR) entries = fd < 0 ? NULL : fdopendir(fd);
    bool emptied = entries;
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        const char *inner = entry->d_name;
        if (g_str_equal(inner, ".") || g_str_equal(inner, "..") || unlinkat(fd, inner, 0) == 0)
            continue;
        emptied &= errno == EISDIR && depth < DEPTH_LIMIT &&
                   (geteuid() == 0 || fchmodat(fd, inner, S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0) &&
                   empty_folder(fd, inner, depth + 1) && unlinkat(fd, inner, AT_REMOVEDIR) == 0;
    }
    return emptied;
}

bool scratch_empty(const Scratch *scratch)
{
    return empty_folder(scratch->fd, ".", 0) && has_room(scratch->path);
}

void scratch_free(Scratch *scratch)
{
    if (!scratch)
        return;
    fchmod(scratch->fd, S_IRWXU);
    empty_folder(scratch->fd, ".", 0);
    rmdir(scratch->path);
    fd_clear(&scratch->fd);
    g_free(scratch->path);
    g_free(scratch);
}
