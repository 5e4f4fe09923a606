/* Every address that the gateway answers. */
#include "gateway/http/endpoints.h"

const Route routes[] = {
    { "POST", "/mcp", GUARD_BEARER, AUDIENCE_API, BODY_MCP, serve_mcp },
    { "GET", "/healthz", GUARD_PUBLIC, AUDIENCE_API, BODY_NONE, serve_health },
    { 0 },
};
