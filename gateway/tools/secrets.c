#include "gateway/tools/secrets.h"

/* A long query or page load may show a secret that was saved while it ran. */
#define STALE_AFTER (10 * G_TIME_SPAN_SECOND)

struct HostSecrets {
    GMutex lock;
    json_t *edition; /* as the runner described it, less the values; or NULL */
    Mask *mask;
    gint64 asked; /* when the latest of the requests that were answered was made */
    gint64 heard; /* when the last answer came */
};

HostSecrets *host_secrets_new(void)
{
    HostSecrets *secrets = g_new0(HostSecrets, 1);
    g_mutex_init(&secrets->lock);
    return secrets;
}

void host_secrets_free(HostSecrets *secrets)
{
    json_decref(secrets->edition);
    mask_release(secrets->mask);
    g_mutex_clear(&secrets->lock);
    g_free(secrets);
}

static void name_edition(HostSecrets *secrets, json_t *head)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&secrets->lock);
    field_set_text(head, "secrets", field_text_or(secrets->edition, "edition", ""));
}

static bool supersedes(const json_t *news, const json_t *known)
{
    return !field_is(news, "series", field_text_or(known, "series", "")) ||
           field_int(news, "number", 0) > field_int(known, "number", 0);
}

void host_secrets_learn(HostSecrets *secrets, json_t *head, gint64 asked)
{
    json_t *news = json_object_get(head, "secrets");
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&secrets->lock);
    secrets->asked = MAX(secrets->asked, asked);
    secrets->heard = g_get_monotonic_time();
    if (news && supersedes(news, secrets->edition)) {
        json_decref(secrets->edition);
        secrets->edition = json_object();
        field_copy(secrets->edition, news, "edition", "series", "number", NULL);
        mask_release(secrets->mask);
        secrets->mask = mask_new(json_object_get(news, "values"));
    }
    json_object_del(head, "secrets");
}

bool host_call(const Host *host, const char *op, RemoteEffect effect, const Message *request, const Deadline *deadline,
               Message *ret_reply, GError **error)
{
    gint64 asked = g_get_monotonic_time();
    name_edition(host->secrets, request->head);
    if (!remote_call(host->remote, op, effect, request, deadline, ret_reply, error))
        return false;
    host_secrets_learn(host->secrets, ret_reply->head, asked);
    return true;
}

json_t *host_ask(const Host *host, const char *op, json_t *args, const Deadline *deadline, GError **error)
{
    g_auto(Message) request = { args }, reply = { 0 };
    return host_call(host, op, REMOTE_READ, &request, deadline, &reply, error) ? g_steal_pointer(&reply.head) : NULL;
}

Mask *host_mask(const Host *host)
{
    if (!host)
        return NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->secrets->lock);
    return mask_acquire(host->secrets->mask);
}

bool host_secrets_are_fresh(const Host *host, gint64 since)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->secrets->lock);
    return host->secrets->asked >= since && g_get_monotonic_time() - host->secrets->heard <= STALE_AFTER;
}
