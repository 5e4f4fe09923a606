/* prompts/list and prompts/get: the bundle's commands. Only the gateway's own files are served, never a target's. */
#include "chain/bundle/command.h"
#include "gateway/mcp/method.h"

json_t *mcp_prompts_list(McpRequest *request)
{
    if (!mcp_check_one_page(request))
        return NULL;
    g_autoptr(Catalog) catalog = bundle_catalog(request->peer->gateway->bundle);
    json_t *prompts = json_array();
    FOR_ITEMS(command, catalog->items[ITEM_COMMAND])
        json_array_append_new(prompts, json_pack("{s:s,s:s,s:o}", "name", command->name, "description",
                                                 command->description, "arguments", command_arguments(command)));
    return json_pack("{s:o}", "prompts", prompts);
}

const Item *mcp_find_prompt(McpRequest *request, const Catalog *catalog, const char *name)
{
    const Item *command = catalog_find(catalog, ITEM_COMMAND, name);
    if (!command)
        mcp_refuse(request, RPC_INVALID_PARAMS, "There is no prompt \"%.80s\". prompts/list names them.", name);
    return command;
}

json_t *mcp_prompts_get(McpRequest *request)
{
    g_autoptr(Catalog) catalog = bundle_catalog(request->peer->gateway->bundle);
    const Item *command = mcp_find_prompt(request, catalog, field_text_or(request->params, "name", ""));
    if (!command)
        return NULL;
    g_autoptr(GError) error = NULL;
    g_autofree char *task = command_expand(command, json_object_get(request->params, "arguments"), &error);
    if (!task)
        return mcp_refuse(request, RPC_INVALID_PARAMS, "%s", error->message);

    const Item *agent = catalog_find(catalog, ITEM_AGENT, field_text_or(command->front, "agent", ""));
    g_autofree char *text = agent ? g_strconcat(agent->body, "\n---\n\n", task, NULL) : g_steal_pointer(&task);
    return json_pack("{s:s,s:[{s:s,s:{s:s,s:s}}]}", "description", command->description, "messages", "role", "user",
                     "content", "type", "text", "text", text);
}
