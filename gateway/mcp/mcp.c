#include "gateway/mcp/era.h"
#include "gateway/mcp/running.h"

#define BATCH_LIMIT 64
#define CACHE_MS 300000

typedef enum {
    LEGACY = 1 << 0,
    MODERN = 1 << 1,
    /* Its modern result must say how long it may be cached. */
    CACHED = 1 << 2,
} MethodFlags;

static json_t *answer_empty(G_GNUC_UNUSED McpRequest *request)
{
    return json_object();
}

static const struct Method {
    const char *name;
    MethodFlags flags;
    json_t *(*run)(McpRequest *request);
} methods[] = {
    { "tools/call", LEGACY | MODERN, mcp_tools_call },
    { "tools/list", LEGACY | MODERN | CACHED, mcp_tools_list },
    { "initialize", LEGACY, mcp_initialize },
    { "server/discover", MODERN | CACHED, mcp_discover },
    { "subscriptions/listen", MODERN, mcp_listen },
    { "ping", LEGACY, answer_empty },
    { "prompts/list", LEGACY | MODERN | CACHED, mcp_prompts_list },
    { "prompts/get", LEGACY | MODERN, mcp_prompts_get },
    { "completion/complete", LEGACY | MODERN, mcp_complete },
    { "resources/list", LEGACY | MODERN | CACHED, mcp_resources_list },
    { "resources/templates/list", LEGACY | MODERN | CACHED, mcp_resource_templates },
    { "resources/read", LEGACY | MODERN | CACHED, mcp_resources_read },
    { "skills/list", LEGACY | MODERN | CACHED, mcp_skills_list },
    { "skills/get", LEGACY | MODERN | CACHED, mcp_skills_get },
};

json_t *mcp_refuse(McpRequest *request, RpcCode code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    request->failure = json_pack("{s:i}", "code", code);
    field_set_text(request->failure, "message", message);
    return NULL;
}

bool mcp_check_one_page(McpRequest *request)
{
    if (!*field_text_or(request->params, "cursor", ""))
        return true;
    mcp_refuse(request, RPC_INVALID_PARAMS, "%s is one page, and has no cursor.", request->method);
    return false;
}

static void add_modern_fields(json_t *result, const struct Method *method)
{
    json_object_update_missing_new(result, json_pack("{s:s, s:{}}", "resultType", "complete", "_meta"));
    json_object_set_new(json_object_get(result, "_meta"), MCP_META("serverInfo"), mcp_server_info());
    if (method->flags & CACHED)
        json_object_update_missing_new(result, json_pack("{s:i, s:s}", "ttlMs", CACHE_MS, "cacheScope", "private"));
}

static json_t *route(McpRequest *request)
{
    if (!era_admit(request))
        return NULL;
    for (const struct Method *method = methods; method < methods + G_N_ELEMENTS(methods); method++) {
        if (!g_str_equal(method->name, request->method) || !(method->flags & (request->modern ? MODERN : LEGACY)))
            continue;
        json_t *result = method->run(request);
        if (result && request->modern)
            add_modern_fields(result, method);
        return result;
    }
    /* To a legacy client a 404 would mean that its session has expired. */
    request->http_status = request->modern ? 404 : 200;
    return mcp_refuse(request, RPC_METHOD_NOT_FOUND, "This server has no method %.80s.", request->method);
}

/* Takes `result` and the request's failure. */
static json_t *envelope(McpRequest *request, json_t *result)
{
    return json_pack("{s:s, s:O?, s:o}", "jsonrpc", "2.0", "id", request->id, result ? "result" : "error",
                     result ?: request->failure);
}

static json_t *answer_one(const McpPeer *peer, json_t *message, unsigned *ret_http_status)
{
    json_t *id = json_object_get(message, "id");
    McpRequest request = {
        .peer = peer,
        .id = json_is_string(id) || json_is_integer(id) ? id : NULL,
        .method = field_text(message, "method"),
        .params = json_object_get(message, "params"),
        .http_status = 200,
    };
    bool versioned = field_is(message, "jsonrpc", "2.0");
    bool response = !request.method && (json_object_get(message, "result") || json_object_get(message, "error"));
    if (versioned && (response || (request.method && !id))) {
        if (field_is(message, "method", "notifications/cancelled"))
            running_cancel(peer, json_object_get(request.params, "requestId"));
        *ret_http_status = 202;
        return NULL;
    }
    if (!versioned || !request.method || !request.id || json_is_array(request.params)) {
        mcp_refuse(
            &request, RPC_INVALID_REQUEST,
            "A request is an object with \"jsonrpc\": \"2.0\", a method, named params and a string or integer id.");
        *ret_http_status = 400;
        return envelope(&request, NULL);
    }

    json_t *result = route(&request);
    json_auto_t *answer = envelope(&request, result);
    *ret_http_status = request.http_status;
    /* HTTP must end the exchange somehow; a stream just stays silent. */
    return request.abandoned && !peer->headers ? NULL : g_steal_pointer(&answer);
}

json_t *mcp_answer(const McpPeer *peer, json_t *message, unsigned *ret_http_status)
{
    /* Only 2025-03-26 has batches, and its clients send no version header. */
    const char *version = peer->headers ? peer->headers->version : NULL;
    size_t count = json_array_size(message);
    if (count == 0 || (version && !g_str_equal(version, "2025-03-26")))
        return answer_one(peer, message, ret_http_status);
    if (count > BATCH_LIMIT) {
        McpRequest request = { 0 };
        mcp_refuse(&request, RPC_INVALID_REQUEST, "A batch holds at most %d messages. Split it.", BATCH_LIMIT);
        *ret_http_status = 400;
        return envelope(&request, NULL);
    }

    json_auto_t *answers = json_array();
    FOR_JSON(item, message)
        json_array_append_new(answers, answer_one(peer, item, ret_http_status));
    *ret_http_status = json_array_size(answers) ? 200 : 202;
    return json_array_size(answers) ? g_steal_pointer(&answers) : NULL;
}

json_t *mcp_parse_error(const GError *why)
{
    McpRequest request = { 0 };
    mcp_refuse(&request, RPC_PARSE_ERROR, "%s", why->message);
    return envelope(&request, NULL);
}
