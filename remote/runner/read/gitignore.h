/* The .gitignore files that bear on a folder, innermost first. NULL is the empty chain. */
#pragma once
#include "remote/runner/access/rules.h"

#define GITIGNORE ".gitignore"

typedef struct Gitignore Gitignore;

/* The chain for the folder at `path`, which is `above` itself if it has no .gitignore that can be read. */
Gitignore *gitignore_push(Gitignore *above, const char *path, int fd);
/* Frees the innermost file only. */
void gitignore_pop(void *chain);

/* The chain for the folders above `path`, as far up as its root. A deployed site has no .git to go by. */
Gitignore *gitignore_above(const View *view, const char *path);
void gitignore_free(Gitignore *chain);

bool gitignore_ignores(const Gitignore *chain, const char *path, bool is_folder);
