/* The owner's controls over skills. */
#include "base/text.h"
#include "gateway/owner/owner.h"
#include "gateway/skills/index.h"
#include "gateway/skills/shelf.h"
#include "gateway/skills/trust.h"

#define READ_SECONDS 30

/* Reads the folders afresh, since the owner may just have edited them. */
static Catalog *fresh_catalog(Gateway *gateway)
{
    bundle_reload(gateway->bundle);
    return bundle_catalog(gateway->bundle);
}

/* "yes", "no", or "changed" for a skill that is no longer what was trusted. */
static const char *trust_word(Gateway *gateway, Catalog *catalog, const Host *host, const Item *item)
{
    bool remote = item->origin == ORIGIN_PROJECT;
    g_autofree char *pinned = trust_pinned(gateway->db, remote ? host : NULL, item->name, NULL);
    if (!pinned)
        return "no";
    Deadline deadline = deadline_in(READ_SECONDS);
    g_autoptr(Skill) skill =
        remote ? project_skill(&(Project){ host, catalog, &deadline }, item->name, SKILL_EVERY_FILE, NULL)
               : skill_local(catalog, item, SKILL_EVERY_FILE, NULL);
    if (!skill)
        return "changed";
    Digest digest = skill_files_digest(skill->files);
    return g_str_equal(digest.hex, pinned) ? "yes" : "changed";
}

static json_t *list(Gateway *gateway, json_t *args, GError **error)
{
    const Host *host = gateway_host(gateway, field_text(args, "host"), error);
    if (!host)
        return NULL;
    g_autoptr(Catalog) catalog = fresh_catalog(gateway);
    Deadline deadline = deadline_in(PROJECT_SECONDS);
    g_auto(SkillIndex) index = skill_index(&(Project){ host, catalog, &deadline });
    json_t *rows = json_array();
    FOR_ITEMS(item, index.items) {
        json_auto_t *summary = item_summary(item);
        json_t *row = json_pack("{s:s,s:s,s:s}", "name", item->name, "origin", origin_word(item->origin), "trusted",
                                trust_word(gateway, catalog, host, item));
        json_object_update(row, summary);
        json_array_append_new(rows, row);
    }
    return json_pack("{s:o,s:O,s:s*}", "skills", rows, "problems", index.problems, "note", index.note);
}

static json_t *add(Gateway *gateway, json_t *args, GError **error)
{
    const char *name = field_text(args, "name");
    g_autoptr(GPtrArray) files = skill_files_new();
    size_t bytes = 0;
    FOR_JSON(file, json_object_get(args, "files")) {
        GBytes *content = text_from_base64(field_text_or(file, "content", ""));
        if (!content)
            return fail_null(error, JISR_ERROR_INVALID, "The content of %s is not base64.", field_text(file, "path"));
        skill_files_add(files, field_text(file, "path"), content, field_flag(file, "executable"));
        bytes += g_bytes_get_size(content);
    }
    if (!skill_check_size(name, files->len, bytes, error))
        return NULL;
    g_autofree char *folder = shelf_add(gateway, name, files, field_flag(args, "replace"), error);
    if (!folder)
        return NULL;
    json_t *result = json_pack("{s:s,s:i}", "name", name, "files", (int)files->len);
    field_set_text(result, "folder", folder);
    return result;
}

static void *no_such_skill(const char *name, GError **error)
{
    return fail_null(error, JISR_ERROR_NOT_FOUND, "There is no skill %s. `jisr skills list` shows those there are.",
                     name);
}

/* A chain can write to a project, so a name that the gateway has means the gateway's skill unless a host is named.
 * Otherwise a chain could put its own skill in the way of one that the owner is about to trust. */
static const Item *local_meant(const Catalog *catalog, const json_t *args)
{
    return field_text(args, "host") ? NULL : catalog_find(catalog, ITEM_SKILL, field_text(args, "name"));
}

static Skill *read_meant(Gateway *gateway, const json_t *args, GError **error)
{
    g_autoptr(Catalog) catalog = fresh_catalog(gateway);
    const Item *item = local_meant(catalog, args);
    if (item)
        return skill_local(catalog, item, SKILL_EVERY_FILE, error);
    const Host *host = gateway_host(gateway, field_text(args, "host"), error);
    if (!host)
        return NULL;
    Deadline deadline = deadline_in(READ_SECONDS);
    GError *failure = NULL;
    Skill *skill =
        project_skill(&(Project){ host, catalog, &deadline }, field_text(args, "name"), SKILL_EVERY_FILE, &failure);
    if (failure)
        g_propagate_error(error, failure);
    return skill || failure ? skill : no_such_skill(field_text(args, "name"), error);
}

static json_t *trust(Gateway *gateway, json_t *args, GError **error)
{
    g_autoptr(Skill) skill = read_meant(gateway, args, error);
    if (!skill || !trust_grant(gateway->db, skill, error))
        return NULL;
    json_t *files = json_array();
    for (unsigned i = 0; i < skill->files->len; i++) {
        const SkillFile *file = skill->files->pdata[i];
        Digest digest = skill_file_digest(file);
        json_array_append_new(files, json_pack("{s:s,s:s}", "sha256", digest.hex, "path", file->path));
    }
    json_t *result =
        json_pack("{s:s,s:s,s:s*,s:o}", "trusted", skill->item->name, "origin", origin_word(skill->item->origin),
                  "host", skill->host ? skill->host->name : NULL, "files", files);
    field_set_text(result, "path", skill->item->path);
    return result;
}

static json_t *distrust(Gateway *gateway, json_t *args, GError **error)
{
    g_autoptr(Catalog) catalog = fresh_catalog(gateway);
    const char *name = field_text(args, "name");
    bool local = local_meant(catalog, args);
    const Host *host = local ? NULL : gateway_host(gateway, field_text(args, "host"), error);
    if (!local && !host)
        return NULL;
    g_autofree char *pinned = trust_pinned(gateway->db, host, name, NULL);
    if (!pinned)
        return fail_null(error, JISR_ERROR_NOT_FOUND,
                         "No skill %s is trusted %s%s. A project's skill takes --host NAME.", name,
                         host ? "on " : "on the gateway", host ? host->name : "");
    return trust_withdraw(gateway->db, host, name, error) ? json_pack("{s:s}", "no_longer_trusted", name) : NULL;
}

static json_t *remove_skill(Gateway *gateway, json_t *args, GError **error)
{
    g_autoptr(Catalog) catalog = fresh_catalog(gateway);
    const char *name = field_text(args, "name");
    const Item *item = catalog_find(catalog, ITEM_SKILL, name);
    if (!item)
        return fail_null(error, JISR_ERROR_NOT_FOUND,
                         "You have added no skill %s. `jisr skills list` shows where each is from.", name);
    g_autofree char *kept = shelf_remove(gateway, item, error);
    if (!kept || !trust_withdraw(gateway->db, NULL, name, error))
        return NULL;
    json_t *result = json_pack("{s:s}", "removed", name);
    field_set_text(result, "kept_in", kept);
    return result;
}

static const Param one_skill[] = {
    { "name", PARAM_TEXT, REQUIRED, "The skill's name." },
    { "host", PARAM_TEXT, OPTIONAL, "Means the skill of that host's project." },
    { 0 },
};

const OwnerAction skill_actions[] = {
    { "skill_list", "List the skills, and the problems of the bundle's files.", false,
      PARAMS({ "host", PARAM_TEXT, OPTIONAL, "The host whose project is included." }), list },
    { "skill_add", "Add a skill to the owner's bundle.", true,
      PARAMS({ "name", PARAM_TEXT, REQUIRED, "The skill's name." },
             { "files", PARAM_OBJECTS, REQUIRED, "All its files.", .secret = true,
               .fields = PARAMS({ "path", PARAM_TEXT, REQUIRED, "Relative to its folder." },
                                { "content", PARAM_TEXT, OPTIONAL, "In base64." },
                                { "executable", PARAM_FLAG, OPTIONAL, "Whether it may be executed." }) },
             { "replace", PARAM_FLAG, OPTIONAL, "Replace an added skill of that name." }),
      add },
    { "skill_trust", "Let a skill's scripts run for as long as none of its files changes.", true, one_skill, trust },
    { "skill_distrust", "Take that trust back.", true, one_skill, distrust },
    { "skill_remove", "Remove a skill that the owner added.", true,
      PARAMS({ "name", PARAM_TEXT, REQUIRED, "The skill's name." }), remove_skill },
    { 0 },
};
