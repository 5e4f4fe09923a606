/* The owner's password, kept as a yescrypt hash. There is none until the owner sets one, and nobody can sign in. */
#pragma once
#include "gateway/gateway.h"

#define PASSWORD_LEAST_CHARACTERS 8
#define PASSWORD_MOST_BYTES 500

/* Also signs every browser out, and lifts every lock-out. */
bool password_set(Gateway *gateway, const char *password, GError **error);

/* Both fail, saying how to set one, if there is no password. */
char *password_hash(Gateway *gateway, GError **error);
bool password_exists(Gateway *gateway, GError **error);

/* Fails with JISR_ERROR_DENIED unless `stored` is its hash. Slow by design, and not throttled here. */
bool password_check(const char *stored, const char *password, GError **error);
