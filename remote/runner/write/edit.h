/* Replaces text in a file's bytes, and changes nothing else.
 *
 * `old` is matched against the file as file_read shows it, with LF standing for CRLF too, and U+FFFD or the Latin-1
 * character for a byte that is not UTF-8. What `old` and `new` have in common at either end keeps its very bytes, and
 * new lines end as the ones that they replace. An `old` that holds a CR and matches exactly is taken literally. */
#pragma once
#include "base/error.h"

typedef struct {
    const char *path; /* for messages */
    const char *old, *new;
    bool all;
} Edit;

/* A miss (JISR_ERROR_NOT_FOUND) shows the nearest lines; several matches (JISR_ERROR_CONFLICT) are listed. */
GBytes *edit_apply(GBytes *content, const Edit *edit, GError **error);

/* Fails if `text` holds the U+FFFD that a read put in place of bytes of `content`, so that writing it would lose them.
 */
bool edit_check_lossless(GBytes *content, const char *text, size_t size, const char *path, GError **error);
