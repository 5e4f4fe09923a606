/* A command's private folder for temporary files. */
#pragma once
#include "remote/runner/process/account.h"

typedef struct {
    char *path;
    int fd;
} Scratch;

/* In /tmp or, if that is full, elsewhere. NULL if there is no room anywhere, which only some commands will mind. */
Scratch *scratch_new(const Account *owner);

static inline int scratch_fd(const Scratch *scratch)
{
    return scratch ? scratch->fd : -1;
}

/* Removes all that it holds. Returns whether it can serve another command: it is empty, still exists, and has room. */
bool scratch_empty(const Scratch *scratch);

/* Removes it with all that it holds. */
void scratch_free(Scratch *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)
