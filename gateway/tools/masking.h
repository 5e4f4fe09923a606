/* Keeps secrets out of what a call returns and stores. A result is masked with all the secrets that its host had when
 * the call began, or with those last known if the host does not answer. */
#pragma once
#include "gateway/tools/call.h"
#include "gateway/tools/secrets.h"

/* For a handler whose text does not come from the runner: asks the host for its secrets while the handler fetches.
 * The call must not be changed in between. */
GThread *masking_begin_refresh(const Call *call);
void masking_end_refresh(Call *call, GThread *refresh);

/* Takes `result`. The fields "image" and "recovery", which are never shown as text, are left alone. */
json_t *mask_result(Call *call, json_t *result);
void mask_error(const Call *call, GError *error);

/* Masks the prose that a chain tool is about to store, and refuses a write that would store a marker. */
bool mask_arguments(Call *call, GError **error);
bool mask_refuse_marker(const void *bytes, size_t size, GError **error);
