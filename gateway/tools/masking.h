/* What the gateway knows of each host's secrets, in memory only. It learns of changes from the replies that it gets
 * anyway, so masking costs no round trip. */
#pragma once
#include "base/mask.h"
#include "gateway/tools/call.h"

HostSecrets *host_secrets_new(void);
void host_secrets_free(HostSecrets *secrets);

/* Add the edition that we have to a request's head, and take the newer one out of the reply's. */
void host_secrets_ask(HostSecrets *secrets, json_t *head);
void host_secrets_learn(HostSecrets *secrets, json_t *head);

/* Asks the host, unless it has spoken lately. For a handler that masks a text itself before it cuts it. */
void masking_refresh(const Call *call);

/* As last learned. `host` may be NULL. */
Mask *host_mask(const Host *host);

/* Takes `result`. The fields "image" and "recovery", which are never shown as text, are left alone. */
json_t *mask_result(Call *call, json_t *result);
void mask_error(const Call *call, GError *error);

/* Masks the prose that a chain tool is about to store, and refuses a write that would store a marker. */
bool mask_arguments(Call *call, GError **error);
bool mask_refuse_marker(const void *bytes, size_t size, GError **error);
