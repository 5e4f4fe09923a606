/* Slows the guessing of the password, without letting the guesser lock the owner out.
 *
 * A browser that has signed in before is counted by itself, so nobody else's failures touch it. Any other is counted
 * by its address, and together with all such addresses. Counts survive a restart. */
#pragma once
#include "base/db.h"

/* Failures before the first wait, which then doubles with each further one. */
#define THROTTLE_FREE_FAILURES 5
#define THROTTLE_FIRST_SECONDS 30
#define THROTTLE_MOST_SECONDS 3600
/* Failures of all addresses together, after which they share one attempt in each THROTTLE_FIRST_SECONDS. */
#define THROTTLE_CROWD_FAILURES 200

typedef struct {
    const char *source;
    bool known; /* a device, not an address */
    gint64 now;
} Attempt;

/* Counts the attempt as a failure before the password is looked at, so that parallel guesses gain nothing. If
 * *ret_wait_seconds is above 0, the attempt is too early and was not counted. */
bool throttle_charge(Db *db, const Attempt *attempt, int *ret_wait_seconds, GError **error);

/* After the right password. */
bool throttle_forgive(Db *db, const Attempt *attempt, GError **error);
