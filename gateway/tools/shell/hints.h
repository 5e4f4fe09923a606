/* Tells a caller whose read-only command met the sandbox which tool to use. This is advice, read from what the command
 * said and printed; the kernel has already done the refusing. */
#pragma once
#include "base/json.h"

/* `result` has "stdout" and "stderr", or "output". NULL if nothing suggests the sandbox. */
char *hints_for(const char *command, const json_t *result);
