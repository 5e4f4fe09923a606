/* tools/list and tools/call. */
#include "gateway/mcp/elicit.h"
#include "gateway/mcp/progress.h"
#include "gateway/mcp/running.h"
#include "gateway/tools/call.h"
#include "gateway/tools/dispatch.h"
#include "gateway/tools/listing.h"
#include "gateway/tools/render.h"

json_t *mcp_tools_list(McpRequest *request)
{
    return mcp_check_one_page(request) ? json_pack("{s:o}", "tools", tools_listing()) : NULL;
}

static json_t *text_block(json_t *text)
{
    return json_pack("{s:s, s:o}", "type", "text", "text", text);
}

/* Text only: clients check structuredContent even on an error, and show the model nothing but the text. */
static json_t *from_error(const GError *error)
{
    g_autofree char *text = g_strconcat(error_word(error), ": ", error->message, NULL);
    return json_pack("{s:[o], s:b}", "content", text_block(json_from_bytes(text, strlen(text))), "isError", true);
}

/* With the tool's securitySchemes, this makes ChatGPT offer to link the account again. Takes `refusal`. */
static json_t *offer_relink(json_t *refusal, const McpPeer *peer, const Tool *tool)
{
    if (peer->write_challenge && peer->who->read_only && tool->effect != EFFECT_READ)
        json_object_set_new(refusal, "_meta", json_pack("{s:[s]}", "mcp/www_authenticate", peer->write_challenge));
    return refusal;
}

static json_t *from_result(json_t *result)
{
    json_auto_t *image = json_incref(json_object_get(result, "image"));
    if (image)
        json_object_set(result, "image", json_object_get(image, "mime"));
    g_autofree char *text = render_text(result);
    /* It is made of the result's strings, which are valid UTF-8. */
    json_t *content = json_pack("[o]", text_block(json_string_nocheck(text)));
    if (image)
        json_array_append_new(content,
                              json_pack("{s:s, s:O, s:O}", "type", "image", "mimeType", json_object_get(image, "mime"),
                                        "data", json_object_get(image, "data")));
    return json_pack("{s:o, s:O}", "content", content, "structuredContent", result);
}

json_t *mcp_tools_call(McpRequest *request)
{
    const char *name = field_text(request->params, "name");
    if (!name)
        return mcp_refuse(request, RPC_INVALID_PARAMS, "tools/call needs the tool's name.");

    g_autoptr(Running) running = running_begin(request);
    g_autoptr(Ticker) ticker = ticker_start(request);
    Deadline deadline = deadline_in(CALL_SECONDS);
    deadline.cancelled = running_is_cancelled;
    deadline.data = running;

    elicit_await(request, &deadline);
    g_autoptr(GError) error = NULL;
    json_auto_t *result = dispatch_for_client(request->peer->gateway, request->peer->who, name,
                                              json_object_get(request->params, "arguments"), &deadline, &error);
    request->abandoned = running_is_cancelled(running);
    json_t *question = elicit_approval(request, result, error);
    if (question)
        return question;
    if (result)
        return from_result(result);
    const Tool *tool = tool_find(name);
    return tool ? offer_relink(from_error(error), request->peer, tool)
                : mcp_refuse(request, RPC_INVALID_PARAMS, "%s", error->message);
}
