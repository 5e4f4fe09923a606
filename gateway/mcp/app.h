/* The MCP Apps view of a chain: one page, which a host shows in the chat beside the result of chain_status. */
#pragma once
#include "base/json.h"

/* The result of resources/read for CHAIN_VIEW_URI. */
json_t *app_contents(void);
