#include "gateway/chores.h"

#include "gateway/audit.h"
#include "gateway/exposed.h"

#define SCAN_SECONDS 60
#define DAY_MS (86400 * 1000LL)

struct Chores {
    Gateway *gateway;
    GThread *thread;
    GMutex lock;
    GCond bell;
    _Atomic bool stopping;
    char *head; /* as last printed */
};

static bool is_stopping(void *data)
{
    const Chores *chores = data;
    return chores->stopping;
}

/* False if it is time to stop. */
static bool rest(Chores *chores)
{
    gint64 until = g_get_monotonic_time() + G_TIME_SPAN_HOUR;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&chores->lock);
    while (!chores->stopping)
        if (!g_cond_wait_until(&chores->bell, &chores->lock, until))
            return true;
    return false;
}

static void report_exposed(Chores *chores, const Host *host)
{
    Deadline deadline = deadline_from(&(Deadline){ .cancelled = is_stopping, .data = chores }, SCAN_SECONDS);
    g_autoptr(GError) error = NULL;
    json_auto_t *exposed = exposed_files(host, &deadline, &error);
    g_autofree char *text = exposed ? exposed_text(exposed) : NULL;
    if (text)
        g_message("%s", text);
    else if (error && !is_stopping(chores))
        g_message("Could not look for data files on %s. %s", host->name, error->message);
}

static void trim_audit(Chores *chores)
{
    gint64 cutoff = clock_now() - chores->gateway->settings->audit_days * DAY_MS;
    g_autoptr(GError) error = NULL;
    while (!is_stopping(chores) && audit_trim(chores->gateway->db, cutoff, &error))
        g_usleep(G_TIME_SPAN_MILLISECOND); /* lets waiting calls have the database */
    if (error)
        g_message("The audit log was not trimmed. %s", error->message);
}

/* The system's journal is out of this account's reach, so a head printed there outlasts a rewritten log. */
static void print_head(Chores *chores)
{
    g_autofree char *head = audit_head(chores->gateway->db);
    if (head && g_strcmp0(head, chores->head) != 0)
        g_message("The audit log's head is %s", head);
    g_free(chores->head);
    chores->head = g_steal_pointer(&head);
}

static void *run(void *data)
{
    Chores *chores = data;
    Gateway *gateway = chores->gateway;
    for (guint i = 0; gateway->settings->start_scan && i < gateway->hosts->len; i++)
        report_exposed(chores, gateway->hosts->pdata[i]);
    do {
        trim_audit(chores);
        print_head(chores);
    } while (rest(chores));
    print_head(chores);
    return NULL;
}

Chores *chores_start(Gateway *gateway)
{
    Chores *chores = g_new0(Chores, 1);
    chores->gateway = gateway;
    g_mutex_init(&chores->lock);
    g_cond_init(&chores->bell);
    chores->thread = g_thread_new("chores", run, chores);
    return chores;
}

void chores_stop(Chores *chores)
{
    g_mutex_lock(&chores->lock);
    chores->stopping = true;
    g_cond_signal(&chores->bell);
    g_mutex_unlock(&chores->lock);
    g_thread_join(chores->thread);
    g_cond_clear(&chores->bell);
    g_mutex_clear(&chores->lock);
    g_free(chores->head);
    g_free(chores);
}
