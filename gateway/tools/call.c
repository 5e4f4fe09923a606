#include "gateway/tools/call.h"

#include "chain/gate.h"
#include "gateway/tools/masking.h"

bool call_needs(Call *call, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *entry = g_strdup_vprintf(format, args);
    va_end(args);

    if (call->who->owner)
        return true;
    if (!call->chain)
        return fail(error, JISR_ERROR_NO_CHAIN,
                    "This needs the chain_id of an approved chain with \"%s\" in its scope. Call chain_start.", entry);
    bool granted = (call->tool->effect == EFFECT_WRITE || gate_open(call->gateway->chains, call->chain, error)) &&
                   gate_covers(call->chain, entry, error);
    if (granted && !json_has_text(call->needed, entry))
        json_array_append_new(call->needed, json_string(entry));
    return granted;
}

static json_t *exchange(Call *call, const char *op, RemoteEffect effect, const Message *request, GBytes **ret_body,
                        GError **error)
{
    g_auto(Message) reply = { 0 };
    if (!host_call(call->host, op, effect, request, &call->deadline, &reply, error))
        return NULL;
    if (ret_body)
        *ret_body = g_steal_pointer(&reply.body) ?: g_bytes_new_static("", 0);
    return g_steal_pointer(&reply.head);
}

/* A permit is never taken from the arguments, whatever a handler passes on. */
static json_t *head_from(json_t *args)
{
    json_t *head = json_copy(args) ?: json_object();
    json_object_del(head, "permit");
    return head;
}

json_t *call_read(Call *call, const char *op, json_t *args, GBytes *body, GBytes **ret_body, GError **error)
{
    json_auto_t *head = head_from(args);
    return exchange(call, op, REMOTE_READ, &(Message){ head, body }, ret_body, error);
}

json_t *call_write(Call *call, const char *op, json_t *args, GBytes *body, GBytes **ret_body, GError **error)
{
    g_assert(call->change_id);
    if (body && !mask_refuse_marker(g_bytes_get_data(body, NULL), g_bytes_get_size(body), error))
        return NULL;
    json_t *permit = json_pack("{s:s, s:b}", "change_id", call->change_id, "dry_run", call->dry_run);
    if (call->chain) {
        field_set_text(permit, "chain_id", call->chain->id);
        json_object_set(permit, "scope", call->chain->scope);
    }
    json_auto_t *head = head_from(args);
    json_object_set_new(head, "permit", permit);
    return exchange(call, op, call->dry_run ? REMOTE_READ : REMOTE_WRITE, &(Message){ head, body }, ret_body, error);
}
