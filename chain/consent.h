/* The owner's say over single calls: the requests of the modes `writes` and `all`, and the pause switch. */
#pragma once
#include "base/clock.h"
#include "base/digest.h"
#include "chain/chain.h"

typedef struct {
    bool writes; /* else it reads */
    const char *grant;
    const char *host;
    const char *chain_id; /* or NULL */
    Digest digest;        /* of all that the approval is bound to */
    /* What the owner is shown: {"tool", "arguments", "preview"?, "scope"?, "paths"?}. A read has "paths" if it sees
     * nothing but what lies at or under those physical paths. */
    const json_t *subject;
} Consent;

/* Whether the mode wants the owner asked about each call of this sort. */
bool consent_is_needed(const Chains *chains, bool writes);

/* Spends the approval of this very call, or finds one that covers its paths. Otherwise asks the owner, once, and fails
 * with JISR_ERROR_NEEDS_APPROVAL and the link, or with JISR_ERROR_DENIED. `ret_asked_before` tells whether the request
 * was already pending, so that the link has been handed out. */
bool consent_take(Chains *chains, const Consent *consent, bool *ret_asked_before, GError **error);

/* Waits while the request is pending. False at the deadline. */
bool consent_await(Chains *chains, const Consent *consent, const Deadline *deadline);

/* Fails with JISR_ERROR_REFUSED in read-only mode, while writes are paused, and if that cannot be told. */
bool consent_to_write(Chains *chains, GError **error);

/* The switch is stored, so it holds across restarts. */
bool chains_set_paused(Chains *chains, bool paused, GError **error);

/* {"paused", "since"?} */
json_t *chains_pause_state(Chains *chains, GError **error);
