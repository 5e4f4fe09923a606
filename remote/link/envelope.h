/* What the gateway wraps a request in, and takes a reply out of: {"op", "ms", "args"}, and {"result"} or {"error"}. */
#pragma once
#include "base/clock.h"
#include "remote/wire/wire.h"

/* The request carries the time that it has left. */
bool envelope_pack(const char *op, const Message *request, const Deadline *deadline, Parcel *ret_parcel,
                   GError **error);

/* Fails only if the reply is malformed. A well-formed one yields a result or a refusal. */
bool envelope_open(const Parcel *reply, Message *ret_result, GError **ret_refusal, GError **error);

/* Says that the runner on `host` broke the protocol, and how. */
void envelope_blame(const char *host, const GError *reason, GError **error);
