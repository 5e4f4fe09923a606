/* What a client is told about the tools. */
#pragma once
#include "gateway/tools/tool.h"

/* The MCP Apps view that TOOL_VIEW names. It is short because the listing is nearly full. */
#define CHAIN_VIEW_URI "ui://chain"

/* A tool's own parameters and those that its effect and flags imply. Free it with g_free. */
Param *tool_params(const Tool *tool);

/* The array of tools/list. */
json_t *tools_listing(void);
