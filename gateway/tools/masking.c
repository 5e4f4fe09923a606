#include "gateway/tools/masking.h"

/* For results that did not come through the runner's replies: a web page, or rows from a relayed connection. */
#define STALE_AFTER (10 * G_TIME_SPAN_SECOND)
#define REFRESH_SECONDS 5

struct HostSecrets {
    GMutex lock;
    char *edition;
    Mask *mask;
    gint64 confirmed; /* when a reply last vouched for it, or 0 */
};

HostSecrets *host_secrets_new(void)
{
    HostSecrets *secrets = g_new0(HostSecrets, 1);
    g_mutex_init(&secrets->lock);
    return secrets;
}

void host_secrets_free(HostSecrets *secrets)
{
    g_free(secrets->edition);
    mask_release(secrets->mask);
    g_mutex_clear(&secrets->lock);
    g_free(secrets);
}

void host_secrets_ask(HostSecrets *secrets, json_t *head)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&secrets->lock);
    field_set_text(head, "secrets", secrets->edition ?: "");
}

void host_secrets_learn(HostSecrets *secrets, json_t *head)
{
    const json_t *news = json_object_get(head, "secrets");
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&secrets->lock);
    secrets->confirmed = g_get_monotonic_time();
    if (news && !field_is(news, "edition", secrets->edition)) {
        g_free(secrets->edition);
        secrets->edition = g_strdup(field_text(news, "edition"));
        mask_release(secrets->mask);
        secrets->mask = mask_new(json_object_get(news, "values"));
    }
    json_object_del(head, "secrets");
}

Mask *host_mask(const Host *host)
{
    if (!host)
        return NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->secrets->lock);
    return mask_acquire(host->secrets->mask);
}

static bool is_stale(HostSecrets *secrets)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&secrets->lock);
    return !secrets->confirmed || g_get_monotonic_time() - secrets->confirmed > STALE_AFTER;
}

/* A host that is down must not take with it the tools that find out why, so a failure leaves the last values. */
void masking_refresh(const Call *call)
{
    const Tool *tool = call->tool;
    if (!call->host || tool->effect == EFFECT_CHAIN || tool->any_chain || !is_stale(call->host->secrets))
        return;
    Call brief = *call;
    brief.deadline = deadline_from(&call->deadline, REFRESH_SECONDS);
    json_decref(call_read(&brief, "resolve", NULL, NULL, NULL, NULL));
}

json_t *mask_result(Call *call, json_t *result)
{
    masking_refresh(call);
    json_auto_t *whole = result;
    json_auto_t *shown = json_copy(whole);
    json_object_del(shown, "image");
    json_object_del(shown, "recovery");

    g_autoptr(Mask) mask = host_mask(call->host);
    json_t *masked = mask_json(mask, MASK_ALL, shown);
    if (masked != shown)
        field_set_text(masked, "masked",
                       MASK_MARKER " stands for a secret. Edit around it; it cannot be written back.");
    field_copy(masked, whole, "image", "recovery", NULL);
    return masked;
}

void mask_error(const Call *call, GError *error)
{
    g_autoptr(Mask) mask = host_mask(call->host);
    g_autofree char *message = error->message;
    error->message = mask_text(mask, message);
}

bool mask_refuse_marker(const void *bytes, size_t size, GError **error)
{
    if (size == 0 || !memmem(bytes, size, MASK_MARKER, strlen(MASK_MARKER)))
        return true;
    return fail(error, JISR_ERROR_REFUSED,
                "The text holds " MASK_MARKER
                ", which stands for a secret and would overwrite it. Nothing was written. "
                "Call file_edit with `old` and `new` that leave the masked part out.");
}

static bool refuse_markers(json_t *value, GError **error)
{
    FOR_JSON(item, value)
        if (!refuse_markers(item, error))
            return false;
    const char *key;
    json_t *field;
    json_object_foreach(value, key, field)
        if (!refuse_markers(field, error))
            return false;
    return mask_refuse_marker(json_string_value(value), json_string_length(value), error);
}

bool mask_arguments(Call *call, GError **error)
{
    if (call->tool->effect != EFFECT_CHAIN)
        return call->tool->effect == EFFECT_READ || refuse_markers(call->args, error);

    /* The scope and the checks are acted on, and must stay as they were given. */
    g_autoptr(Mask) mask = host_mask(call->host);
    json_auto_t *given = call->args;
    call->args = mask_json(mask, MASK_ALL, given);
    if (call->args != given)
        field_copy(call->args, given, "scope", "checks", NULL);
    return true;
}
