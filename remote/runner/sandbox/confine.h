/* The read-only sandbox, as a keeper applies it: one Landlock layer for what may be read, one for what may be written,
 * no capability but that of reading, and the seccomp allow-list. */
#pragma once
#include "base/json.h"

#include <sys/types.h>

/* No file in scratch can grow beyond this. */
#define READ_ONLY_FILE_LIMIT ((guint64)1 << 30)

typedef struct ReadOnly ReadOnly;

/* `readable` is a ruleset from sight.h, which stays the caller's and gains the folder `scratch`, if
 * that is not -1. `exceptions` is {"writable"[], "sockets"}, or NULL. */
ReadOnly *read_only_new(int readable, int scratch, const json_t *exceptions, GError **error);
void read_only_free(ReadOnly *read_only);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReadOnly, read_only_free)

/* Binds the calling thread and all that it starts. On an old kernel *ret_requests becomes a descriptor that the keeper
 * must poll. */
bool read_only_enter(const ReadOnly *read_only, int *ret_requests, GError **error);

/* The part that binds a whole process, and so is left to the new one. On failure errno says why. */
bool read_only_limit(void);

/* In the keeper, when that descriptor can be read: lets a signal through if it stays inside the command's tree. */
void read_only_answer(int requests);

/* In a process that may read nothing, born of the confined thread `starter`: tries what must fail, and returns an exit
 * status for read_only_judge. */
int read_only_probe(pid_t starter);
bool read_only_judge(int status, GError **error);
