/* Tells what is wrong with a host, in one sentence each, the gravest first. */
#pragma once
#include "base/json.h"

/* `found` is what probes_run returns. */
json_t *problems_of(const json_t *found);

/* Whether no probe reached the host, so that their failures say nothing of their subjects. */
bool host_is_silent(const json_t *found);
