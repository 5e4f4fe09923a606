/* How a verb reaches the gateway. */
#pragma once
#include "gateway/local/answer.h"

/* If this is root and another account owns the folder, becomes that account for good, so that `sudo jisr password`
 * leaves no file that the service cannot open. Whatever opens the state here calls it first. */
bool become_owner_of(const char *state_dir, GError **error);

/* Asks the running gateway. If there is none, opens the state in this process for the one message. */
json_t *local_ask(const Settings *settings, const LocalService *service, json_t *message, GError **error);

/* Connects to a running gateway, or else takes its place. Waits while a verb holds the state for a moment.
 * On success either *ret_fd is a connection or *ret_gateway is set. */
bool local_connect_or_open(const Settings *settings, const char *socket, int *ret_fd, Gateway **ret_gateway,
                           GError **error);
