/* Skills as resources, skill://NAME/FILE, and the skills extension.
 *
 * The gateway's own skills are listed, and served byte for byte so that their digests hold. Listing connects to no
 * host. Any other name is looked for in the first host's project through bundle_read, which masks and audits. */
#include "chain/bundle/skill.h"
#include "gateway/mcp/app.h"
#include "gateway/mcp/method.h"
#include "gateway/tools/call.h"
#include "gateway/tools/dispatch.h"
#include "gateway/tools/listing.h"

#define SCHEME "skill://"
#define MARKDOWN "text/markdown"

typedef struct {
    char *name;
    char *file;
} Address;

static void address_clear(Address *address)
{
    g_free(address->name);
    g_free(address->file);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Address, address_clear)

/* `file` is NULL unless the URI has our form. */
static Address address_of(const char *uri)
{
    const char *slash = g_str_has_prefix(uri, SCHEME) ? strchr(uri + strlen(SCHEME), '/') : NULL;
    if (!slash)
        return (Address){ 0 };
    Address address = { g_strndup(uri + strlen(SCHEME), slash - uri - strlen(SCHEME)),
                        g_uri_unescape_string(slash + 1, NULL) };
    if (address.file && !(item_name_is_safe(address.name) && skill_path_is_inside(address.file) &&
                          g_utf8_validate(address.file, -1, NULL)))
        g_clear_pointer(&address.file, g_free);
    return address;
}

static json_t *uri_of(const Item *skill, const char *file)
{
    g_autofree char *escaped = g_uri_escape_string(file, "/", false);
    return json_sprintf(SCHEME "%s/%s", skill->name, escaped);
}

json_t *mcp_resources_list(McpRequest *request)
{
    if (!mcp_check_one_page(request))
        return NULL;
    g_autoptr(Catalog) catalog = bundle_catalog(request->peer->gateway->bundle);
    json_t *resources = json_array();
    FOR_ITEMS(skill, catalog->items[ITEM_SKILL])
        json_array_append_new(resources,
                              json_pack("{s:o,s:s,s:s,s:s}", "uri", uri_of(skill, SKILL_FILE), "name", skill->name,
                                        "description", skill->description, "mimeType", MARKDOWN));
    return json_pack("{s:o}", "resources", resources);
}

json_t *mcp_resource_templates(McpRequest *request)
{
    if (!mcp_check_one_page(request))
        return NULL;
    return json_pack("{s:[{s:s,s:s,s:s}]}", "resourceTemplates", "uriTemplate", MCP_SKILL_TEMPLATE, "name",
                     "skill-file", "description", "A file of a skill. Start with " SKILL_FILE ".");
}

static json_t *contents_of(const char *uri, const char *bytes, size_t size)
{
    bool is_text = g_utf8_validate_len(bytes, size, NULL);
    g_autofree char *blob = is_text ? NULL : g_base64_encode((const guchar *)bytes, size);
    const char *type = !is_text ? "application/octet-stream" : g_str_has_suffix(uri, ".md") ? MARKDOWN : "text/plain";
    return json_pack("{s:[{s:s,s:s,s:o}]}", "contents", "uri", uri, "mimeType", type, is_text ? "text" : "blob",
                     is_text ? json_stringn_nocheck(bytes, size) : json_string_nocheck(blob));
}

static json_t *read_local(const Item *skill, const char *uri, const char *path, GError **error)
{
    g_autoptr(GPtrArray) files = skill_files_read(skill->path, path, error);
    if (!files)
        return NULL;
    const SkillFile *file = skill_files_find(files, path);
    if (!file)
        return fail_null(error, JISR_ERROR_NOT_FOUND, "The skill %s has no such file.", skill->name);
    return contents_of(uri, g_bytes_get_data(file->content, NULL) ?: "", g_bytes_get_size(file->content));
}

static json_t *read_project(const McpPeer *peer, const char *uri, const Address *address, GError **error)
{
    Deadline deadline = deadline_in(CALL_SECONDS);
    json_auto_t *args = json_pack("{s:s+,s:s}", "name", "skill/", address->name, "file", address->file);
    json_auto_t *page = dispatch(peer->gateway, peer->who, "bundle_read", args, &deadline, error);
    if (!page)
        return NULL;
    if (field_text(page, "more"))
        return fail_null(error, JISR_ERROR_TOO_LARGE, "That file is long. Read it in pages with the tool bundle_read.");
    const char *text = field_text_or(page, "content", "");
    return contents_of(uri, text, strlen(text));
}

json_t *mcp_resources_read(McpRequest *request)
{
    const char *uri = field_text(request->params, "uri");
    if (!uri)
        return mcp_refuse(request, RPC_INVALID_PARAMS, "resources/read needs a uri.");
    if (g_str_equal(uri, CHAIN_VIEW_URI))
        return app_contents();
    g_autoptr(Catalog) catalog = bundle_catalog(request->peer->gateway->bundle);
    g_auto(Address) address = address_of(uri);
    const Item *skill = address.file ? catalog_find(catalog, ITEM_SKILL, address.name) : NULL;
    g_autoptr(GError) error = NULL;
    json_t *result = skill ? read_local(skill, uri, address.file, &error)
                     : address.file
                         ? read_project(request->peer, uri, &address, &error)
                         : fail_null(&error, JISR_ERROR_NOT_FOUND, "Resources here are " SCHEME "NAME/FILE.");
    if (result)
        return result;
    RpcCode missing = request->modern ? RPC_INVALID_PARAMS : RPC_LEGACY_NO_RESOURCE;
    mcp_refuse(request, error_is(error, JISR_ERROR_NOT_FOUND) ? missing : RPC_INTERNAL_ERROR, "%s", error->message);
    json_object_set_new(request->failure, "data", json_pack("{s:s}", "uri", uri));
    return NULL;
}

/* NULL for a skill that the extension cannot carry: it lacks a field that the format demands, or is over a limit. */
static json_t *entry_of(const Item *skill)
{
    bool complete = field_is(skill->front, "name", skill->name) && *skill->description;
    g_autoptr(GPtrArray) files = complete ? skill_files_read(skill->path, SKILL_EVERY_FILE, NULL) : NULL;
    if (!files || !skill_files_find(files, SKILL_FILE))
        return NULL;
    json_t *resources = json_array();
    for (unsigned i = 0; i < files->len; i++) {
        const SkillFile *file = files->pdata[i];
        Digest digest = skill_file_digest(file);
        json_array_append_new(resources,
                              json_pack("{s:o,s:s+,s:I}", "uri", uri_of(skill, file->path), "digest",
                                        "sha256:", digest.hex, "size", (json_int_t)g_bytes_get_size(file->content)));
    }
    return json_pack("{s:o,s:o,s:o}", "uri", uri_of(skill, SKILL_FILE), "frontmatter", json_deep_copy(skill->front),
                     "resources", resources);
}

json_t *mcp_skills_list(McpRequest *request)
{
    if (!mcp_check_one_page(request))
        return NULL;
    g_autoptr(Catalog) catalog = bundle_catalog(request->peer->gateway->bundle);
    json_t *entries = json_array();
    FOR_ITEMS(skill, catalog->items[ITEM_SKILL])
        json_array_append_new(entries, entry_of(skill));
    return json_pack("{s:o}", "skills", entries);
}

json_t *mcp_skills_get(McpRequest *request)
{
    g_autoptr(Catalog) catalog = bundle_catalog(request->peer->gateway->bundle);
    g_auto(Address) address = address_of(field_text_or(request->params, "uri", ""));
    const Item *skill =
        g_strcmp0(address.file, SKILL_FILE) == 0 ? catalog_find(catalog, ITEM_SKILL, address.name) : NULL;
    json_t *entry = skill ? entry_of(skill) : NULL;
    if (!entry)
        return mcp_refuse(request, RPC_INVALID_PARAMS, "No skill is served at that uri. skills/list names them.");
    return json_pack("{s:o}", "skill", entry);
}
