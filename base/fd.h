/* File descriptors that close themselves, and whole reads and writes. */
#pragma once
#include "base/error.h"

#include <sys/stat.h>

/* Closes *fd unless it is negative, sets it to -1, and keeps errno. g_steal_fd transfers one. */
void fd_clear(int *fd);
#define auto_fd __attribute__((cleanup(fd_clear)))

/* On failure errno says why. */
bool fd_write_all(int fd, const void *bytes, size_t size);

/* Reads to the end; the bytes are followed by a NUL that is not counted. On failure errno says why, and is
 * EFBIG if there are more than `limit` bytes. */
GBytes *fd_read_all(int fd, size_t limit);

/* A key that all the names and descriptors of one file share. */
char *file_identity(const struct stat *status);
