#include "remote/runner/sandbox/sight.h"

#include "base/fd.h"
#include "remote/runner/sandbox/grant.h"
#include "remote/runner/sandbox/landlock.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <unistd.h>

/* Each rule pins an inode, even of a deleted file, so a ruleset is not added to for ever. */
#define ARRIVAL_LIMIT 1000
#define WIDENED_USES_LIMIT 200
/* A scan outlasts the call that began it. Otherwise a tree too large for one call could never be finished. */
#define SCAN_SECONDS 600
/* For this long after a command another is likely, so surveys are renewed before they expire and no call waits. */
#define BUSY_SPAN (15 * G_TIME_SPAN_MINUTE)

struct Sight {
    Rules *rules;
    RegionSettings settings;
    Eviction eviction;
    atomic_bool closing;

    GMutex mutex; /* guards the rest */
    Region *regions[REGION_COUNT];
    int ruleset;
    unsigned arrivals;
    gint64 version;
    GHashTable *widened; /* rulesets, by what they add; dropped at any change */
    unsigned widened_uses;

    GThread *renewer;
    GCond renewer_wanted;
    gint64 busy_until;
};

static void close_ruleset(void *ruleset)
{
    close(GPOINTER_TO_INT(ruleset));
}

static void forget_widened(Sight *sight)
{
    g_hash_table_remove_all(sight->widened);
    sight->widened_uses = 0;
}

static void forget_rulesets(Sight *sight)
{
    fd_clear(&sight->ruleset);
    forget_widened(sight);
}

static void let_go(Sight *sight)
{
    forget_rulesets(sight);
    sight->eviction.call(sight->eviction.data);
}

void sight_let_go(Sight *sight)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sight->mutex);
    let_go(sight);
}

Sight *sight_new(Rules *rules, RegionSettings settings, Eviction eviction)
{
    Sight *sight = g_new0(Sight, 1);
    sight->rules = rules;
    sight->settings = settings;
    sight->eviction = eviction;
    sight->ruleset = -1;
    sight->widened = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_ruleset);
    g_mutex_init(&sight->mutex);
    g_cond_init(&sight->renewer_wanted);
    return sight;
}

void sight_free(Sight *sight)
{
    g_mutex_lock(&sight->mutex);
    sight->closing = true;
    g_cond_signal(&sight->renewer_wanted);
    g_mutex_unlock(&sight->mutex);
    g_clear_pointer(&sight->renewer, g_thread_join);

    for (RegionKind kind = 0; kind < REGION_COUNT; kind++)
        region_free(sight->regions[kind]);
    fd_clear(&sight->ruleset);
    g_hash_table_unref(sight->widened);
    g_cond_clear(&sight->renewer_wanted);
    g_mutex_clear(&sight->mutex);
    region_settings_clear(&sight->settings);
    g_free(sight);
}

static bool is_closing(void *sight)
{
    return ((Sight *)sight)->closing;
}

static Deadline scan_deadline(Sight *sight)
{
    return deadline_from(&(Deadline){ .cancelled = is_closing, .data = sight }, SCAN_SECONDS);
}

/* Brings the surveys up to date, and the kept ruleset too unless that must be made again, which closes it. */
static bool refresh(Sight *sight, const Grant *grant, GError **error)
{
    g_autoptr(GPtrArray) arrivals = g_ptr_array_new_with_free_func(g_free);
    for (RegionKind kind = 0; kind < REGION_COUNT; kind++) {
        Region **region = &sight->regions[kind];
        SurveyNews news =
            *region ? survey_update((*region)->survey, grant->view, grant->deadline, arrivals) : SURVEY_STALE;
        if (news != SURVEY_CURRENT)
            forget_rulesets(sight);
        if (news != SURVEY_STALE)
            continue;
        Deadline deadline = scan_deadline(sight);
        g_clear_pointer(region, region_free);
        if (!(*region = region_new(kind, &sight->settings, grant->view, &deadline, error)))
            return false;
        g_cond_signal(&sight->renewer_wanted);
    }
    if (arrivals->len > 0)
        forget_widened(sight);
    sight->arrivals += arrivals->len;
    sight->version += arrivals->len;
    if (sight->arrivals > ARRIVAL_LIMIT)
        fd_clear(&sight->ruleset);
    for (guint i = 0; sight->ruleset >= 0 && i < arrivals->len; i++)
        grant_path(grant, sight->ruleset, arrivals->pdata[i]);
    return true;
}

static bool keep_ruleset(Sight *sight, const Grant *grant, GError **error)
{
    if (sight->ruleset >= 0)
        return true;
    sight->arrivals = 0;
    sight->version++;
    return (sight->ruleset = grant_regions(grant, error)) >= 0;
}

/* Lets go of the mutex while it scans. After a failure it waits for the next command, which will meet that itself. */
static void renew(Sight *sight, RegionKind kind)
{
    g_mutex_unlock(&sight->mutex);
    Deadline deadline = scan_deadline(sight);
    g_autoptr(View) view = view_open(sight->rules, NULL);
    Region *region = view ? region_new(kind, &sight->settings, view, &deadline, NULL) : NULL;
    g_mutex_lock(&sight->mutex);
    if (!region) {
        sight->busy_until = 0;
        return;
    }
    region_free(sight->regions[kind]);
    sight->regions[kind] = region;
    let_go(sight);
    g_autoptr(View) present = view_open(sight->rules, NULL);
    Grant grant = { sight->regions, present, &deadline };
    if (present && refresh(sight, &grant, NULL))
        keep_ruleset(sight, &grant, NULL);
}

static gint64 due(const Sight *sight, RegionKind kind)
{
    return sight->regions[kind] ? survey_due(sight->regions[kind]->survey) : G_MAXINT64;
}

static void *renew_while_busy(void *data)
{
    Sight *sight = data;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sight->mutex);
    while (!sight->closing) {
        RegionKind next = due(sight, REGION_SITE) < due(sight, REGION_SYSTEM) ? REGION_SITE : REGION_SYSTEM;
        gint64 now = g_get_monotonic_time();
        if (now >= sight->busy_until) {
            let_go(sight);
            g_cond_wait(&sight->renewer_wanted, &sight->mutex);
        } else if (now < due(sight, next)) {
            g_cond_wait_until(&sight->renewer_wanted, &sight->mutex, MIN(due(sight, next), sight->busy_until));
        } else {
            renew(sight, next);
        }
    }
    return NULL;
}

/* Without the thread, a command that finds a survey expired waits for the scan. */
static bool refresh_for_command(Sight *sight, const Grant *grant, GError **error)
{
    gint64 now = g_get_monotonic_time();
    if (now >= sight->busy_until)
        g_cond_signal(&sight->renewer_wanted);
    sight->busy_until = now + BUSY_SPAN;
    sight->renewer = sight->renewer ?: g_thread_try_new("renew", renew_while_busy, sight, NULL);
    return refresh(sight, grant, error);
}

static int copy_ruleset(int ruleset, GError **error)
{
    int copy = fcntl(ruleset, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        error_set_errno(error, "Cannot start the command");
    return copy;
}

int sight_shared(Sight *sight, const View *view, const Deadline *deadline, gint64 *ret_version, GError **error)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sight->mutex);
    Grant grant = { sight->regions, view, deadline };
    if (!refresh_for_command(sight, &grant, error) || !keep_ruleset(sight, &grant, error))
        return -1;
    *ret_version = sight->version;
    return copy_ruleset(sight->ruleset, error);
}

static int grant_all(int ruleset, const char *const *paths)
{
    for (; ruleset >= 0 && paths && *paths; paths++)
        landlock_grant_path(ruleset, *paths, LANDLOCK_READS);
    return ruleset;
}

/* A rule holds an inode, so a path that leads to another one needs another ruleset. */
static char *identify(const char *const *paths)
{
    GString *key = g_string_new(NULL);
    for (; *paths; paths++) {
        struct stat status = { 0 };
        stat(*paths, &status);
        g_string_append_printf(key, "%ju:%ju ", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    }
    return g_string_free(key, false);
}

int sight_widened(Sight *sight, const View *view, const char *const *more, const Deadline *deadline, GError **error)
{
    if (more && g_strv_contains(more, "/"))
        return grant_all(landlock_new(LANDLOCK_READS, error), more);

    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sight->mutex);
    Grant grant = { sight->regions, view, deadline };
    if (!refresh_for_command(sight, &grant, error))
        return -1;
    if (!more || !*more)
        return grant_regions(&grant, error);

    if (++sight->widened_uses > WIDENED_USES_LIMIT)
        forget_widened(sight);
    g_autofree char *key = identify(more);
    void *kept = NULL;
    if (!g_hash_table_lookup_extended(sight->widened, key, NULL, &kept)) {
        kept = GINT_TO_POINTER(grant_all(grant_regions(&grant, error), more));
        if (GPOINTER_TO_INT(kept) < 0)
            return -1;
        g_hash_table_insert(sight->widened, g_steal_pointer(&key), kept);
    }
    return copy_ruleset(GPOINTER_TO_INT(kept), error);
}
