/* What every fuzz target shares. A target is one file that defines fuzz_one, and asserts what must hold of any input.
 */
#pragma once
#include "base/json.h"

typedef struct {
    const char *bytes; /* followed by a NUL that is not counted */
    size_t size;
} Input;

void fuzz_one(Input input);

/* These take from the front. A text ends at a NUL. What has run out reads as zero, or as an empty text. */
guint8 take_byte(Input *input);
const char *take_text(Input *input);

char *replaced(const char *text, const char *old, const char *new);

/* A call either succeeds or says why not. */
void assert_explained(bool succeeded, const GError *error);
