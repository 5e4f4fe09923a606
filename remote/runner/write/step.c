#include "remote/runner/write/step.h"

#include "remote/runner/store/blob.h"
#include "remote/runner/store/xattr.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define OWNER_WRITES (S_IWUSR | S_IXUSR)

/* A path's folder, opened to be changed. An ordinary account's own read-only folder is writable meanwhile. */
typedef struct {
    int fd;
    mode_t locked_mode;
} Folder;

static Folder folder_open(const char *path)
{
    Folder folder = { disk_folder_of(path) };
    struct stat status;
    if (folder.fd >= 0 && geteuid() != 0 && fstat(folder.fd, &status) == 0 && status.st_uid == geteuid() &&
        (status.st_mode & OWNER_WRITES) != OWNER_WRITES &&
        chmod(fd_path(folder.fd).text, (status.st_mode & ALLPERMS) | OWNER_WRITES) == 0)
        folder.locked_mode = status.st_mode;
    return folder;
}

static void folder_clear(Folder *folder)
{
    if (folder->locked_mode)
        chmod(fd_path(folder->fd).text, folder->locked_mode & ALLPERMS);
    fd_clear(&folder->fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Folder, folder_clear)

/* The name exists for microseconds. No wildcard matches its leading dot, and its ending is hidden from every tool. */
static char *temporary_name(const char *change_id)
{
    return g_strdup_printf(".jisr-%s.secret", change_id);
}

void step_sweep(const char *change_id, const char *path)
{
    g_auto(Folder) folder = folder_open(path);
    g_autofree char *name = temporary_name(change_id);
    if (folder.fd >= 0)
        unlinkat(folder.fd, name, 0);
}

void step_clear(Step *step)
{
    fd_clear(&step->staged);
}

/* In this order, because a change of owner clears setuid bits and capabilities, and an ACL overwrites the mode. */
static bool set_metadata(const Step *step, int node, GError **error)
{
    const State *to = step->to;
    struct stat status;
    if (node < 0 || fstat(node, &status) < 0)
        return fail_errno(error, "Cannot open %s", step->path);
    if ((status.st_mode ^ to->mode) & S_IFMT)
        return fail(error, JISR_ERROR_CONFLICT, "%s was replaced by something else just now.", step->path);
    if ((status.st_uid != to->uid || status.st_gid != to->gid) &&
        fchownat(node, "", to->uid, to->gid, AT_EMPTY_PATH) < 0)
        return fail_errno(error, "Cannot give %s the owner %u:%u", step->path, to->uid, to->gid);
    if (g_strcmp0(to->xattrs, XATTRS_INHERITED) != 0 && !xattrs_write(node, to->xattrs))
        return fail_errno(error, "Cannot keep the ACL and extended attributes of %s", step->path);
    if (S_ISLNK(to->mode) || (fstat(node, &status) == 0 && status.st_mode == to->mode))
        return true;
    if (chmod(fd_path(node).text, to->mode & ALLPERMS) < 0 || fstat(node, &status) < 0)
        return fail_errno(error, "Cannot give %s the mode %04o", step->path, to->mode & ALLPERMS);
    return status.st_mode == to->mode ||
           fail(error, JISR_ERROR_REFUSED, "The system would not give %s the mode %04o, but made it %04o.", step->path,
                to->mode & ALLPERMS, status.st_mode & ALLPERMS);
}

/* Writes the content and the metadata. `fd` is a new file, or in place the old one. */
static bool fill(Step *step, int fd, GError **error)
{
    auto_fd int saved = step->bytes ? -1 : blob_open(step->work, &step->to->digest, error);
    if (!step->bytes && saved < 0)
        return false;
    off_t size = step->to->size;
    /* A full disk must show itself before the old content is disturbed. */
    if (step->in_place && size > 0 && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, size) < 0 && errno != EOPNOTSUPP)
        return fail_errno(error, "Cannot write %s", step->path);
    step->touched |= step->in_place;
    Content copied;
    if (!(step->bytes ? fd_write_all(fd, g_bytes_get_data(step->bytes, NULL), size)
                      : disk_copy(saved, fd, !step->in_place, &copied)) ||
        (step->in_place && ftruncate(fd, size) < 0))
        return fail_errno(error, "Cannot write %s", step->path);
    if (!set_metadata(step, fd, error))
        return false;
    flush_add(step->work->flush, fd);
    return true;
}

static bool makes_new_file(const Step *step)
{
    return S_ISREG(step->to->mode) && !step->origin && !step->in_place && !state_same_content(step->from, step->to);
}

static int open_unnamed(const char *path)
{
    g_auto(Folder) folder = folder_open(path);
    if (folder.fd >= 0)
        return openat(folder.fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    /* A folder that is yet to be made will be on the file system of the one above it. */
    g_autofree char *above = g_path_get_dirname(path);
    return errno == ENOENT || errno == ENOTDIR ? open_unnamed(above) : -1;
}

bool step_stage(Step *step, GError **error)
{
    if (!makes_new_file(step))
        return true;
    step->staged = open_unnamed(step->path);
    if (step->staged < 0)
        return errno == EOPNOTSUPP || fail_errno(error, "Cannot write in the folder of %s", step->path);
    return fill(step, step->staged, error);
}

static bool check_present(const Step *step, int folder, const char *path, bool *ret_done, GError **error)
{
    const char *name = disk_name_of(path);
    bool hashed = *step->from->digest.hex;
    g_auto(State) present = { 0 };
    struct stat first = { 0 }, last = { 0 };
    fstatat(folder, name, &first, AT_SYMLINK_NOFOLLOW);
    if (!state_read_at(NULL, folder, name, path, hashed ? STATE_HASHED : STATE_METADATA, &present, error))
        return false;
    fstatat(folder, name, &last, AT_SYMLINK_NOFOLLOW);
    bool steady = !hashed || (first.st_ino == last.st_ino && first.st_size == last.st_size &&
                              memcmp(&first.st_ctim, &last.st_ctim, sizeof last.st_ctim) == 0);
    /* Through another name of the same file, an earlier step may have changed its metadata, or done all of this one. */
    bool shared = step->from->shared_inode && step->from->shared_inode == last.st_ino;
    if (steady && (shared ? state_same_content(&present, step->from) : state_same(&present, step->from)))
        return true;
    *ret_done = steady && !step->origin && step->from->mode && state_same(&present, step->to);
    return *ret_done ||
           fail(error, JISR_ERROR_CONFLICT,
                "%s was changed by something else just now. Look at it again, then repeat the call.", path);
}

static bool move(Step *step, int folder, GError **error)
{
    g_auto(Folder) origin = folder_open(step->origin);
    bool done = false;
    if (origin.fd < 0)
        return fail_errno(error, "Cannot reach %s", step->origin);
    if (!check_present(step, origin.fd, step->origin, &done, error))
        return false;
    if (!disk_rename_new(origin.fd, disk_name_of(step->origin), folder, disk_name_of(step->path))) {
        if (errno == EXDEV)
            return fail(error, JISR_ERROR_UNSUPPORTED,
                        "%s and %s are on different file systems, so one cannot be renamed to the other. Use shell_run "
                        "with mv.",
                        step->origin, step->path);
        return fail_errno(error, "Cannot move %s to %s", step->origin, step->path);
    }
    step->touched = true;
    flush_add(step->work->flush, origin.fd);
    return true;
}

static bool alter(Step *step, int folder, GError **error)
{
    const char *name = disk_name_of(step->path);
    if (!state_same_content(step->from, step->to)) {
        auto_fd int fd = openat(folder, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        return fd < 0 ? fail_errno(error, "Cannot write %s", step->path) : fill(step, fd, error);
    }
    auto_fd int node = disk_node_at(folder, name);
    step->touched = true;
    if (!set_metadata(step, node, error))
        return false;
    if (S_ISREG(step->to->mode) || S_ISDIR(step->to->mode))
        flush_add(step->work->flush, node);
    return true;
}

/* Makes `to`, which is no folder, under a temporary name. */
static bool make_temporary(Step *step, int folder, const char *name, GError **error)
{
    const State *to = step->to;
    if (step->staged >= 0)
        return linkat(AT_FDCWD, fd_path(step->staged).text, folder, name, AT_SYMLINK_FOLLOW) == 0 ||
               fail_errno(error, "Cannot write %s", step->path);
    if (S_ISREG(to->mode)) {
        auto_fd int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0 && !fill(step, fd, error))
            return false;
        return (fd >= 0 && fsync(fd) == 0) || fail_errno(error, "Cannot write %s", step->path);
    }
    if ((S_ISLNK(to->mode) ? symlinkat(to->target, folder, name) : mknodat(folder, name, to->mode & S_IFMT, to->size)) <
        0)
        return fail_errno(error, "Cannot create %s", step->path);
    auto_fd int node = disk_node_at(folder, name);
    return set_metadata(step, node, error);
}

/* `temporary` is NULL if `to` is a folder or nothing. */
static bool replace(Step *step, int folder, const char *temporary, GError **error)
{
    const char *name = disk_name_of(step->path);
    bool occupied = step->from->mode;
    if (occupied && (!temporary || S_ISDIR(step->from->mode))) {
        if (unlinkat(folder, name, S_ISDIR(step->from->mode) ? AT_REMOVEDIR : 0) < 0)
            return fail_errno(error, "Cannot remove %s", step->path);
        step->touched = true;
        occupied = false;
    }
    if (!step->to->mode)
        return true;
    /* NFS, which cannot stage, would keep a held file under another name. */
    if (occupied && step->staged >= 0) {
        fd_clear(&step->work->replaced);
        step->work->replaced = disk_node_at(folder, name);
    }
    bool made = !temporary ? mkdirat(folder, name, 0700) == 0
                : occupied ? renameat(folder, temporary, folder, name) == 0
                           : disk_rename_new(folder, temporary, folder, name);
    if (!made)
        return fail_errno(error, "Cannot write %s", step->path);
    step->touched = true;
    if (temporary)
        return true;
    auto_fd int node = disk_node_at(folder, name);
    if (!set_metadata(step, node, error))
        return false;
    flush_add(step->work->flush, node);
    return true;
}

static bool change(Step *step, int folder, GError **error)
{
    bool stays = step->in_place || state_same_content(step->from, step->to);
    g_autofree char *temporary =
        stays || !step->to->mode || S_ISDIR(step->to->mode) ? NULL : temporary_name(step->change_id);
    bool done = false;
    bool taken = (!temporary || make_temporary(step, folder, temporary, error)) &&
                 check_present(step, folder, step->path, &done, error) &&
                 (done || (stays ? alter(step, folder, error) : replace(step, folder, temporary, error)));
    if (temporary && (done || !taken))
        unlinkat(folder, temporary, 0);
    return taken;
}

bool step_take(Step *step, GError **error)
{
    g_auto(Folder) folder = folder_open(step->path);
    if (folder.fd < 0)
        return fail_errno(error, "Cannot reach the folder of %s", step->path);
    if (!(step->origin ? move(step, folder.fd, error) : change(step, folder.fd, error)))
        return false;
    if (!step->in_place)
        flush_add(step->work->flush, folder.fd);
    return true;
}
