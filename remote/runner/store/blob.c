#include "remote/runner/store/blob.h"

#include "remote/runner/store/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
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

static bool publish(Draft *draft, const Content *content)
{
    StoreWork *work = draft->work;
    if (draft_name(draft, work->blobs, content->digest.hex, false)) {
        flush_add(work->flush, draft->fd);
        work->added += content->size;
        return true;
    }
    /* One that is there already is either as good, or damaged. */
    return errno == EEXIST &&
           (blob_keep(work, &content->digest) || draft_install(draft, work->blobs, content->digest.hex, true));
}

bool blob_save_bytes(StoreWork *work, GBytes *bytes, const Digest *digest, GError **error)
{
    if (blob_keep(work, digest))
        return true;
    Content content = { *digest, g_bytes_get_size(bytes) };
    if (!store_check_room(work, content.size, error))
        return false;
    g_auto(Draft) draft = draft_open(work, S_IRUSR);
    return (draft.fd >= 0 && fd_write_all(draft.fd, g_bytes_get_data(bytes, NULL), content.size) &&
            publish(&draft, &content)) ||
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

    g_auto(Draft) draft = draft_open(work, S_IRUSR);
    if (draft.fd < 0)
        return store_fail(work, error);
    bool cloned = ioctl(draft.fd, FICLONE, fd) == 0;
    if (!cloned && !store_check_room(work, MIN(status.st_size, status.st_blocks * 512), error))
        return false;
    bool copied = cloned ? disk_copy(draft.fd, -1, false, ret_content) : disk_copy(fd, draft.fd, true, ret_content);
    return (copied && publish(&draft, ret_content)) || store_fail(work, error);
}

bool blob_save_made(StoreWork *work, BlobMaker *make, void *data, Content *ret_content, GError **error)
{
    g_auto(Draft) draft = draft_open(work, S_IRUSR);
    if (draft.fd >= 0 && !make(work, draft.fd, data, error))
        return false;
    return (draft.fd >= 0 && disk_copy(draft.fd, -1, false, ret_content) && publish(&draft, ret_content)) ||
           store_fail(work, error);
}
