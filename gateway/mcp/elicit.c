#include "gateway/mcp/elicit.h"

#include "chain/view.h"

#define KEY "owner_approval"
#define WAIT_SECONDS 25

static bool may_ask(const McpRequest *request)
{
    const json_t *client = json_object_get(json_object_get(request->params, "_meta"), MCP_META("clientCapabilities"));
    return request->modern && json_is_object(json_object_get(json_object_get(client, "elicitation"), "url")) &&
           !json_object_get(request->params, "inputResponses");
}

static char *link_in(const McpRequest *request, const char *message)
{
    g_autofree char *start = g_strconcat(request->peer->gateway->settings->oauth_issuer, "/approve/ask_", NULL);
    const char *link = strstr(message, start);
    size_t length = strlen(start);
    while (link && g_ascii_isalnum(link[length]))
        length++;
    return g_strndup(link, length);
}

json_t *elicit_approval(const McpRequest *request, const json_t *result, const GError *error)
{
    if (!may_ask(request))
        return NULL;
    g_autofree char *link = NULL;
    if (error_is(error, JISR_ERROR_NEEDS_APPROVAL))
        link = link_in(request, error->message);
    else if (field_is(request->params, "name", "chain_advance"))
        link = g_strdup(field_text(result, "approval_url"));
    if (!link)
        return NULL;
    return json_pack("{s:s, s:{s:{s:s, s:{s:s, s:s, s:s}}}}", "resultType", "input_required", "inputRequests", KEY,
                     "method", "elicitation/create", "params", "mode", "url", "url", link, "message",
                     "The server's owner must approve this. Open Jisr to see what is asked, and decide there.");
}

void elicit_await(const McpRequest *request, const Deadline *deadline)
{
    const json_t *answer = json_object_get(json_object_get(request->params, "inputResponses"), KEY);
    const char *id = field_text(json_object_get(request->params, "arguments"), "chain_id");
    if (!id || !field_is(answer, "action", "accept") || !field_is(request->params, "name", "chain_advance"))
        return;
    Deadline patience = deadline_from(deadline, WAIT_SECONDS);
    g_autoptr(Chain) chain =
        chain_await(request->peer->gateway->chains, id, request->peer->who->grant, &patience, NULL);
}
