/* A list of patterns in gitignore syntax, where the last one that matches decides. Paths are relative to the list's
 * folder, with no slash at either end. Matching is safe from any thread, and never takes exponential time. */
#pragma once
#include "base/error.h"

typedef struct Patterns Patterns;

typedef enum { PATTERNS_EXACT_CASE, PATTERNS_ANY_CASE } PatternsCase;
typedef enum { MATCH_NONE, MATCH_LISTED, MATCH_EXCEPTED } Match;

Patterns *patterns_new(PatternsCase letter_case);
void patterns_free(Patterns *patterns);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Patterns, patterns_free)

/* One line, read as git reads it. */
void patterns_add(Patterns *patterns, const char *line);
/* A whole .gitignore. */
void patterns_add_lines(Patterns *patterns, const char *text);

bool patterns_are_empty(const Patterns *patterns);
/* Whether any pattern looks at more than an entry's own name. */
bool patterns_span_folders(const Patterns *patterns);

/* What the list says of the entry itself, for a caller that has already judged the folders above it. */
Match patterns_match(const Patterns *patterns, const char *path, bool is_folder);
/* The same for the path that is `prefix`, which is empty or ends with a slash, followed by `path`. */
Match patterns_match_under(const Patterns *patterns, const char *prefix, const char *path, bool is_folder);

/* Whether the entry or a folder above it is listed: the answer of `git check-ignore`. */
bool patterns_cover(const Patterns *patterns, const char *path, bool is_folder);
