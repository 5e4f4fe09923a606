#include "base/clock.h"

#include <poll.h>
#include <time.h>

#define CANCEL_LATENCY (100 * G_TIME_SPAN_MILLISECOND)

gint64 clock_now(void)
{
    return g_get_real_time() / 1000;
}

char *clock_format(gint64 time)
{
    struct tm utc = { 0 };
    gmtime_r(&(time_t){ time / 1000 }, &utc);
    return g_strdup_printf("%04d-%02d-%02dT%02d:%02d:%02dZ", utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday,
                           utc.tm_hour, utc.tm_min, utc.tm_sec);
}

Deadline deadline_in(double seconds)
{
    return (Deadline){ .at = g_get_monotonic_time() + (gint64)(seconds * G_TIME_SPAN_SECOND) };
}

Deadline deadline_from(const Deadline *parent, double seconds)
{
    Deadline deadline = *parent;
    deadline.at = deadline_in(seconds).at;
    return deadline;
}

Deadline deadline_within(const Deadline *parent, double seconds)
{
    Deadline deadline = deadline_from(parent, seconds);
    deadline.at = MIN(deadline.at, parent->at);
    return deadline;
}

double deadline_seconds_left(const Deadline *deadline)
{
    gint64 left = deadline->at - g_get_monotonic_time();
    return (double)MAX(left, 0) / G_TIME_SPAN_SECOND;
}

bool deadline_cancelled(const Deadline *deadline)
{
    return deadline->cancelled && deadline->cancelled(deadline->data);
}

bool deadline_check(const Deadline *deadline, GError **error)
{
    if (g_get_monotonic_time() >= deadline->at)
        return fail(error, JISR_ERROR_TIMEOUT, "The call ran out of time. Ask for less at once, or try again.");
    if (deadline_cancelled(deadline))
        return fail(error, JISR_ERROR_TIMEOUT, "The call was cancelled.");
    return true;
}

static gint64 next_wait(const Deadline *deadline)
{
    gint64 left = deadline->at - g_get_monotonic_time();
    return CLAMP(left, 0, CANCEL_LATENCY);
}

bool deadline_wait(const Deadline *deadline, GCond *cond, GMutex *mutex)
{
    if (!deadline_check(deadline, NULL))
        return false;
    g_cond_wait_until(cond, mutex, g_get_monotonic_time() + next_wait(deadline));
    return true;
}

bool deadline_poll(const Deadline *deadline, int fd, short events, GError **error)
{
    while (deadline_check(deadline, error))
        if (poll(&(struct pollfd){ .fd = fd, .events = events }, 1, (int)(next_wait(deadline) / 1000) + 1) > 0)
            return true;
    return false;
}
