#include "gateway/tools/listing.h"

#include "gateway/tools/params.h"

static const Param chain_param = { "chain_id", PARAM_TEXT, REQUIRED, "An approved chain, from chain_start." };
static const Param again_param = { "again", PARAM_FLAG, OPTIONAL, "Run it even though the same call has just run." };
static const Param host_param = { "host", PARAM_TEXT, OPTIONAL, "Which host; by default the chain's, or the first." };

Param *tool_params(const Tool *tool)
{
    GArray *params = g_array_new(true, true, sizeof(Param));
    if (tool->effect == EFFECT_WRITE)
        g_array_append_val(params, chain_param);
    for (const Param *param = tool->params; param && param->name; param++)
        g_array_append_vals(params, param, 1);
    if (tool->effect == EFFECT_WRITE)
        g_array_append_val(params, again_param);
    if (tool->flags & TOOL_HOST)
        g_array_append_val(params, host_param);
    return (Param *)g_array_free(params, false);
}

static json_t *describe(const Tool *tool)
{
    g_autofree Param *params = tool_params(tool);
    Effect effect = tool->as_write ? EFFECT_WRITE : tool->effect;
    json_t *hints = json_pack("{s:b, s:b, s:b}", "readOnlyHint", effect == EFFECT_READ, "destructiveHint",
                              effect == EFFECT_WRITE, "openWorldHint", (tool->flags & TOOL_OPEN_WORLD) != 0);
    json_t *meta = tool->flags & TOOL_VIEW ? json_pack("{s:{s:s}}", "ui", "resourceUri", CHAIN_VIEW_URI) : NULL;
    return json_pack("{s:s, s:s, s:s, s:o, s:o, s:[{s:s, s:[s]}], s:o*}", "name", tool->name, "title", tool->title,
                     "description", tool->summary, "inputSchema", params_schema(params), "annotations", hints,
                     "securitySchemes", "type", "oauth2", "scopes", tool->effect == EFFECT_READ ? "read" : "write",
                     "_meta", meta);
}

json_t *tools_listing(void)
{
    json_t *listing = json_array();
    for (const Tool *const *tool = tools; *tool; tool++)
        json_array_append_new(listing, describe(*tool));
    return listing;
}
