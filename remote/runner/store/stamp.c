#include "remote/runner/store/stamp.h"

#define NANOSECONDS 1000000000
/* The coarsest change times in use are two seconds apart. */
#define SETTLE_MILLISECONDS 2100

Stamp stamp_of(const struct stat *status)
{
    return (Stamp){
        .device = status->st_dev,
        .inode = status->st_ino,
        .size = S_ISREG(status->st_mode) ? (guint64)status->st_size : status->st_rdev,
        .changed = (gint64)((guint64)status->st_ctim.tv_sec * NANOSECONDS + status->st_ctim.tv_nsec),
        .modified = (gint64)((guint64)status->st_mtim.tv_sec * NANOSECONDS + status->st_mtim.tv_nsec),
        .mode = status->st_mode,
        .uid = status->st_uid,
        .gid = status->st_gid,
        .links = status->st_nlink,
    };
}

bool stamp_same(const Stamp *a, const Stamp *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

bool stamp_is_settled(const Stamp *stamp, gint64 taken)
{
    return stamp->changed / (NANOSECONDS / 1000) < taken - SETTLE_MILLISECONDS;
}
