/* Running a plan's checks. Each goes through the dispatcher as the chain's own call of an ordinary tool, so it is
 * confined, masked and recorded like any other. */
#pragma once
#include "gateway/tools/call.h"

/* Fails with JISR_ERROR_UNSUPPORTED unless each check could be run under this scope, on a host that has a `sandbox` or
 * has none. */
bool checks_are_runnable(const json_t *checks, const json_t *scope, bool sandbox, GError **error);

/* For leaving TEST or DELIVER: succeeds once every check has passed. Fails with JISR_ERROR_CHECK_FAILED and the output,
 * or with JISR_ERROR_TIMEOUT if they are still going, and then the next call takes them up where they are. */
bool checks_prove(Call *call, const Chain *chain, GError **error);
