/* File names are bytes and JSON is text. In results a byte that is not UTF-8 is spelled \xE9, and the read ops take
 * that spelling back. */
#pragma once
#include "remote/runner/access/place.h"

char *name_to_text(const char *name);
char *name_from_text(const char *text);

/* A physical path as it is best named in a call: from the working folder if it lies there. */
char *name_for_call(const View *view, const char *path);

/* place_find for a path in that spelling. */
Place *name_find(const View *view, const char *text, GError **error);
