/* A command's private folder for temporary files. */
#pragma once
#include "remote/runner/process/account.h"

typedef struct {
    char *path;
    int fd;
} Scratch;

/* In /tmp or, if that is full, elsewhere. NULL if there is no room anywhere, which only some commands will mind. */
Scratch *scratch_new(const Account *owner);

/* Whether it still exists, has room, and holds nothing, so that it can serve another command. */
bool scratch_is_fresh(const Scratch *scratch);

/* Removes it with all that it holds. */
void scratch_free(Scratch *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)
