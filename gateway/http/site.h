/* The names under which the gateway answers. They come from the settings, and no URL is ever built from a request. */
#pragma once
#include "gateway/settings.h"

typedef struct {
    const Settings *settings;
    GUri *mcp;
    GUri *issuer;
    /* WWW-Authenticate values: for a request with no token, with a dead one, and with one that may only read. */
    char *challenge, *token_challenge, *write_challenge;
} Site;

Site *site_new(const Settings *settings, GError **error);
void site_free(Site *site);

/* The path of a request as the route table spells it: without the issuer's prefix, and /mcp for the public URL's.
 * Borrows from `path`. */
const char *site_route_path(const Site *site, const char *path);

/* Whether a Host header names this gateway. DNS rebinding needs a name of the attacker's, so addresses pass. */
bool site_has_host(const Site *site, const char *host);

/* Whether a browser that sends this Host header reaches us over TLS. */
bool site_is_secure(const Site *site, const char *host);

/* Whether `origin` is that of our own pages, given a Host header that has passed site_has_host. */
bool site_has_origin(const Site *site, const char *origin, const char *host);

/* Whether the owner listed `origin` in JISR_ALLOWED_ORIGINS. */
bool site_allows_origin(const Site *site, const char *origin);

/* Whether an OAuth `resource` means this gateway, however the client has normalised it. */
bool site_is_resource(const Site *site, const char *resource);

/* The host name in a Host header, in lower case, or NULL. */
char *site_host_name(const char *host);
