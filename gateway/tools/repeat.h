/* Some clients send every call twice. A write that matches one that is running, or the latest one if that succeeded
 * a moment ago, gets that call's outcome in place of running again. */
#pragma once
#include "gateway/tools/call.h"

typedef struct Flight Flight;

/* Returns the flight to run `call` under. NULL means that the call is answered: by `ret_result`, or by an error. */
Flight *flight_begin(Call *call, json_t **ret_result, GError **error);

/* Hands the outcome to the calls that wait for it. One of `result` and `failure` is NULL. */
void flight_end(Call *call, Flight *flight, const json_t *result, const GError *failure);
