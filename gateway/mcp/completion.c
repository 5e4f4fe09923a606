/* completion/complete, for the arguments of commands and the parts of a skill's URI. It never connects to a host. */
#include "chain/bundle/skill.h"
#include "chain/view.h"
#include "gateway/mcp/method.h"

#define VALUE_LIMIT 100

static json_t *item_names(const Catalog *catalog, ItemKind kind)
{
    json_t *names = json_array();
    FOR_ITEMS(item, catalog->items[kind])
        json_array_append_new(names, json_string(item->name));
    return names;
}

static json_t *live_chains(const McpPeer *peer)
{
    const ChainQuery query = { .grant = peer->who->grant, .live = true, .limit = VALUE_LIMIT };
    json_auto_t *listing = chains_list(peer->gateway->chains, &query, NULL);
    json_t *ids = json_array();
    FOR_JSON(chain, json_object_get(listing, "chains"))
        json_array_append(ids, json_object_get(chain, "chain_id"));
    return ids;
}

static json_t *argument_values(const McpPeer *peer, const Catalog *catalog, const Item *command, const char *name)
{
    json_t *choices = json_object_get(json_object_get(command->front, "choices"), name);
    if (choices)
        return json_incref(choices);
    if (g_str_equal(name, "chain_id"))
        return live_chains(peer);
    if (g_str_equal(name, "host"))
        return json_from_strv((const char *const *)peer->gateway->settings->host_names);
    for (ItemKind kind = 0; kind < ITEM_RULES; kind++)
        if (g_str_equal(name, item_kind_word(kind)))
            return item_names(catalog, kind);
    return NULL;
}

static json_t *uri_values(const Catalog *catalog, const json_t *context, const char *name)
{
    if (g_str_equal(name, "name"))
        return item_names(catalog, ITEM_SKILL);
    const Item *skill =
        catalog_find(catalog, ITEM_SKILL, field_text_or(json_object_get(context, "arguments"), "name", ""));
    g_autoptr(GPtrArray) files = skill && g_str_equal(name, "file") ? skill_files_read(skill->path, NULL, NULL) : NULL;
    return files ? skill_files_paths(files) : NULL;
}

/* Takes `candidates`, which may be NULL. */
static json_t *matching(json_t *candidates, const char *typed)
{
    json_t *values = json_array();
    int total = 0;
    FOR_TEXT(candidate, candidates)
        if (g_ascii_strncasecmp(candidate, typed, strlen(typed)) == 0 && total++ < VALUE_LIMIT)
            json_array_append_new(values, json_string(candidate));
    json_decref(candidates);
    return json_pack("{s:{s:o,s:i,s:b}}", "completion", "values", values, "total", total, "hasMore",
                     total > VALUE_LIMIT);
}

json_t *mcp_complete(McpRequest *request)
{
    const json_t *ref = json_object_get(request->params, "ref");
    const json_t *argument = json_object_get(request->params, "argument");
    const char *name = field_text(argument, "name"), *typed = field_text_or(argument, "value", "");
    g_autoptr(Catalog) catalog = bundle_catalog(request->peer->gateway->bundle);
    if (name && field_is(ref, "type", "ref/resource") && field_is(ref, "uri", MCP_SKILL_TEMPLATE))
        return matching(uri_values(catalog, json_object_get(request->params, "context"), name), typed);
    if (!name || !field_is(ref, "type", "ref/prompt"))
        return mcp_refuse(request, RPC_INVALID_PARAMS,
                          "Give an argument's name, and a ref to a prompt or to " MCP_SKILL_TEMPLATE ".");
    const Item *command = mcp_find_prompt(request, catalog, field_text_or(ref, "name", ""));
    return command ? matching(argument_values(request->peer, catalog, command, name), typed) : NULL;
}
