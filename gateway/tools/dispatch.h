/* The one path of every tool call, whatever its transport:
 * caller → live chain → arguments → scope and approval → intent → handler → mask and bound → outcome. */
#pragma once
#include "gateway/gateway.h"

Dispatcher *dispatcher_new(void);
void dispatcher_free(Dispatcher *dispatcher);

/* Returns the tool's result. `args` may be NULL. A handler that needs another tool calls this too. */
json_t *dispatch(Gateway *gateway, const Principal *who, const char *tool, json_t *args, const Deadline *deadline,
                 GError **error);

/* The same for a call that a client sent, which counts against its grant's rate. */
json_t *dispatch_for_client(Gateway *gateway, const Principal *who, const char *tool, json_t *args,
                            const Deadline *deadline, GError **error);

/* Whether a call in this process is still working on the change, so that it must not be settled yet. A change
 * whose id extends a call's own, as that of the dump before a write does, is that call's too. */
bool dispatch_is_running(Gateway *gateway, const char *change_id);
