/* A reply's body as text. */
#pragma once
#include <glib.h>
#include <stdbool.h>

/* Making links absolute can multiply the size of a page. */
#define READABLE_MOST_BYTES (16 << 20)

/* UTF-8, or NULL if the body is not text. `type` is the Content-Type, or NULL. Unless `raw`, HTML becomes what a reader
 * sees, marked as in Markdown, with its links made absolute against `url`. */
char *readable_text(const GString *body, const char *type, const char *url, bool raw);
