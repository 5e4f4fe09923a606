/* The methods that mcp.c routes to. */
#pragma once
#include "gateway/mcp/mcp.h"

#define MCP_MODERN_VERSION "2026-07-28"
#define MCP_META(name) "io.modelcontextprotocol/" name
#define MCP_SKILL_TEMPLATE "skill://{name}/{+file}"

typedef enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_LEGACY_NO_RESOURCE = -32002,
    RPC_HEADER_MISMATCH = -32020,
    RPC_UNSUPPORTED_VERSION = -32022,
} RpcCode;

typedef struct {
    const McpPeer *peer;
    json_t *id;
    const char *method;
    json_t *params; /* an object, or NULL */
    bool modern;
    json_t *failure; /* the JSON-RPC error object */
    unsigned http_status;
    bool abandoned; /* the client no longer wants the answer */
} McpRequest;

/* Answers the request with a JSON-RPC error, and returns NULL. */
json_t *mcp_refuse(McpRequest *request, RpcCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* These refuse the request, if it has a cursor, or if there is no such prompt. */
bool mcp_check_one_page(McpRequest *request);
const Item *mcp_find_prompt(McpRequest *request, const Catalog *catalog, const char *name);

/* Newest first; ends with NULL. */
extern const char *const mcp_versions[];
bool mcp_is_legacy_version(const char *version);
json_t *mcp_server_info(void);

/* Each returns its result, less the fields that the era adds to every result. */
json_t *mcp_initialize(McpRequest *request);
json_t *mcp_discover(McpRequest *request);
json_t *mcp_listen(McpRequest *request);
json_t *mcp_tools_list(McpRequest *request);
json_t *mcp_tools_call(McpRequest *request);
json_t *mcp_prompts_list(McpRequest *request);
json_t *mcp_prompts_get(McpRequest *request);
json_t *mcp_complete(McpRequest *request);
json_t *mcp_resources_list(McpRequest *request);
json_t *mcp_resource_templates(McpRequest *request);
json_t *mcp_resources_read(McpRequest *request);
json_t *mcp_skills_list(McpRequest *request);
json_t *mcp_skills_get(McpRequest *request);
