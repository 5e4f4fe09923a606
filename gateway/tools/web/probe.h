/* The health of one site, as a visitor outside finds it. */
#pragma once
#include "gateway/tools/call.h"

/* Never fails, ends by `deadline`, and leaves `call` as it is, so that several may run side by side. `url` is one of
 * the sites of the call's host; one on loopback is probed from the target. Redirects are followed.
 * {"url"; "status" and "ms", or "error"; for https "certificate_days" and, if it does not verify,
 * "certificate_problem"} */
json_t *site_probe(const Call *call, const char *url, const Deadline *deadline);
