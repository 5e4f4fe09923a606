/* Wall-clock time for records, and deadlines for calls. */
#pragma once
#include "base/error.h"

/* Milliseconds since 1970: the unit of every stored time. */
gint64 clock_now(void);

/* "2027-01-02T11:55:19Z" */
char *clock_format(gint64 time);

/* Bounds all the waiting of one call, and carries its cancellation. */
typedef struct {
    gint64 at;                     /* g_get_monotonic_time() */
    bool (*cancelled)(void *data); /* optional; must be quick, and callable from any thread */
    void *data;
} Deadline;

Deadline deadline_in(double seconds);

/* `seconds` from now, earlier or later than `parent`, and cancelled with it. */
Deadline deadline_from(const Deadline *parent, double seconds);

/* The same, but never later than `parent`. */
Deadline deadline_within(const Deadline *parent, double seconds);

double deadline_seconds_left(const Deadline *deadline);
bool deadline_cancelled(const Deadline *deadline);

/* Fails with JISR_ERROR_TIMEOUT once the deadline has passed or the call is cancelled. */
bool deadline_check(const Deadline *deadline, GError **error);

/* One short wait on `cond`, so that a cancellation is noticed. Call it in a loop that tests the awaited state;
 * it returns false, without waiting, when the call must end. */
bool deadline_wait(const Deadline *deadline, GCond *cond, GMutex *mutex);

/* Waits until `fd` has one of the poll `events`. Fails as deadline_check does. */
bool deadline_poll(const Deadline *deadline, int fd, short events, GError **error);
