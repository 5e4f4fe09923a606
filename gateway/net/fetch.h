/* One HTTP exchange with a server that someone else has named.
 *
 * The guard judges each address at the moment of connecting, so neither DNS nor an odd spelling gets round it.
 * No proxy is used, and no redirect is followed: the caller holds `location` to its own rules, and fetches again.
 * SSL_CERT_FILE replaces the system's trusted certificates. */
#pragma once
#include "base/clock.h"
#include "base/json.h"
#include "gateway/net/address.h"

/* In the User-Agent of every request that is made for an assistant. The gateway's own listener turns those away. */
#define FETCH_ASSISTANT_AGENT "Jisr-Tools/"

typedef struct {
    const char *url;            /* http or https */
    const char *method;         /* NULL for GET, or for POST if there is a body */
    const char *const *headers; /* "Name: value", ending with NULL */
    GBytes *body;
    size_t limit; /* of the reply's body, after decompression; the rest is not read */
    /* Where it may connect besides public addresses, as for address_within; "::/0" is everywhere. */
    char *const *networks;
    /* Judges each address in place of that rule, and says why it refuses one. */
    bool (*guard)(const Address *address, void *data, GError **error);
    void *guard_data;
    /* A socket that was connected under the caller's own guard, and is taken. Nothing is then looked up. It must come
     * from fetch_connect or fetch_socket_pair. */
    int *connection;
    bool any_certificate; /* for a connection that nobody can stand in the way of */
    bool for_assistant;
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

/* Only connects to the URL's host and port, under the same guard. Returns the socket, or -1. */
int fetch_connect(const Fetch *fetch, const Deadline *deadline, char **ret_address, GError **error);

/* Two ends of a connection within this process: one to fetch over, and one to relay somewhere. */
bool fetch_socket_pair(int *ret_near, int *ret_far, GError **error);

/* The guard, unless the Fetch has its own. */
bool fetch_may_reach(const Fetch *fetch, const Address *address);
