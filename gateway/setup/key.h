/* The SSH key that `jisr init` makes. */
#pragma once
#include "base/error.h"

/* Makes an Ed25519 key at `path` unless a key is there, and returns its line for authorized_keys. */
char *key_prepare(const char *path, GError **error);
