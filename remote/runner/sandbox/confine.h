/* The read-only sandbox, as a keeper applies it: one Landlock layer for what may be read, one for what may be written,
 * no capability but that of reading, and the seccomp allow-list. */
#pragma once
#include "base/json.h"

/* No file in scratch can grow beyond this. */
#define READ_ONLY_FILE_LIMIT ((guint64)1 << 30)

typedef struct ReadOnly ReadOnly;

/* Before the fork. `readable` is a ruleset from sight.h, which stays the caller's and gains the folder `scratch`, if
 * that is not -1. `exceptions` is {"writable"[], "sockets"}. */
ReadOnly *read_only_new(int readable, int scratch, const json_t *exceptions, GError **error);
void read_only_free(ReadOnly *read_only);

/* In the new process. On an old kernel *ret_requests becomes a descriptor that the keeper must poll. */
bool read_only_enter(const ReadOnly *read_only, int *ret_requests, GError **error);

/* In the keeper, when that descriptor can be read: lets a signal through if it stays inside the command's tree. */
void read_only_answer(int requests);

/* In a confined process that may read nothing: tries what must fail, and returns an exit status for read_only_judge. */
int read_only_probe(void);
bool read_only_judge(int status, GError **error);
