/* The runner's request loop.
 *
 * A request's head is {"op", "args", "ms": the time that it has left}; a reply's is {"result"} or {"error"}.
 * The first request is the op "hello". */
#pragma once
#include "remote/runner/op.h"
#include "remote/wire/carrier.h"

/* Takes `carrier` and serves it until it ends. Then cancels the reads, and returns once the writes have finished.
 * `find` is op_find. Fails only if the gateway broke the protocol or fell silent. */
bool runner_serve(Carrier *carrier, const Op *(*find)(const char *name), GError **error);
