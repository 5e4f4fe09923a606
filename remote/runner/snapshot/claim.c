#include "remote/runner/snapshot/claim.h"

#include "remote/runner/snapshot/reach.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define FOLDER "running"
#define CLAIM_BYTES_MAX ((size_t)4 << 20)

static char *path_of(const StoreWork *work, const char *change_id)
{
    g_autofree char *name = store_change_name(work, change_id);
    return g_strconcat(FOLDER "/", name, NULL);
}

int claim_add(StoreWork *work, const char *change_id, const json_t *reach, GError **error)
{
    g_autofree char *path = path_of(work, change_id);
    json_auto_t *claim = json_pack("{s:s, s:O}", "change_id", change_id, "reach", reach);
    g_autofree char *text = json_encode(claim);
    mkdirat(work->top, FOLDER, 0700);
    auto_fd int fd = openat(work->top, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX) == 0 && fd_write_all(fd, text, strlen(text)))
        return g_steal_fd(&fd);
    store_fail(work, error);
    if (fd >= 0)
        unlinkat(work->top, path, 0);
    return -1;
}

void claim_release(int *fd)
{
    /* Closing alone would leave the lock with any child that another thread has just forked. */
    if (*fd >= 0)
        flock(*fd, LOCK_UN);
    fd_clear(fd);
}

void claim_remove(StoreWork *work, const char *change_id)
{
    g_autofree char *path = path_of(work, change_id);
    unlinkat(work->top, path, 0);
}

json_t *claims_list(const StoreWork *work, const json_t *reach)
{
    json_t *claims = json_array();
    auto_fd int folder = openat(work->top, FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_auto(GStrv) names = folder < 0 ? NULL : disk_list(folder, ".");
    for (char **name = names; name && *name; name++) {
        __attribute__((cleanup(claim_release))) int fd = openat(folder, *name, O_RDONLY | O_CLOEXEC);
        g_autoptr(GBytes) text = fd < 0 ? NULL : fd_read_all(fd, CLAIM_BYTES_MAX);
        json_auto_t *claim = text ? json_decode(g_bytes_get_data(text, NULL), g_bytes_get_size(text), NULL) : NULL;
        if (!claim || (reach && !reach_overlaps(reach, json_object_get(claim, "reach"))))
            continue;
        field_set_flag(claim, "awaited", flock(fd, LOCK_SH | LOCK_NB) < 0);
        json_array_append(claims, claim);
    }
    return claims;
}
