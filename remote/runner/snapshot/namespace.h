/* A mount namespace that is read-only but for some paths. For a process with one thread. */
#pragma once
#include "base/error.h"

/* Through a user namespace, unless we are root. It only makes system calls, so it is safe after any fork. On failure
 * errno says why, and the process is no longer fit to run a command. */
bool namespace_unshare(void);

/* Each list holds physical paths, of which missing ones are passed over. The deeper of two paths decides. `masked`
 * folders look empty, and other `masked` entries like /dev/null. */
bool namespace_arrange(char **writable, char **protected, char **masked, GError **error);

/* Gives the command a private, empty SHARED_MEMORY, where the semaphores of worker pools live. False if it has none. */
#define SHARED_MEMORY "/dev/shm"
bool namespace_add_shared_memory(char **writable);

/* An O_PATH descriptor of what a physical path names, reached through no link; or -1. */
int namespace_open(const char *path);
