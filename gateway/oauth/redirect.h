/* The rules for redirect URIs, as pure functions. They are narrower than URI syntax, so that the host which the owner
 * is shown is the one to which any browser goes. */
#pragma once
#include "base/json.h"

#define REDIRECT_MOST_BYTES 1024

/* Whether a client may register it for itself: https, http on a loopback host, or a known client's own scheme. */
bool redirect_is_safe(const char *uri);

/* Whether the owner may: an application's scheme is allowed too. */
bool redirect_is_usable(const char *uri);

/* Whether `uri` is in the array, exactly; only a loopback URI's port may differ. */
bool redirect_is_among(const char *uri, const json_t *registered);

/* Whether a program on the browser's own computer receives it. */
bool redirect_is_local(const char *uri);

/* In lower case, and without brackets; "scheme://host" for an application's scheme. NULL unless usable. */
char *redirect_host(const char *uri);

/* `uri` with the text fields of `parameters` added to its query. */
char *redirect_with(const char *uri, const json_t *parameters);
