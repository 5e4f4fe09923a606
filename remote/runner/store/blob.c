#include "remote/runner/store/blob.h"

#include "base/random.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define IN_MEMORY_MAX ((size_t)1 << 20)

Digest blob_digest(const char *hex)
{
    Digest digest = { 0 };
    if (hex && strlen(hex) == sizeof digest.hex - 1 && !hex[strspn(hex, "0123456789abcdef")])
        g_strlcpy(digest.hex, hex, sizeof digest.hex);
    return digest;
}

int blob_open(const StoreWork *work, const Digest *digest, GError **error)
{
    auto_fd int fd = openat(work->blobs, digest->hex, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    Content content;
    if (fd >= 0 && disk_copy(fd, -1, false, &content) && g_str_equal(content.digest.hex, digest->hex) &&
        lseek(fd, 0, SEEK_SET) == 0)
        return g_steal_fd(&fd);
    error_set(error, JISR_ERROR_BACKUP_FAILED, "The saved content %s is missing from %s, or damaged.", digest->hex,
              work->path);
    return -1;
}

GBytes *blob_read(const StoreWork *work, const Digest *digest, size_t limit, GError **error)
{
    auto_fd int fd = blob_open(work, digest, error);
    if (fd < 0)
        return NULL;
    return fd_read_all(fd, limit) ?: fail_errno_null(error, "Cannot read the saved content %s", digest->hex);
}

bool blob_keep(StoreWork *work, const Digest *digest)
{
    auto_fd int fd = blob_open(work, digest, NULL);
    if (fd < 0)
        return false;
    /* Whoever wrote it may not have flushed it yet, or ever. */
    flush_add(work->flush, fd);
    flush_add(work->flush, work->blobs);
    return true;
}

/* A blob that is being written, and is removed unless it gets its name. */
typedef struct {
    StoreWork *work;
    char *name;
    int fd;
} Draft;

static Draft draft_open(StoreWork *work)
{
    Draft draft = { work, random_id("draft") };
    draft.fd = openat(work->blobs, draft.name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    return draft;
}

static void draft_clear(Draft *draft)
{
    if (draft->name)
        unlinkat(draft->work->blobs, draft->name, 0);
    g_free(draft->name);
    fd_clear(&draft->fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

static bool draft_publish(Draft *draft, const Content *content)
{
    StoreWork *work = draft->work;
    const char *name = content->digest.hex;
    if (!disk_rename_new(work->blobs, draft->name, work->blobs, name)) {
        if (errno != EEXIST)
            return false;
        if (blob_keep(work, &content->digest))
            return true;
        if (fsync(draft->fd) < 0 || renameat(work->blobs, draft->name, work->blobs, name) < 0)
            return false;
    }
    g_clear_pointer(&draft->name, g_free);
    flush_add(work->flush, draft->fd);
    flush_add(work->flush, work->blobs);
    work->added += content->size;
    return true;
}

bool blob_save_bytes(StoreWork *work, GBytes *bytes, const Digest *digest, GError **error)
{
    if (blob_keep(work, digest))
        return true;
    Content content = { *digest, g_bytes_get_size(bytes) };
    if (!store_check_room(work, content.size, error))
        return false;
    g_auto(Draft) draft = draft_open(work);
    return (draft.fd >= 0 && fd_write_all(draft.fd, g_bytes_get_data(bytes, NULL), content.size) &&
            draft_publish(&draft, &content)) ||
           store_fail(work, error);
}

bool blob_save(StoreWork *work, int fd, Content *ret_content, GError **error)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return store_fail(work, error);
    bool small = S_ISREG(status.st_mode) && (size_t)status.st_size <= IN_MEMORY_MAX && lseek(fd, 0, SEEK_SET) == 0;
    g_autoptr(GBytes) bytes = small ? fd_read_all(fd, IN_MEMORY_MAX) : NULL;
    if (bytes) {
        size_t size = g_bytes_get_size(bytes);
        *ret_content = (Content){ digest_of(g_bytes_get_data(bytes, NULL), size), size };
        return blob_save_bytes(work, bytes, &ret_content->digest, error);
    }

    g_auto(Draft) draft = draft_open(work);
    if (draft.fd < 0)
        return store_fail(work, error);
    bool cloned = ioctl(draft.fd, FICLONE, fd) == 0;
    if (!cloned && !store_check_room(work, MIN(status.st_size, status.st_blocks * 512), error))
        return false;
    bool copied = cloned ? disk_copy(draft.fd, -1, false, ret_content) : disk_copy(fd, draft.fd, true, ret_content);
    return (copied && draft_publish(&draft, ret_content)) || store_fail(work, error);
}

bool blob_save_made(StoreWork *work, BlobMaker *make, void *data, Content *ret_content, GError **error)
{
    g_auto(Draft) draft = draft_open(work);
    if (draft.fd >= 0 && !make(work, draft.fd, data, error))
        return false;
    return (draft.fd >= 0 && disk_copy(draft.fd, -1, false, ret_content) && draft_publish(&draft, ret_content)) ||
           store_fail(work, error);
}
