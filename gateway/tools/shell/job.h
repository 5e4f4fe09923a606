/* Commands that may outlive their call, as the gateway knows them. See remote/runner/job/job.h for the host's side. */
#pragma once
#include "gateway/tools/call.h"

#define JOB_SECONDS_LIMIT 86400
/* Running at once on one host. */
#define JOBS_LIVE_LIMIT 64

typedef struct {
    gint64 timeout_s;
    bool background;
} JobTerms;

/* Sends an op that runs a command with job_plan and answers through exec_reply, with the permit if the call has one.
 * Returns what exec_result does, with the Finisher's "after" or "after_error" if the command has ended.
 *
 * If it goes on, or has left a daemon, the result has "job_id" instead, so its change stays pending. The job ends with
 * the call's chain, follows the pause switch, and has changes_settle called when it is over. */
json_t *job_run(Call *call, const char *op, json_t *args, GBytes *input, const JobTerms *terms, GError **error);

/* For the `settle` of a change that job_run started: the job's status, with "after". JSON null while it is live; JSON
 * false if it never ran and now never can; {"state": "lost"} if the host no longer knows. */
json_t *job_outcome(Gateway *gateway, Host *host, const char *change_id, const Deadline *deadline, GError **error);

/* Whether the steward still asks after the job, which may be NULL. */
bool job_is_watched(Gateway *gateway, const char *id);

/* Sends the op "job_steer" and returns the statuses. Notes the jobs that have ended, and settles their changes. */
json_t *jobs_steer(Gateway *gateway, Host *host, json_t *jobs, bool wait, const Deadline *deadline, GError **error);

/* The same noting, for a status that came another way. */
void job_note(Gateway *gateway, Host *host, const json_t *status, const Deadline *deadline);

static inline bool job_is_running(const json_t *status)
{
    return field_is(status, "state", "running") || field_is(status, "state", "paused");
}

/* By job_stop, the end of its chain or its timeout, whatever its exit code says. */
static inline bool job_was_ended(const json_t *status)
{
    return field_is(status, "state", "stopped") || field_is(status, "state", "timed_out");
}
