/* Narrows two versions of a text to the stretches that differ, so that a big file need not cross the link for the sake
 * of a small diff. All that lies outside the windows is the same in both. */
#pragma once
#include "base/json.h"

/* Appends [old line, old size, new line, new size] to `windows` and the bytes to `body`. Lines count from 0. False if
 * something was left out to keep `body` within `limit`. */
bool windows_cut(GBytes *old, GBytes *new, json_t *windows, GByteArray *body, size_t limit);
