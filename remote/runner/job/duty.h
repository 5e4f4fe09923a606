/* The keeper's side of a job: it publishes the status and the log, and carries out the wishes that arrive. */
#pragma once
#include "remote/runner/process/run.h"

typedef struct {
    const json_t *plan; /* from job_plan, or NULL for a command that can never be a job */
    json_t *status;     /* NULL until it is on disk */
    int folder, control;
    gint64 paused_since; /* monotonic, or 0 */
    gint64 paused_for;
    bool stop_wished;
} Duty;

void duty_clear(Duty *duty);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Duty, duty_clear)

/* Puts the job on disk, with the log so far, unless it is there already. */
bool duty_begin(Duty *duty, Run *run, GError **error);

/* For a command that could not be started. */
void duty_withdraw(Duty *duty);

/* When duty->control can be read. */
void duty_take_wishes(Duty *duty);

/* Publishes what is known of a job that goes on. */
void duty_report(Duty *duty, const Run *run);

/* Once the last process has gone: runs the Finisher, adds its answer to `facts`, and publishes them with the state. */
void duty_end(Duty *duty, const char *state, json_t *facts);
