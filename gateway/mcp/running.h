/* The tool calls in progress, so that notifications/cancelled can find one. */
#pragma once
#include "gateway/mcp/method.h"

typedef struct Running Running;

Running *running_begin(const McpRequest *request);
void running_end(Running *running);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Running, running_end)

/* Takes a Running; fits Deadline.cancelled. */
bool running_is_cancelled(void *running);

/* Over HTTP, two clients that share a grant may use the same id. Then neither call is cancelled. */
void running_cancel(const McpPeer *peer, const json_t *id);
