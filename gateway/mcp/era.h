/* Which era of MCP a request belongs to, and whether it carries what that era demands. */
#pragma once
#include "gateway/mcp/method.h"

/* Sets request->modern. False means that the request has been refused. */
bool era_admit(McpRequest *request);
