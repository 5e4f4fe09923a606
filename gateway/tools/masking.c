#include "gateway/tools/masking.h"

#define REFRESH_SECONDS 5

/* A host that is down must not take with it the tools that find out why, so the call goes on without an answer. */
static bool confirm_secrets(const Call *call)
{
    Deadline soon = deadline_from(&call->deadline, REFRESH_SECONDS);
    json_auto_t *reply = host_ask(call->host, "resolve", json_object(), &soon, NULL);
    return reply != NULL;
}

static void *confirm_aside(void *call)
{
    return GINT_TO_POINTER(confirm_secrets(call));
}

GThread *masking_begin_refresh(const Call *call)
{
    return g_thread_new("secrets", confirm_aside, (Call *)call);
}

void masking_end_refresh(Call *call, GThread *refresh)
{
    call->last_secrets_do = !g_thread_join(refresh);
}

/* Nearly every handler has asked the host something, and so needs no more. */
static void refresh(const Call *call)
{
    bool shows_host = call->host && call->tool->effect != EFFECT_CHAIN && !call->tool->any_chain;
    if (shows_host && !call->last_secrets_do && !host_secrets_are_fresh(call->host, call->began))
        confirm_secrets(call);
}

json_t *mask_result(Call *call, json_t *result)
{
    refresh(call);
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
