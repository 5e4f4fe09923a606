/* A command as a change: saved first, kept to its paths, and recorded when its last process has ended. */
#pragma once
#include "remote/runner/op.h"
#include "remote/runner/process/hooks.h"

/* "command_run" takes {"argv"[] | "script"; "job"; "title"; "cwd"; "env"; "user"; "limit"; "paths"[]; "unconfined";
 * "files": see Fence; "app_env": see app_env_check; "live_chains"} with the input as its body. It answers as exec_reply
 * does, and once the command has ended "after" is what snapshot_finish returns, with "fence", which describes the
 * confinement.
 *
 * "command_settle" {"change_id", "void"?: it never ran} completes the record of a job that is over, if its keeper
 * could not, and answers as snapshot_finish does.
 *
 * "command_measure" {"scope"[]} answers as snapshot_measure does. */
extern const Op change_command_ops[];

extern const Finisher snapshot_finisher;
