/* What a command printed and how it ended, as a tool's result. */
#pragma once
#include "base/json.h"

/* From the reply of any op that answers through exec_reply: {"exit_code", "stdout", "stderr"; "signal", "timed_out",
 * "stdout_omitted", "stderr_omitted", "ms"}. A long stream has lost its middle. */
json_t *exec_result(const json_t *reply, GBytes *body);
