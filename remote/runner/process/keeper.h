/* A keeper is the runner's own program, started again as "jisr-runner keep". It has little memory and, but for a
 * starter (starter.h), one thread, so it forks quickly and safely. It serves one command at a time, so all its
 * descendants are that command's.
 *
 * Its standard input is a channel (channel.h). An order is {"program", "argv"[], "cwd", "path", "env"?, "user"?,
 * "limit", "ms": how long the runner waits, "read_only"?: the exceptions, "sight"?: the version of the shared ruleset,
 * if that is all that the command needs, "confiner"?, "job"?, "probe"?}, with the input as its body and, if read-only,
 * the ruleset of what may be read. Anything further on the channel cancels the command. The reply is {"error"} or the
 * facts of the Outcome with the output as its body, and "again" if the keeper will take another order. */
#pragma once
#include "base/error.h"

bool keeper_main(char **args, GError **error);
