/* One command under its keeper: its processes, its output, and how it ended. */
#pragma once
#include "remote/runner/process/launch.h"
#include "remote/runner/process/tape.h"

#include <poll.h>

typedef struct {
    Child child;
    int signals; /* the keeper's signalfd */
    Tape streams[STREAM_COUNT];
    Tape log; /* both streams in the order of their arrival, if the command may become a job */
    size_t limit;
    gint64 started, ended; /* monotonic; `ended` is 0 while the first process lives */
    int status;            /* of the first process, as from wait */
    bool alone;            /* no process is left */
    bool dismissed;        /* the keeper itself was told to end */
} Run;

/* All but `child`, which comes from launch. */
bool run_init(Run *run, const json_t *order, int signals, GError **error);
void run_clear(Run *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

#define RUN_OTHERS 2

/* Waits for one round of events, at the latest `until` a monotonic time. It takes in output and exits, and leaves to
 * the caller what has happened on `others`, which is NULL or has RUN_OTHERS entries. */
void run_turn(Run *run, gint64 until, struct pollfd *others);

/* After the first process has exited: takes in the last output, waiting only a moment for those that remain. */
void run_settle(Run *run);

/* Ends every process: SIGTERM, and SIGKILL after a short grace. Only one that is stuck in the kernel, or belongs to a
 * more privileged account, can remain. */
void run_end(Run *run);

/* The facts of an Outcome that say how it ended. */
json_t *run_facts(const Run *run);

/* Both streams, one after the other. Adds "stdout_size" and what was omitted to `facts`. */
GBytes *run_output(Run *run, json_t *facts);
