/* A file of the store that is being written, and is removed unless it gets its name. It lies among the blobs, where one
 * that a crash leaves behind is swept away. On failure errno says why. */
#pragma once
#include "remote/runner/store/store.h"

typedef struct {
    StoreWork *work;
    char *name; /* NULL once it has its own */
    int fd;     /* -1 if it could not be made */
} Draft;

Draft draft_open(StoreWork *work, mode_t mode);
void draft_clear(Draft *draft);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

/* Gives it a name, which store_sync makes durable. Unless `replacing`, it fails with EEXIST if that is taken. */
bool draft_name(Draft *draft, int folder, const char *name, bool replacing);

/* The same, once its content and all else that the work has written are durable. */
bool draft_install(Draft *draft, int folder, const char *name, bool replacing);
