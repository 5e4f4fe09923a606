/* Commands as the gateway asks for them. */
#pragma once
#include "remote/runner/op.h"
#include "remote/runner/process/command.h"

/* "exec" takes {"argv"[] | "script"; "cwd"; "limit"; "unconfined"; "job"}, and answers as exec_reply does.
 * "sandbox" answers as command_sandbox_state does. */
extern const Op exec_ops[];

/* Takes the outcome's facts as the reply's head, with "stdout_size". The body is stdout, and then stderr. */
json_t *exec_reply(Request *request, Outcome *outcome);
