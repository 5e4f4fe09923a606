#include "gateway/tools/shell/steward.h"

#include "chain/consent.h"
#include "chain/ledger.h"
#include "gateway/tools/change/settle.h"
#include "gateway/tools/dispatch.h"
#include "gateway/tools/shell/job.h"

#include <stdatomic.h>

#define ROUND_EVERY (2 * G_TIME_SPAN_SECOND)
#define ROUND_SECONDS 10
#define DOUBT_PAUSE_MAX (28 * G_TIME_SPAN_SECOND)

typedef struct {
    Steward *steward;
    Host *host;
    GThread *thread;
    bool active;                   /* the thread has not decided to end */
    bool enrolled;                 /* a job has been added since the round began */
    bool urgent;                   /* an event has come since then */
    atomic_bool owed;              /* the round under way answers an event */
    atomic_bool doubt;             /* the outcome of some change may be unknown */
    gint64 doubt_due, doubt_pause; /* when the host is next asked about that, and how long it was last left alone */
} Post;

struct Steward {
    Gateway *gateway;
    GMutex mutex;
    GCond changed;
    Post *posts; /* one for each host */
    atomic_bool closing;
};

static bool may_run(Gateway *gateway, const json_t *row)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Chain) chain = chain_load(gateway->chains, field_text(row, "chain_id"), NULL, &error);
    if (!chain)
        return !error_is(error, JISR_ERROR_NO_CHAIN);
    return !field_flag(row, "doomed") && chain->state == CHAIN_ACTIVE && chain->stage >= STAGE_BUILD;
}

static json_t *wishes_for(Gateway *gateway, const json_t *rows)
{
    json_auto_t *pause = chains_pause_state(gateway->chains, NULL);
    const char *otherwise = !pause ? NULL : field_flag(pause, "paused") ? "pause" : "resume";
    json_t *jobs = json_array();
    FOR_JSON(row, rows) {
        const char *change_id = field_text(row, "change_id");
        const char *wish = !field_text(row, "chain_id") ? NULL : may_run(gateway, row) ? otherwise : "stop";
        json_array_append_new(jobs, json_pack("{s:s, s:s*, s:b}", "job_id", field_text(row, "job_id"), "wish", wish,
                                              "fence", !change_id || !dispatch_is_running(gateway, change_id)));
    }
    return jobs;
}

static bool is_called_off(void *data)
{
    const Post *post = data;
    return post->steward->closing && !post->owed;
}

/* Returns whether the host had live jobs. A round that fails is simply made again. */
static bool make_round(Post *post)
{
    Gateway *gateway = post->steward->gateway;
    json_auto_t *rows = db_rows(gateway->db, NULL, "SELECT * FROM jobs WHERE live AND host = ?", post->host->name);
    if (json_array_size(rows) == 0)
        return !rows;
    json_auto_t *jobs = wishes_for(gateway, rows);
    Deadline deadline = { deadline_in(ROUND_SECONDS).at, is_called_off, post };
    json_decref(jobs_steer(gateway, post->host, jobs, true, &deadline, NULL));
    return true;
}

static bool has_unknown_outcome(Gateway *gateway, const Host *host)
{
    json_auto_t *pending = ledger_pending(gateway->db, host->name, NULL);
    FOR_JSON(change, pending)
        if (!field_text(change, "job_id") && !dispatch_is_running(gateway, field_text(change, "change_id")))
            return true;
    return !pending;
}

/* Settling rolls back what a dead runner left half done, which must not wait for an assistant's next write. Returns
 * whether a doubt remains. A host that stays down is asked ever more slowly. */
static bool resolve_doubt(Post *post)
{
    Gateway *gateway = post->steward->gateway;
    if (g_get_monotonic_time() < post->doubt_due || !atomic_exchange(&post->doubt, false))
        return post->doubt;
    Deadline deadline = { deadline_in(CALL_SECONDS).at, is_called_off, post };
    if (has_unknown_outcome(gateway, post->host))
        changes_settle(gateway, post->host, &deadline, NULL);
    bool remains = has_unknown_outcome(gateway, post->host);
    post->doubt_pause = remains ? MIN(2 * post->doubt_pause + G_TIME_SPAN_SECOND, DOUBT_PAUSE_MAX) : 0;
    post->doubt_due = g_get_monotonic_time() + post->doubt_pause;
    if (remains)
        post->doubt = true;
    return post->doubt;
}

static void *keep_post(void *data)
{
    Post *post = data;
    Steward *steward = post->steward;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&steward->mutex);
    for (bool busy = true; post->urgent || (!steward->closing && (busy || post->enrolled));) {
        gint64 until = g_get_monotonic_time() + ROUND_EVERY;
        while (!post->urgent && !steward->closing && g_cond_wait_until(&steward->changed, &steward->mutex, until))
            continue;
        if (steward->closing && !post->urgent)
            break;
        post->owed = post->urgent;
        post->urgent = post->enrolled = false;
        g_mutex_unlock(&steward->mutex);
        busy = make_round(post);
        busy |= !steward->closing && resolve_doubt(post);
        g_mutex_lock(&steward->mutex);
    }
    post->active = false;
    return NULL;
}

static void wake(Steward *steward, const char *host, bool urgent)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&steward->mutex);
    for (guint i = 0; i < steward->gateway->hosts->len; i++) {
        Post *post = &steward->posts[i];
        if (g_strcmp0(post->host->name, host) != 0)
            continue;
        post->enrolled = true;
        post->urgent |= urgent;
        if (post->active)
            continue;
        g_clear_pointer(&post->thread, g_thread_join);
        post->thread = g_thread_try_new("steward", keep_post, post, NULL);
        post->active = post->thread != NULL;
    }
    g_cond_broadcast(&steward->changed);
}

static void wake_all(Steward *steward, bool urgent)
{
    json_auto_t *rows = db_rows(steward->gateway->db, NULL, "SELECT DISTINCT host FROM jobs WHERE live");
    FOR_JSON(row, rows)
        wake(steward, field_text(row, "host"), urgent);
}

static void hear(const ChainEvent *event, void *data)
{
    Steward *steward = data;
    if (event->kind == CHAIN_EVENT_STOPPED)
        db_run(steward->gateway->db, NULL, "UPDATE jobs SET doomed = 1 WHERE live AND chain_id = ?", event->chain_id);
    if (event->kind == CHAIN_EVENT_STOPPED || event->kind == CHAIN_EVENT_PAUSED || event->kind == CHAIN_EVENT_RESUMED)
        wake_all(steward, true);
}

void steward_watch(Gateway *gateway, Host *host)
{
    wake(gateway->steward, host->name, false);
}

void steward_doubt(Gateway *gateway, const Host *host)
{
    guint index = 0;
    if (g_ptr_array_find(gateway->hosts, host, &index))
        gateway->steward->posts[index].doubt = true;
    wake(gateway->steward, host->name, false);
}

Steward *steward_new(Gateway *gateway)
{
    Steward *steward = g_new0(Steward, 1);
    steward->gateway = gateway;
    g_mutex_init(&steward->mutex);
    g_cond_init(&steward->changed);
    steward->posts = g_new0(Post, gateway->hosts->len);
    for (guint i = 0; i < gateway->hosts->len; i++)
        steward->posts[i] = (Post){ steward, gateway->hosts->pdata[i] };
    chains_listen(gateway->chains, hear, steward);
    wake_all(steward, false);
    for (guint i = 0; i < gateway->hosts->len; i++) {
        Post *post = &steward->posts[i];
        post->doubt = has_unknown_outcome(gateway, post->host);
        if (post->doubt)
            wake(steward, post->host->name, false);
    }
    return steward;
}

void steward_free(Steward *steward)
{
    if (!steward)
        return;
    g_mutex_lock(&steward->mutex);
    steward->closing = true;
    g_cond_broadcast(&steward->changed);
    g_mutex_unlock(&steward->mutex);
    for (guint i = 0; i < steward->gateway->hosts->len; i++)
        g_clear_pointer(&steward->posts[i].thread, g_thread_join);
    g_cond_clear(&steward->changed);
    g_mutex_clear(&steward->mutex);
    g_free(steward->posts);
    g_free(steward);
}
