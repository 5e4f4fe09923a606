#include "gateway/notify.h"

#include "chain/approval.h"
#include "gateway/net/fetch.h"

#define TITLE "Jisr needs your approval"
#define ATTEMPTS 3
#define ATTEMPT_SECONDS 10
#define RETRY_SECONDS 2
#define FAREWELL_SECONDS 2
#define QUEUE_MOST 100

struct Notifier {
    Gateway *gateway;
    GThread *sender;
    GMutex lock;
    GCond bell;
    GPtrArray *queue; /* of approvals' ids; a NULL ends the sender */
    _Atomic gint64 give_up_at;
};

static bool has_given_up(void *data)
{
    const Notifier *notifier = data;
    return g_get_monotonic_time() > notifier->give_up_at;
}

static char *describe(const json_t *approval)
{
    const char *host = field_text_or(approval, "host", "the web");
    if (!field_is(approval, "kind", "plan"))
        return g_strdup_printf("A call of %s on %s is waiting.", field_text_or(approval, "tool", ""), host);
    bool undoable = true;
    FOR_JSON(entry, json_object_get(approval, "scope"))
        undoable &= field_flag(entry, "undoable");
    return g_strdup_printf("A plan for %s is waiting.%s", host, undoable ? "" : " Part of it cannot be undone.");
}

static bool wants_slack(const Settings *settings)
{
    if (settings->notify_format == NOTIFY_AUTO)
        return g_str_has_prefix(settings->notify_url, "https://hooks.slack.com/");
    return settings->notify_format == NOTIFY_SLACK;
}

static bool post(Notifier *notifier, const json_t *approval, GError **error)
{
    const Settings *settings = notifier->gateway->settings;
    const char *link = field_text(approval, "approval_url");
    g_autofree char *sentence = describe(approval);
    g_autofree char *plain = g_strdup_printf("%s\n%s", sentence, link);
    g_autofree char *click = g_strconcat("Click: ", link, NULL);
    json_auto_t *message = json_pack("{s:s+, s:b}", "text", TITLE ". ", plain, "unfurl_links", false);
    bool slack = wants_slack(settings);
    char *text = slack ? json_encode(message) : g_steal_pointer(&plain);
    g_autoptr(GBytes) body = g_bytes_new_take(text, strlen(text));
    const char *slack_headers[] = { "Content-Type: application/json", NULL };
    const char *ntfy_headers[] = { "Content-Type: text/plain; charset=utf-8", ("Title: " TITLE), click, NULL };
    /* The owner named this address, so it may be a private one. */
    Fetch fetch = { .url = settings->notify_url,
                    .headers = slack ? slack_headers : ntfy_headers,
                    .body = body,
                    .limit = 1024,
                    .networks = (char *[]){ "::/0", NULL } };
    Deadline deadline = deadline_from(&(Deadline){ .cancelled = has_given_up, .data = notifier }, ATTEMPT_SECONDS);
    g_autoptr(Fetched) reply = fetch_url(&fetch, &deadline, error);
    return reply &&
           (reply->status / 100 == 2 || fail(error, reply->status >= 500 ? JISR_ERROR_UNREACHABLE : JISR_ERROR_REFUSED,
                                             "It answered with HTTP status %ld.", reply->status));
}

static void rest(Notifier *notifier)
{
    Deadline until = deadline_from(&(Deadline){ .cancelled = has_given_up, .data = notifier }, RETRY_SECONDS);
    deadline_poll(&until, -1, 0, NULL);
}

static void send_notice(Notifier *notifier, const char *id)
{
    g_autoptr(GError) error = NULL;
    for (int attempt = 0; attempt < ATTEMPTS && !has_given_up(notifier); attempt++) {
        if (error && !error_is(error, JISR_ERROR_UNREACHABLE))
            break;
        if (error)
            rest(notifier);
        g_clear_error(&error);
        json_auto_t *approval = approval_get(notifier->gateway->chains, id, NULL);
        if (!field_is(approval, "state", "pending") || post(notifier, approval, &error))
            return;
    }
    /* A webhook's URL is its secret. */
    g_autoptr(GString) why = g_string_new(error ? error->message : "The gateway is stopping.");
    g_string_replace(why, notifier->gateway->settings->notify_url, "JISR_NOTIFY_URL", 0);
    g_message("JISR_NOTIFY_URL was not told of %s. %s", id, why->str);
}

static char *dequeue(Notifier *notifier)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&notifier->lock);
    while (notifier->queue->len == 0)
        g_cond_wait(&notifier->bell, &notifier->lock);
    return g_ptr_array_steal_index(notifier->queue, 0);
}

static void enqueue(Notifier *notifier, const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&notifier->lock);
    if (!id || notifier->queue->len < QUEUE_MOST)
        g_ptr_array_add(notifier->queue, g_strdup(id));
    g_cond_signal(&notifier->bell);
}

static void *send_notices(void *notifier)
{
    for (char *id; (id = dequeue(notifier)); g_free(id))
        send_notice(notifier, id);
    return NULL;
}

static void hear(const ChainEvent *event, void *notifier)
{
    if (event->kind == CHAIN_EVENT_APPROVAL_REQUESTED && event->approval_id)
        enqueue(notifier, event->approval_id);
}

Notifier *notifier_new(Gateway *gateway)
{
    if (!gateway->settings->notify_url)
        return NULL;
    Notifier *notifier = g_new(Notifier, 1);
    *notifier = (Notifier){ .gateway = gateway, .queue = g_ptr_array_new(), .give_up_at = G_MAXINT64 };
    g_mutex_init(&notifier->lock);
    g_cond_init(&notifier->bell);
    notifier->sender = g_thread_new("notices", send_notices, notifier);
    chains_listen(gateway->chains, hear, notifier);
    return notifier;
}

void notifier_free(Notifier *notifier)
{
    if (!notifier)
        return;
    notifier->give_up_at = deadline_in(FAREWELL_SECONDS).at;
    enqueue(notifier, NULL);
    g_thread_join(notifier->sender);
    g_ptr_array_unref(notifier->queue);
    g_cond_clear(&notifier->bell);
    g_mutex_clear(&notifier->lock);
    g_free(notifier);
}
