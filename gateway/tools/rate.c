#include "gateway/tools/rate.h"

#include "gateway/audit.h"

/* A flood of refusals must not fill the audit log in place of the calls. */
#define RECORD_EVERY G_TIME_SPAN_MINUTE

typedef struct {
    double calls; /* that may be made now */
    gint64 counted_at, next_record;
} Allowance;

struct Rates {
    GMutex lock;
    GHashTable *by_grant; /* only the owner makes grants, so it stays small */
};

typedef enum { ADMIT, REFUSE, REFUSE_AND_RECORD } Verdict;

Rates *rates_new(void)
{
    Rates *rates = g_new0(Rates, 1);
    g_mutex_init(&rates->lock);
    rates->by_grant = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return rates;
}

void rates_free(Rates *rates)
{
    g_hash_table_unref(rates->by_grant);
    g_mutex_clear(&rates->lock);
    g_free(rates);
}

static Verdict charge(Rates *rates, const char *grant, double rate)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&rates->lock);
    gint64 now = g_get_monotonic_time();
    Allowance *allowance = g_hash_table_lookup(rates->by_grant, grant);
    if (!allowance) {
        allowance = g_memdup2(&(Allowance){ rate, now, now }, sizeof *allowance);
        g_hash_table_insert(rates->by_grant, g_strdup(grant), allowance);
    }
    allowance->calls = MIN(rate, allowance->calls + rate * (double)(now - allowance->counted_at) / G_USEC_PER_SEC);
    allowance->counted_at = now;
    if (allowance->calls >= 1) {
        allowance->calls--;
        return ADMIT;
    }
    if (now < allowance->next_record)
        return REFUSE;
    allowance->next_record = now + RECORD_EVERY;
    return REFUSE_AND_RECORD;
}

bool rate_admit(Gateway *gateway, const Principal *who, const char *tool, GError **error)
{
    int rate = (int)gateway->settings->call_rate;
    Verdict verdict = charge(gateway->rates, who->grant, rate);
    if (verdict == ADMIT)
        return true;
    AuditEntry entry = { "call", tool, "refused", who->name,
                         .detail = "Over JISR_CALL_RATE. More such refusals in the next minute are not recorded." };
    if (verdict == REFUSE_AND_RECORD)
        audit_record(gateway->db, DB_UNSYNCED, &entry, NULL);
    return fail(error, JISR_ERROR_REFUSED,
                "This connection is calling tools faster than the %d a second that JISR_CALL_RATE allows. Nothing was "
                "done. Wait a second, then call again.",
                rate);
}
