/* The secret values of this host, gathered from its hidden files and kept current. Safe from any thread. */
#pragma once
#include "base/mask.h"
#include "remote/runner/runner.h"

/* Touches no disk. */
Secrets *secrets_new(Rules *rules);
void secrets_free(Secrets *secrets);

/* Covers each hidden file as it is now. While none has changed, it costs one system call. */
Mask *secrets_mask(Secrets *secrets);

/* {"edition", "series", "number", "values"[]} for the gateway, or NULL if the edition that it has is current. Replies
 * can overtake each other, so the editions of one runner's series are numbered. */
json_t *secrets_since(Secrets *secrets, const char *edition);
