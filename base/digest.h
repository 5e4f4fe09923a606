/* SHA-256, spelled as lower-case hex. */
#pragma once
#include "base/json.h"

typedef struct {
    char hex[65];
} Digest;

Digest digest_of(const void *bytes, size_t size);
Digest digest_of_text(const char *text);
/* Of json_encode_sorted, so the order of keys does not count. */
Digest digest_of_json(const json_t *value);

/* Compares their digests, so that the time it takes tells nothing of how much agrees. */
bool secret_equal(const char *a, const char *b);

/* For content that arrives in pieces. */
typedef struct Digester Digester;
Digester *digester_new(void);
void digester_add(Digester *digester, const void *bytes, size_t size);
Digest digester_finish(Digester *digester);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Digester, g_free)
