/* What certificate a server presents. SSL_CERT_FILE replaces the system's trusted certificates. */
#pragma once
#include "base/clock.h"
#include "base/json.h"

/* Shakes hands over the connected socket `fd`, and sends nothing else. A bad certificate is a result:
 * {"verified", "problem"?, "days_left", "not_before", "not_after", "subject", "issuer", "names"[], "fingerprint",
 * "protocol", "chain": [{"subject", "days_left"}]} */
json_t *tls_inspect(int fd, const char *name, const Deadline *deadline, GError **error);
