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
    GThreadPool *sender; /* of approvals' ids */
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

static void send_notice(void *item, void *data)
{
    Notifier *notifier = data;
    g_autofree char *id = item;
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

static void hear(const ChainEvent *event, void *data)
{
    Notifier *notifier = data;
    if (event->kind == CHAIN_EVENT_APPROVAL_REQUESTED && g_thread_pool_unprocessed(notifier->sender) < QUEUE_MOST)
        g_thread_pool_push(notifier->sender, g_strdup(event->approval_id), NULL);
}

Notifier *notifier_new(Gateway *gateway)
{
    if (!gateway->settings->notify_url)
        return NULL;
    Notifier *notifier = g_new(Notifier, 1);
    *notifier = (Notifier){ .gateway = gateway, .give_up_at = G_MAXINT64 };
    notifier->sender = g_thread_pool_new(send_notice, notifier, 1, true, NULL);
    chains_listen(gateway->chains, hear, notifier);
    return notifier;
}

void notifier_free(Notifier *notifier)
{
    if (!notifier)
        return;
    notifier->give_up_at = deadline_in(FAREWELL_SECONDS).at;
    g_thread_pool_free(notifier->sender, false, true);
    g_free(notifier);
}
