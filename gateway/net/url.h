/* An http or https URL in one spelling, so that what a rule judges is what is then asked for. */
#pragma once
#include "base/error.h"

#define URL_MOST_BYTES 16384

typedef struct {
    char *text; /* whole, percent-encoded, and without a fragment */
    char *host; /* lower-case ASCII, with no final dot and no brackets */
    char *path; /* percent-encoded; starts with a slash */
    int port;
    bool secure;
} Url;

/* Both fail with JISR_ERROR_INVALID. */
Url *url_parse(const char *text, GError **error);
Url *url_of_host(const char *host, int port, GError **error);
void url_free(Url *url);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Url, url_free)

/* "host:port", with an IPv6 address in brackets. */
char *url_authority(const char *host, int port);

/* Whether the host means "this machine" to whoever connects: localhost, a loopback address, 0.0.0.0 or ::. */
bool url_is_local(const Url *url);

/* The path as the most lenient server would read it: decoded to the end, with backslashes as slashes, and with no
 * ";parameters", dot segments, or dots and spaces at the end of a name. */
char *url_file_path(const Url *url);
