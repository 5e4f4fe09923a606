/* Finds secrets in text: known values, and what has the shape of a private key, a URL's password or a token.
 * It is a second net behind the hidden rules, not a boundary: an encoded or partial secret passes through it. */
#pragma once
#include "base/json.h"

/* Stands for one secret, or for one line of it, so that line numbers hold. */
#define MASK_MARKER "[jisr:masked]"
/* A shorter value would too often be ordinary text. */
#define MASK_VALUE_LEAST 8
/* Never part of UTF-8, so no pattern can match it or look across it. */
#define MASK_BLANK '\xF8'

/* Immutable, and shared by reference. Wherever one is taken, NULL knows the shapes alone. */
typedef struct Mask Mask;

/* `texts` is an array of the known values. */
Mask *mask_new(const json_t *texts);
Mask *mask_acquire(Mask *mask);
void mask_release(Mask *mask);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mask, mask_release)

typedef enum {
    MASK_ALL,
    /* For what the owner must judge as it was written. A model can forge a shape, and hide a command behind it. */
    MASK_KNOWN_ONLY,
} MaskReach;

char *mask_text(const Mask *mask, const char *text);

/* Masks every text in `value`. Returns `value` itself if it holds no secret, and otherwise a copy. */
json_t *mask_json(const Mask *mask, MaskReach reach, json_t *value);

/* Overwrites the bytes of each secret with MASK_BLANK. Returns whether there was one. */
bool mask_blank(const Mask *mask, char *text, size_t size);

/* Appends text that mask_blank has been over, with a marker for each run of blanks. */
void mask_append_blanked(GString *out, const char *text, size_t size);
