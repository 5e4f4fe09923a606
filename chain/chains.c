/* The engine's handle, and its one thread, which tells listeners what happened and expires idle chains. */
#include "chain/engine.h"

typedef struct {
    ChainListener *hear;
    void *data;
} Listener;

Chains *chains_new(Db *db, const ChainPolicy *policy)
{
    Chains *chains = g_new0(Chains, 1);
    chains->db = db;
    chains->mode = policy->approval;
    chains->ttl_ms = policy->ttl_s * 1000;
    chains->approval_url = g_strdup(policy->approval_url);
    chains->listeners = g_array_new(false, false, sizeof(Listener));
    chains->proving = g_hash_table_new(g_str_hash, g_str_equal);
    g_mutex_init(&chains->lock);
    g_cond_init(&chains->changed);
    approvals_follow_mode(chains);
    return chains;
}

void chains_free(Chains *chains)
{
    if (!chains)
        return;
    chains_halt(chains);
    g_queue_clear_full(&chains->events, json_release);
    g_array_unref(chains->listeners);
    g_hash_table_unref(chains->proving);
    g_cond_clear(&chains->changed);
    g_mutex_clear(&chains->lock);
    g_free(chains->approval_url);
    g_free(chains);
}

void chains_listen(Chains *chains, ChainListener *listener, void *data)
{
    g_assert(!chains->thread);
    g_array_append_vals(chains->listeners, &(Listener){ listener, data }, 1);
}

void chains_announce(Chains *chains, const ChainEvent *event)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&chains->lock);
    if (chains->listeners->len > 0)
        g_queue_push_tail(&chains->events,
                          json_pack("{s:i,s:s*,s:s*,s:s*,s:s*}", "kind", event->kind, "chain_id", event->chain_id,
                                    "host", event->host, "approval_id", event->approval_id, "reason", event->reason));
    chains->news++;
    g_cond_broadcast(&chains->changed);
}

guint64 chains_news(Chains *chains)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&chains->lock);
    return chains->news;
}

bool chains_wait(Chains *chains, guint64 news, const Deadline *deadline)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&chains->lock);
    while (chains->news == news)
        if (chains->halting || !deadline_wait(deadline, &chains->changed, &chains->lock))
            return false;
    return true;
}

static void deliver(Chains *chains, const json_t *queued)
{
    ChainEvent event = {
        .kind = (ChainEventKind)field_int(queued, "kind", 0),
        .chain_id = field_text(queued, "chain_id"),
        .host = field_text(queued, "host"),
        .approval_id = field_text(queued, "approval_id"),
        .reason = field_text(queued, "reason"),
    };
    for (unsigned i = 0; i < chains->listeners->len; i++) {
        const Listener *listener = &g_array_index(chains->listeners, Listener, i);
        listener->hear(&event, listener->data);
    }
}

/* Sleeps until there is an event, or until the wall-clock time `due`. Returns false when the thread is to end. */
static bool take_event(Chains *chains, gint64 due, json_t **ret_event)
{
    gint64 wake = g_get_monotonic_time() + (due - clock_now()) * G_TIME_SPAN_MILLISECOND;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&chains->lock);
    while (g_queue_is_empty(&chains->events) && !chains->halting)
        if (!g_cond_wait_until(&chains->changed, &chains->lock, wake))
            break;
    *ret_event = g_queue_pop_head(&chains->events);
    return *ret_event || !chains->halting;
}

static void *serve(void *data)
{
    Chains *chains = data;
    for (gint64 due = 0;;) {
        if (clock_now() >= due)
            due = chains_expire(chains);
        json_auto_t *event = NULL;
        if (!take_event(chains, due, &event))
            return NULL;
        if (event)
            deliver(chains, event);
    }
}

void chains_run(Chains *chains)
{
    if (!chains->thread)
        chains->thread = g_thread_new("chains", serve, chains);
}

void chains_halt(Chains *chains)
{
    g_mutex_lock(&chains->lock);
    chains->halting = true;
    g_cond_broadcast(&chains->changed);
    g_mutex_unlock(&chains->lock);
    if (chains->thread)
        g_thread_join(g_steal_pointer(&chains->thread));
}

bool check_size(const char *what, const char *text, size_t limit, GError **error)
{
    return !text || strlen(text) <= limit ||
           fail(error, JISR_ERROR_TOO_LARGE, "%s holds %zu bytes, and the limit is %zu. Shorten it and call again.",
                what, strlen(text), limit);
}

size_t visible_length(const char *text)
{
    g_autofree char *copy = g_strdup(text ?: "");
    return g_utf8_strlen(g_strstrip(copy), -1);
}
