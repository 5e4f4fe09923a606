#include "base/fd.h"

#include <errno.h>
#include <unistd.h>

void fd_clear(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(g_steal_fd(fd));
    errno = saved;
}

bool fd_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (count < 0)
            return false;
        done += count;
    }
    return true;
}

GBytes *fd_read_all(int fd, size_t limit)
{
    g_autoptr(GString) content = g_string_new(NULL);
    for (;;) {
        size_t done = content->len;
        size_t room = CLAMP(done, 8192, 1024 * 1024);
        g_string_set_size(content, done + room);
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, content->str + done, room));
        if (count < 0)
            return NULL;
        g_string_truncate(content, done + count);
        if (count == 0)
            return g_string_free_to_bytes(g_steal_pointer(&content));
        if (content->len > limit) {
            errno = EFBIG;
            return NULL;
        }
    }
}

char *file_identity(const struct stat *status)
{
    return g_strdup_printf("%lx:%lx", (unsigned long)status->st_dev, (unsigned long)status->st_ino);
}
