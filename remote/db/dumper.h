/* How each engine's own tool is asked for a dump. */
#pragma once
#include "remote/db/endpoint.h"

/* The order of remote/runner/dump/dump.h, for `table` or with NULL the whole database. The tool runs in the endpoint's
 * container if it has one, where its version matches the server's. The password is in "env" and nowhere else. */
json_t *dumper_order(const Endpoint *endpoint, const char *table, GError **error);
