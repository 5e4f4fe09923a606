/* What a command may do to a path. A live site writes while a command runs, and neither its caches nor its customers'
 * uploads may be taken for the command's work. Safe from any thread. */
#pragma once
#include "remote/runner/access/rules.h"

typedef enum {
    CLASS_SAVED,     /* written and saved */
    CLASS_VOLATILE,  /* written and not saved */
    CLASS_PROTECTED, /* neither, unless the scope names that very path */
} PathClass;

typedef struct {
    PathClass class;
    const char *why; /* static; what the path is and, if it is volatile, how to make it again */
} Ruling;

typedef struct Classes Classes;

/* The defaults, overruled by the hello's "volatile" and "protected". It borrows `view`. */
Classes *classes_new(const json_t *hello, const View *view);
void classes_free(Classes *classes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Classes, classes_free)

/* Judges the entry at the physical `path` alone, and not the folders above it. `folder` holds it. */
Ruling classes_judge(const Classes *classes, int folder, const char *path, mode_t type);
