/* Landlock, on whichever version the kernel has. A right that the kernel does not know is left out. */
#pragma once
#include "base/error.h"

#include <linux/landlock.h>

/* Debian 12's headers end at ABI 2. */
#define LANDLOCK_TRUNCATE (1ULL << 14)
#define LANDLOCK_DEVICE_IOCTL (1ULL << 15)

#define LANDLOCK_READS (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define LANDLOCK_DEVICES (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK | LANDLOCK_DEVICE_IOCTL)
/* Every ruleset refuses to move a file between folders unless it grants REFER, whether it names that right or not. */
#define LANDLOCK_WRITES                                                                               \
    (LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE | \
     LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SOCK |       \
     LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_REFER | LANDLOCK_TRUNCATE)
/* Not a right: among the handled ones, it keeps signals inside the sandbox. */
#define LANDLOCK_SIGNALS (1ULL << 63)
#define LANDLOCK_ABI_SIGNALS 6

/* 0 without Landlock. */
int landlock_abi(void);

/* A ruleset that refuses the `handled` rights wherever they are not granted, or -1 with JISR_ERROR_UNSUPPORTED. */
int landlock_new(guint64 handled, GError **error);

/* Grants rights on the file, or on all beneath the folder, that `fd` is open on. On failure errno says why. */
bool landlock_grant(int ruleset, int fd, bool is_folder, guint64 rights);
/* The same by a path, whose links are followed. */
bool landlock_grant_path(int ruleset, const char *path, guint64 rights);

/* Binds the calling thread and all that it starts, for good. */
bool landlock_enter(int ruleset, GError **error);
