/* Finds a host's database and its Redis, from the application's own settings on the target. Nothing is cached, so a
 * change to that file counts at once. */
#pragma once
#include "gateway/tools/call.h"
#include "remote/db/endpoint.h"

/* One round trip. Fails with JISR_ERROR_NOT_FOUND if the host has no such file, or the file names no database. */
Endpoint *endpoint_discover(Call *call, EndpointRole role, GError **error);

/* The same. On success and on JISR_ERROR_NOT_FOUND, `ret_print` stands for the settings that were read. */
Endpoint *endpoint_discover_with_print(Call *call, EndpointRole role, Digest *ret_print, GError **error);

/* Asks Docker whether the server runs in a container, and if so sets `container` and the address at which the target
 * reaches it. `container` overrides the host's setting, and may be NULL. A host without Docker is no failure. */
bool endpoint_locate(Call *call, Endpoint *endpoint, const char *container, GError **error);

/* The same, but only where endpoint_route could not do without it. */
bool endpoint_reach(Call *call, Endpoint *endpoint, const char *container, GError **error);

/* Whether the application's settings could be looked for, and name no such server. One round trip. */
bool endpoint_is_unnamed(Call *call, EndpointRole role);
