/* A job is a command that may outlive its call. Its keeper (process/keeper.h) depends on neither the runner nor the
 * link, and keeps its state and output in a folder of the store. It lasts until the last of its processes has ended.
 *
 * A status is {"job_id"; "command"; "started": a time; "state": "running" | "paused" | "finished" | "timed_out" |
 * "stopped" | "lost": its keeper was killed, or the machine restarted | "void": it never started, and now never can};
 * once the command itself has exited, "exit_code", "signal"? and "ms"; and at the end the Finisher's "after" or
 * "after_error". A job that has an exit code and is still running has left a daemon. */
#pragma once
#include "remote/runner/op.h"

/* For Command.job, from the "job" that the gateway's job_run puts among the arguments; NULL if that is not valid.
 * `command` is for people to read. `finisher` is NULL, or {"name": of a Finisher, and whatever else that reads}.
 *
 * command_run then returns when the command has ended or, with "job_id" in its facts, when it has taken too long or has
 * left a daemon. Only the job's own timeout or a cancellation ends the command, so pass the request's deadline as it
 * is. A command that ended in time has the Finisher's "after" or "after_error" in its facts. A request with a permit is
 * on disk as a job before it starts, so that it survives whatever happens to the runner. */
json_t *job_plan(const Request *request, const char *command, const json_t *finisher, GError **error);

/* NULL if there is no such job. */
json_t *job_status(const Runner *runner, const char *id);

static inline bool job_is_live(const json_t *status)
{
    return field_is(status, "state", "running") || field_is(status, "state", "paused");
}

/* "job_read" {"job_id", "offset"?, "wait_ms"?, "limit"} answers with the status, "size", "offset", "next_offset",
 * "omitted"?, "lost"?, "problems"[] and "urls"[], and the output as its body.
 * "job_steer" {"jobs": [{"job_id"; "wish"?: "stop" | "pause" | "resume"; "fence"?: make it void if it has not started;
 * "after"?: include that}];
 * "wait": until those to be stopped have ended} answers {"jobs": the status of each that exists}. */
extern const Op job_ops[];
