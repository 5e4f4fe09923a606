/* The optional second factor of the owner's login: RFC 6238 with SHA-1, six digits and 30 seconds, which is what every
 * authenticator app reads. A code works once. */
#pragma once
#include "gateway/gateway.h"

/* Also true if that cannot be told. */
bool totp_is_on(Gateway *gateway);

/* A new {"key": in base32, "uri": for an app}, which counts for nothing until totp_confirm. With `again`, the one that
 * waits for that, if there is one. */
json_t *totp_begin(Gateway *gateway, bool again, GError **error);
bool totp_confirm(Gateway *gateway, const char *code, GError **error);
bool totp_turn_off(Gateway *gateway, GError **error);

/* Spends the code. Fails with JISR_ERROR_DENIED if it is wrong or was used. */
bool totp_check(Gateway *gateway, const char *code, GError **error);
