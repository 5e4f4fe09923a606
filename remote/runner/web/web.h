/* What the gateway's web tools must know of the target before they connect through "connect". */
#pragma once
#include "remote/runner/op.h"

/* "web_lookup" {"host"} answers {"addresses"[]}, as the target resolves the name.
 * "web_hidden" {"path"} answers {"hidden"}: whether a site could answer that path of a URL with a hidden file.
 * "web_listeners" {"jobs": [{"job_id"}], "port"} answers {"addresses"[]}: where the processes of those jobs listen
 * on that TCP port. */
extern const Op web_ops[];

json_t *op_web_listeners(Request *request, GError **error);
