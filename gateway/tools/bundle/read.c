/* bundle_read: the index of the bundle, one of its items, or one file of a skill. */
#include "base/text.h"
#include "chain/bundle/skill.h"
#include "gateway/tools/call.h"

#define INDEX_DESCRIPTION_LIMIT 200

static json_t *index_of(const Catalog *catalog)
{
    json_t *result = json_object();
    for (ItemKind kind = 0; kind < ITEM_RULES; kind++) {
        json_t *rows = json_array();
        FOR_ITEMS(item, catalog->items[kind]) {
            g_autofree char *about = text_shorten(item->description, INDEX_DESCRIPTION_LIMIT);
            json_array_append_new(rows, json_pack("{s:s,s:s}", "name", item->name, "description", about));
        }
        g_autofree char *key = g_strconcat(item_kind_word(kind), "s", NULL);
        json_object_set_new(result, key, rows);
    }
    field_set_text(result, "rules", RULES_FILE);
    return result;
}

static json_t *bundle_read(Call *call, GError **error)
{
    g_autoptr(Catalog) catalog = bundle_catalog(call->gateway->bundle);
    const char *name = arg_text(call, "name"), *file = arg_text(call, "file");
    if (!name)
        return index_of(catalog);
    const Item *item = catalog_lookup(catalog, name);
    if (!item)
        return fail_null(error, JISR_ERROR_NOT_FOUND, "Nothing is named %s. bundle_read {} lists the names.", name);
    if (file && item->kind != ITEM_SKILL)
        return fail_null(error, JISR_ERROR_INVALID, "%s is not a skill, so it has no files. Leave `file` out.", name);

    json_auto_t *result =
        json_pack("{s:s,s:s,s:s}", "name", item->name, "kind", item_kind_word(item->kind), "content", item->body);
    if (file) {
        g_autoptr(GBytes) content = skill_read(item, file, error);
        if (!content)
            return NULL;
        json_object_set_new(result, "content",
                            json_from_bytes(g_bytes_get_data(content, NULL), g_bytes_get_size(content)));
    }
    return g_steal_pointer(&result);
}

const Tool tool_bundle_read = {
    .name = "bundle_read",
    .title = "Read a runbook",
    .summary = "Read a runbook, skill, agent or command; `file` reads one of a skill's files. No name: the index.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST,
    .params = PARAMS(
        { "name", PARAM_TEXT, OPTIONAL, "As the index gives it. `agent/NAME` or `command/NAME` picks the kind." },
        { "file", PARAM_TEXT, OPTIONAL, "One of the skill's files, relative to its folder." }),
    .run = bundle_read,
};
