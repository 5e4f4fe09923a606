#include "gateway/skills/skills.h"

#include "gateway/tools/secrets.h"

void skill_free(Skill *skill)
{
    if (!skill)
        return;
    if (skill->catalog)
        catalog_unref(skill->catalog);
    else
        item_free((Item *)skill->item);
    g_ptr_array_unref(skill->files);
    g_free(skill);
}

Skill *skill_local(Catalog *catalog, const Item *item, const char *wanted, GError **error)
{
    GPtrArray *files = skill_files_read(item->path, wanted, error);
    if (!files)
        return NULL;
    Skill *skill = g_new(Skill, 1);
    *skill = (Skill){ .item = item, .files = files, .catalog = catalog_ref(catalog) };
    return skill;
}

/* The runner's reply is untrusted, so each size and path is checked again. */
static GPtrArray *take_files(const json_t *row, GBytes *body, size_t *offset, const char *wanted, GError **error)
{
    g_autoptr(GPtrArray) files = skill_files_new();
    FOR_JSON(file, json_object_get(row, "files")) {
        const char *path = field_text_or(file, "path", "");
        gint64 size = field_int(file, "size", -1);
        bool due = g_str_equal(path, SKILL_FILE) || skill_file_is_wanted(path, wanted);
        if (!skill_path_is_inside(path) || due != (size >= 0) || size > (gint64)(g_bytes_get_size(body) - *offset))
            return fail_null(error, JISR_ERROR_FAILED, "The runner's list of skills is malformed. Call again.");
        skill_files_add(files, path, due ? g_bytes_new_from_bytes(body, *offset, size) : NULL,
                        field_flag(file, "executable"));
        *offset += due ? size : 0;
    }
    return g_steal_pointer(&files);
}

static Item *parse_skill(const Project *project, const json_t *row, const GPtrArray *files, json_t *list)
{
    const char *name = field_text_or(row, "name", "");
    const Problems problems = { list, field_text_or(row, "path", "") };
    const SkillFile *main = skill_files_find(files, SKILL_FILE);
    if (main && !catalog_reserves(project->catalog, name))
        return item_parse(ITEM_SKILL, ORIGIN_PROJECT, name, main->content, &problems);
    problem_add(&problems, 1, "Not loaded: %s",
                main ? "a project cannot replace a stage's agent or skill. Rename it." : "it is not a regular file.");
    return NULL;
}

static GPtrArray *fetch(const Project *project, const char *name, const char *wanted, json_t *problems, GError **error)
{
    g_auto(Message) request = { json_pack("{s:s*,s:s*}", "name", name, "wanted", wanted) };
    g_auto(Message) reply = { 0 };
    if (!host_call(project->host, "skills", REMOTE_READ, &request, project->deadline, &reply, error))
        return NULL;
    reply.body = reply.body ?: g_bytes_new(NULL, 0);
    FOR_JSON(problem, json_object_get(reply.head, "problems"))
        problem_add(&(Problems){ problems, field_text_or(problem, "file", "") }, 1, "Not loaded: %s",
                    field_text_or(problem, "problem", ""));

    g_autoptr(GPtrArray) skills = g_ptr_array_new_with_free_func((GDestroyNotify)skill_free);
    size_t offset = 0;
    FOR_JSON(row, json_object_get(reply.head, "skills")) {
        g_autoptr(GPtrArray) files = take_files(row, reply.body, &offset, wanted, error);
        if (!files)
            return NULL;
        Item *item = parse_skill(project, row, files, problems);
        if (!item)
            continue;
        Skill *skill = g_new(Skill, 1);
        *skill = (Skill){ .item = item, .files = g_steal_pointer(&files), .host = project->host };
        g_ptr_array_add(skills, skill);
    }
    return g_steal_pointer(&skills);
}

GPtrArray *project_skills(const Project *project, json_t *problems, GError **error)
{
    return fetch(project, NULL, NULL, problems, error);
}

Skill *project_skill(const Project *project, const char *name, const char *wanted, GError **error)
{
    if (!item_name_is_safe(name) || catalog_reserves(project->catalog, name))
        return NULL;
    json_auto_t *problems = json_array();
    g_autoptr(GPtrArray) skills = fetch(project, name, wanted, problems, error);
    if (skills && skills->len > 0)
        return g_ptr_array_steal_index(skills, 0);
    const json_t *last = json_array_get(problems, json_array_size(problems) - 1);
    if (skills && last)
        error_set(error, JISR_ERROR_INVALID, "%s:%" G_GINT64_FORMAT ": %s", field_text(last, "file"),
                  field_int(last, "line", 1), field_text(last, "problem"));
    return NULL;
}
