#include "gateway/mcp/mcp.h"
#include "gateway/http/endpoints.h"

static bool is_abandoned(void *request)
{
    return request_abandoned(request);
}

static char *trimmed_header(const Request *request, const char *name)
{
    const char *value = request_header(request, name);
    return value ? g_strstrip(g_strdup(value)) : NULL;
}

bool serve_mcp(Request *request, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GError) why = NULL;
    json_auto_t *message = json_decode(request->body->str, request->body->len, &why);
    if (!message) {
        json_auto_t *refusal = mcp_parse_error(why);
        return reply_json(request, MHD_HTTP_BAD_REQUEST, refusal);
    }
    g_autofree char *version = trimmed_header(request, "MCP-Protocol-Version");
    g_autofree char *method = trimmed_header(request, "Mcp-Method");
    g_autofree char *name = trimmed_header(request, "Mcp-Name");
    json_t *meta = json_object_get(json_object_get(message, "params"), "_meta");
    McpPeer peer = {
        .gateway = request->gateway,
        .who = &request->who,
        .headers = &(McpHeaders){ version, method, name },
        .cancelled = json_object_get(meta, "io.modelcontextprotocol/protocolVersion") ? is_abandoned : NULL,
        .data = request,
    };
    unsigned status = MHD_HTTP_OK;
    json_auto_t *answer = mcp_answer(&peer, message, &status);
    return answer ? reply_json(request, status, answer) : reply_empty(request, MHD_HTTP_ACCEPTED);
}
