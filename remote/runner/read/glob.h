/* The `glob` argument: a gitignore pattern that may also hold {a,b} choices. One that starts with ! leaves out. */
#pragma once
#include "remote/runner/access/patterns.h"

#define GLOB_CHOICE_LIMIT 256

typedef struct {
    Patterns *wanted, *unwanted;
} Glob;

/* NULL or empty `text` admits everything. */
bool glob_parse(Glob *glob, const char *text, GError **error);
void glob_clear(Glob *glob);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Glob, glob_clear)

/* Whether the entry is left out, with all beneath it. */
bool glob_prunes(const Glob *glob, const char *path, bool is_folder);
/* Whether it, or a folder above it, is asked for. */
bool glob_wants(const Glob *glob, const char *path, bool is_folder);
