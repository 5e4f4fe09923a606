/* Reads configuration as its own program would: through links, and hidden or not. The caller shows none of what
 * file_is_hidden. Paths are absolute. */
#pragma once
#include "remote/runner/access/rules.h"

#define WILDCARDS "*?["

/* The paths that a pattern names, in order. One without a wildcard names itself, if that exists. */
GStrv files_matching(const char *pattern);

/* NULL unless it is a regular file within `limit`. */
GBytes *file_content(const char *path, size_t limit);

/* The physical path. What is missing of it is kept as it was written. */
char *file_resolve(const char *path);

/* Whether file_read would refuse it: as hidden, or as lying where no tool reads. */
bool file_is_hidden(const View *view, const char *path);
bool files_any_hidden(const View *view, const char *pattern);
