/* Where an assistant's request may go, as pure functions. There are two questions, since a name alone can carry data
 * out: whether it may be looked up at all, and whether the address that it then has may be connected to. */
#pragma once
#include "base/json.h"
#include "gateway/net/address.h"
#include "gateway/net/url.h"

typedef struct {
    char *const *sites;   /* the host's URLs */
    char *const *allowed; /* JISR_FETCH_ALLOW */
    const json_t *scope;  /* of a chain that is open for writing, or NULL */
    /* The scope counts as the owner's word on a private address. */
    bool scope_names_addresses;
    /* Only a handshake is made, which a site's name allows on any port of a public address. */
    bool handshake;
} WebRules;

/* Whether the URL has the host and the port of a site. Ports 80 and 443 stand for each other. */
bool rules_is_site(char *const *sites, const Url *url);

/* Whether `allowed` has the URL's host by its name, and not merely through `*`, an address or a network. */
bool rules_is_listed(char *const *allowed, const Url *url);

/* Whichever of url:HOST and url:HOST:PORT the scope has, or NULL. */
char *rules_scope_entry(const json_t *scope, const char *host, int port);

bool rules_admit_name(const WebRules *rules, const Url *url);
/* For a URL whose name was admitted. */
bool rules_admit_address(const WebRules *rules, const Url *url, const Address *address);
