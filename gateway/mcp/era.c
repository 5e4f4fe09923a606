#include "gateway/mcp/era.h"

#include "base/text.h"

const char *const mcp_versions[] = { MCP_MODERN_VERSION, "2025-11-25", "2025-06-18", "2025-03-26", NULL };

/* The parameter that the Mcp-Name header must repeat. */
static const struct {
    const char *method;
    const char *param;
} named_methods[] = {
    { "tools/call", "name" },
    { "prompts/get", "name" },
    { "resources/read", "uri" },
};

bool mcp_is_legacy_version(const char *version)
{
    return version && g_strv_contains(mcp_versions + 1, version);
}

static char *trimmed(const char *header)
{
    return header ? g_strstrip(g_strdup(header)) : NULL;
}

static char *decoded(const char *header)
{
    static const char opening[] = "=?base64?";
    g_autofree char *text = trimmed(header);
    if (!text || !g_str_has_prefix(text, opening) || !g_str_has_suffix(text + strlen(opening), "?="))
        return g_steal_pointer(&text);
    text[strlen(text) - 2] = '\0';
    g_autoptr(GBytes) bytes = text_from_base64(text + strlen(opening));
    return bytes ? g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)) : NULL;
}

static bool header_agrees(McpRequest *request, const char *name, const char *header, const char *body)
{
    if (header && g_strcmp0(header, body) == 0)
        return true;
    return mcp_refuse(request, RPC_HEADER_MISMATCH, "The %s header is missing or differs from the body.", name);
}

static bool refuse_version(McpRequest *request, const char *version)
{
    mcp_refuse(request, RPC_UNSUPPORTED_VERSION, "This server does not speak that version of MCP.");
    json_t *data = json_pack("{s:o}", "supported", json_from_strv(mcp_versions));
    field_set_text(data, "requested", version);
    json_object_set_new(request->failure, "data", data);
    return false;
}

static bool check_routing_headers(McpRequest *request, const McpHeaders *headers)
{
    g_autofree char *method = trimmed(headers->method);
    if (!header_agrees(request, "Mcp-Method", method, request->method))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(named_methods); i++) {
        if (!g_str_equal(named_methods[i].method, request->method))
            continue;
        g_autofree char *name = decoded(headers->name);
        return header_agrees(request, "Mcp-Name", name, field_text(request->params, named_methods[i].param));
    }
    return true;
}

static bool check_modern(McpRequest *request, const json_t *meta, const char *header_version)
{
    const McpHeaders *headers = request->peer->headers;
    const char *version = field_text(meta, MCP_META("protocolVersion"));
    if (!version && header_version && !g_str_equal(header_version, MCP_MODERN_VERSION))
        return refuse_version(request, header_version);
    if (!version || !json_is_object(json_object_get(meta, MCP_META("clientCapabilities"))))
        return mcp_refuse(request, RPC_INVALID_PARAMS, "params._meta needs %s and %s.", MCP_META("protocolVersion"),
                          MCP_META("clientCapabilities"));
    if (headers && !header_agrees(request, "MCP-Protocol-Version", header_version, version))
        return false;
    if (!g_str_equal(version, MCP_MODERN_VERSION))
        return refuse_version(request, version);
    return !headers || check_routing_headers(request, headers);
}

bool era_admit(McpRequest *request)
{
    const json_t *meta = json_object_get(request->params, "_meta");
    g_autofree char *header = request->peer->headers ? trimmed(request->peer->headers->version) : NULL;
    /* `initialize` agrees on a version by itself, whatever unknown one its header names. */
    bool negotiating = g_str_equal(request->method, "initialize") && g_strcmp0(header, MCP_MODERN_VERSION) != 0;
    request->modern = json_object_get(meta, MCP_META("protocolVersion")) ||
                      (header && !mcp_is_legacy_version(header) && !negotiating);
    if (!request->modern || check_modern(request, meta, header))
        return true;
    request->http_status = 400;
    return false;
}
