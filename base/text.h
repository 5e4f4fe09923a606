/* Small operations on text and on paths as text. */
#pragma once
#include <glib.h>
#include <stdbool.h>

/* A list of texts that ends with NULL, and lasts to the end of the enclosing block. */
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* The greatest length, at most `limit`, at which `text` can be cut without splitting a UTF-8 sequence. */
size_t text_boundary(const char *text, size_t size, size_t limit);

/* A copy of at most `limit` bytes, followed by an ellipsis if anything was left out. */
char *text_shorten(const char *text, size_t limit);

char *text_hex(const void *bytes, size_t size);

/* Strict: NULL unless `text` is base64, in either alphabet, padded or not. White space is skipped. */
GBytes *text_from_base64(const char *text);
char *text_to_base64url(const void *bytes, size_t size);

/* A command line that a POSIX shell splits back into `argv`. The only source of shell text. */
char *text_quote_argv(const char *const *argv);

/* Whether `path` is `folder` or lies beneath it. Both are absolute and normal. */
bool path_within(const char *path, const char *folder);

/* Whether it could move a cursor, hide text, reorder it or pass for a space. Spaces, line feeds and tabs do not. */
bool text_is_invisible(gunichar character);
/* Spells each such character out as <U+XXXX>. Bytes that are not UTF-8 become U+FFFD. */
char *text_make_visible(const char *text);
