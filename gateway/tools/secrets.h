/* What the gateway knows of each host's secrets, in memory only. Each request names the edition that we have, and its
 * reply brings a newer one if there is one, so masking costs no round trip. */
#pragma once
#include "base/mask.h"
#include "gateway/gateway.h"

HostSecrets *host_secrets_new(void);
void host_secrets_free(HostSecrets *secrets);

/* Takes the field "secrets" out of the head of a reply to a request that was made at the monotonic time `asked`. */
void host_secrets_learn(HostSecrets *secrets, json_t *head, gint64 asked);

/* remote_call, which also brings the host's secrets up to date. It adds a field to the request's head. */
bool host_call(const Host *host, const char *op, RemoteEffect effect, const Message *request, const Deadline *deadline,
               Message *ret_reply, GError **error);

/* The same for a read without bodies. Takes `args`, and returns the head of the reply. */
json_t *host_ask(const Host *host, const char *op, json_t *args, const Deadline *deadline, GError **error);

/* As last learned. `host` may be NULL. */
Mask *host_mask(const Host *host);

/* Whether the host has answered a request made after the monotonic time `since`, and has answered lately. */
bool host_secrets_are_fresh(const Host *host, gint64 since);
