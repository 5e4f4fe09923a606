/* The handlers of this folder. */
#pragma once
#include "gateway/http/request.h"

/* MCP's Streamable HTTP transport, in both eras and with no sessions. */
Handler serve_mcp;

/* Whether the gateway can serve. It says nothing of the hosts, since anyone may ask. */
Handler serve_health;
