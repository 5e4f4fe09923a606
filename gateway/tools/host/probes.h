/* What host_info asks, all at once. Each probe uses another tool's handler or functions, below the dispatcher, so the
 * whole is one call to approve and to record. */
#pragma once
#include "gateway/tools/call.h"

/* Leaves time for a first connection, which uploads the runner. */
#define PROBE_SECONDS 8

/* {name: what it found, with "ms"; or {"error", "code", "ms"}}, and "sites"[] as site_probe answers. The names are
 * facts, project, sandbox, units, containers, nginx, database and redis. One whose subject is absent found {}. */
json_t *probes_run(const Call *call);
