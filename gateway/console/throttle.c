#include "gateway/console/throttle.h"

/* A source is forgotten a day after its last failure. */
#define MEMORY_MS (G_TIME_SPAN_DAY / 1000)
#define DEVICE_PREFIX "device:"

static char *key_of(const Attempt *attempt)
{
    return g_strconcat(attempt->known ? DEVICE_PREFIX : "", attempt->source, NULL);
}

/* The time from which a source with this record may try again. */
static gint64 open_at(const json_t *record, gint64 free_failures, gint64 most_seconds)
{
    gint64 excess = field_int(record, "failures", 0) - free_failures;
    if (excess < 0)
        return 0;
    return field_int(record, "last_at", 0) +
           MIN((gint64)THROTTLE_FIRST_SECONDS << MIN(excess, 20), most_seconds) * 1000;
}

bool throttle_charge(Db *db, const Attempt *attempt, int *ret_wait_seconds, GError **error)
{
    g_autofree char *key = key_of(attempt);
    g_autoptr(DbTransaction) transaction = db_begin(db, DB_UNSYNCED, error);
    if (!transaction || !db_run(db, error, "DELETE FROM login_attempts WHERE last_at < ?", attempt->now - MEMORY_MS))
        return false;
    json_auto_t *own = db_row(db, error, "SELECT failures, last_at FROM login_attempts WHERE source = ?", key);
    json_auto_t *crowd = own ? db_row(db, error,
                                      "SELECT sum(failures) AS failures, max(last_at) AS last_at FROM login_attempts"
                                      " WHERE source NOT LIKE '" DEVICE_PREFIX "%'")
                             : NULL;
    if (!crowd)
        return false;

    gint64 own_turn = open_at(own, THROTTLE_FREE_FAILURES, THROTTLE_MOST_SECONDS);
    gint64 crowd_turn = attempt->known ? 0 : open_at(crowd, THROTTLE_CROWD_FAILURES, THROTTLE_FIRST_SECONDS);
    *ret_wait_seconds = (MAX(MAX(own_turn, crowd_turn) - attempt->now, 0) + 999) / 1000;
    if (*ret_wait_seconds > 0)
        return true;
    return db_run(db, error,
                  "INSERT INTO login_attempts VALUES (?, 1, ?)"
                  " ON CONFLICT DO UPDATE SET failures = failures + 1, last_at = excluded.last_at",
                  key, attempt->now) &&
           db_commit(transaction, error);
}

bool throttle_forgive(Db *db, const Attempt *attempt, GError **error)
{
    g_autofree char *key = key_of(attempt);
    return db_run(db, error, "DELETE FROM login_attempts WHERE source = ?", key);
}
