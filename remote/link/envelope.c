#include "remote/link/envelope.h"

/* The runner's deadline is up to this much earlier than the caller's, so that its own answer to a timeout arrives. */
#define REPLY_ALLOWANCE_SECONDS 0.5

bool envelope_pack(const char *op, const Message *request, const Deadline *deadline, Parcel *ret_parcel, GError **error)
{
    double seconds = deadline_seconds_left(deadline);
    json_int_t milliseconds = (json_int_t)((seconds - MIN(seconds / 10, REPLY_ALLOWANCE_SECONDS)) * 1000);
    json_auto_t *head = json_pack("{s:s, s:I, s:O*}", "op", op, "ms", milliseconds, "args", request->head);
    return parcel_pack(head, request->body, ret_parcel, error);
}

bool envelope_open(const Parcel *reply, Message *ret_result, GError **ret_refusal, GError **error)
{
    g_auto(Message) message = { 0 };
    if (!parcel_unpack(reply, &message, error))
        return false;
    json_t *result = json_object_get(message.head, "result");
    const json_t *refusal = json_object_get(message.head, "error");
    if (json_is_object(result))
        *ret_result = (Message){ json_incref(result), g_steal_pointer(&message.body) };
    else if (json_is_object(refusal))
        json_to_error(refusal, ret_refusal);
    else
        return fail(error, JISR_ERROR_INVALID, "A reply holds neither a result nor an error.");
    return true;
}

void envelope_blame(const char *host, const GError *reason, GError **error)
{
    error_set(error, JISR_ERROR_FAILED,
              "The runner on host %s broke the protocol, so the link was dropped. %s Check that nothing on the host "
              "has replaced jisr-runner or writes into its connection.",
              host, reason->message);
}
