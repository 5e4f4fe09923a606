/* One HTTP exchange with a server that someone else has named.
 *
 * The guard judges each address at the moment of connecting, so neither DNS nor an odd spelling gets round it.
 * No proxy is used, and no redirect is followed: the caller holds `location` to its own rules, and fetches again.
 * SSL_CERT_FILE replaces the system's trusted certificates. */
#pragma once
#include "base/clock.h"
#include "base/json.h"
#include "gateway/net/address.h"

typedef struct {
    const char *url;            /* http or https */
    const char *method;         /* NULL for GET, or for POST if there is a body */
    const char *const *headers; /* "Name: value", ending with NULL */
    GBytes *body;
    size_t limit; /* of the reply's body, after decompression; the rest is not read */
    /* Where it may connect besides public addresses, as for address_within; "::/0" is everywhere. */
    char *const *networks;
} Fetch;

typedef struct {
    long status;
    json_t *headers; /* by lower-case name, with repeats joined by commas */
    GString *body;
    bool truncated;
    char *location; /* of a redirect, made absolute; else NULL */
} Fetched;

/* Any status is a result. Fails with JISR_ERROR_REFUSED if the guard left no address to try, and with
 * JISR_ERROR_OUTCOME_UNKNOWN if a request other than GET or HEAD went out and its reply did not come. */
Fetched *fetch_url(const Fetch *fetch, const Deadline *deadline, GError **error);
void fetched_free(Fetched *fetched);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fetched, fetched_free)

/* The guard. */
bool fetch_may_reach(const Fetch *fetch, const Address *address);
