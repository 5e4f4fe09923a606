/* Finds the lines that match a pattern, with PCRE2's JIT, and with bounds on the work that any pattern can cause. */
#pragma once
#include "base/clock.h"
#include "base/mask.h"
#include "remote/runner/read/lines.h"

#define PATTERN_BYTES_LIMIT 8192

/* Compiled once, and shared between threads. It never matches what `mask` covers, so that a search cannot spell out a
 * secret guess by guess. */
typedef struct Pattern Pattern;
Pattern *pattern_new(const char *text, bool regex, bool ignore_case, Mask *mask, GError **error);
void pattern_free(Pattern *pattern);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pattern, pattern_free)

/* One thread's working memory. */
typedef struct Matcher Matcher;
Matcher *matcher_new(const Pattern *pattern, const Deadline *deadline);
void matcher_free(Matcher *matcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Matcher, matcher_free)

/* Offsets into a block. */
typedef struct {
    size_t start, end; /* of the line, with its ending */
    size_t match;
} Found;

/* Finds the first matching line that starts at or after `from`. Returns false if there is none, and also, with an
 * error, at the deadline (JISR_ERROR_TIMEOUT) or when a line takes too many steps (JISR_ERROR_TOO_LARGE). */
bool matcher_find(Matcher *matcher, Block *block, size_t from, Found *ret_found, GError **error);
