/* What the tools that return a file's bytes have in common. */
#pragma once
#include "gateway/tools/call.h"

#define CONTENT_BYTES_LIMIT ((gint64)1 << 20)

/* Sets `content`, and `lossy` with a note if the bytes are not all UTF-8. */
void content_set(json_t *result, const char *bytes, size_t size);

/* The runner has cut the content to what was asked for, so the dispatcher must not cut it again. */
void content_allow(Call *call, size_t size);
