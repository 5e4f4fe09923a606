/* bundle_read: the index of the bundle, one of its items, or one file of a skill. */
#include "gateway/skills/index.h"
#include "gateway/tools/call.h"

#define PROBLEMS_SHOWN 20
/* Leaves room in the budget for escapes and for the list of files. */
#define PAGE_BYTES (CALL_BUDGET * 3 / 5)

static json_t *summaries(const GPtrArray *items)
{
    json_t *rows = json_array();
    FOR_ITEMS(item, items) {
        json_t *row = item_summary(item);
        if (item->origin != ORIGIN_JISR)
            field_set_text(row, "origin", origin_word(item->origin));
        json_array_append_new(rows, row);
    }
    return rows;
}

static json_t *read_index(const Project *project)
{
    g_auto(SkillIndex) index = skill_index(project);
    json_t *result = json_pack("{s:s,s:o,s:o,s:o}", "rules", RULES_FILE, "skills", summaries(index.items), "agents",
                               summaries(project->catalog->items[ITEM_AGENT]), "commands",
                               summaries(project->catalog->items[ITEM_COMMAND]));
    field_set_text(result, "note", index.note);
    if (json_array_size(index.problems) > PROBLEMS_SHOWN)
        field_set_text(result, "more", "The owner sees every problem with `jisr skills list`.");
    while (json_array_size(index.problems) > PROBLEMS_SHOWN)
        json_array_remove(index.problems, json_array_size(index.problems) - 1);
    if (json_array_size(index.problems) > 0)
        json_object_set(result, "problems", index.problems);
    return result;
}

static const char *after_line(const char *line, const char *end)
{
    const char *newline = memchr(line, '\n', end - line);
    return newline ? newline + 1 : end;
}

/* Sets whole lines from `start_line` on, so that no page begins in the middle of a secret. */
static void set_page(const Call *call, json_t *result, const char *text, size_t size)
{
    const char *start = text, *end = text + size;
    gint64 line = 1;
    for (; line < arg_int(call, "start_line", 1) && start < end; line++)
        start = after_line(start, end);
    const char *stop = after_line(start, end);
    for (line++; stop < end && after_line(stop, end) - start <= PAGE_BYTES; line++)
        stop = after_line(stop, end);
    json_object_set_new(result, "content", json_from_bytes(start, stop - start));
    if (stop < end)
        field_set_format(result, "more", "Call again with start_line %" G_GINT64_FORMAT ".", line);
}

static json_t *describe(const Item *item)
{
    return json_pack("{s:s,s:s,s:s}", "name", item->name, "kind", item_kind_word(item->kind), "origin",
                     origin_word(item->origin));
}

static json_t *show_item(const Call *call, const Item *item, const GPtrArray *files)
{
    json_t *result = describe(item);
    field_set_text(result, "description", *item->description ? item->description : NULL);
    set_page(call, result, item->body, strlen(item->body));
    if (files && files->len > 1 && arg_int(call, "start_line", 1) <= 1)
        json_object_set_new(result, "files", skill_files_paths(files));
    return result;
}

static json_t *show_file(const Call *call, const Skill *skill, const char *path, GError **error)
{
    const char *name = skill->item->name;
    const SkillFile *file = skill_files_find(skill->files, path);
    if (!file)
        return fail_null(error, JISR_ERROR_NOT_FOUND,
                         "The skill %s has no file %s. bundle_read {\"name\":\"%s\"} lists those it has.", name, path,
                         name);
    size_t size = 0;
    const char *text = g_bytes_get_data(file->content, &size) ?: "";
    if (memchr(text, '\0', size))
        return fail_null(error, JISR_ERROR_UNSUPPORTED,
                         "%s is not text (%zu bytes). It is there for the skill's scripts.", path, size);
    json_t *result = describe(skill->item);
    field_set_text(result, "file", path);
    set_page(call, result, text, size);
    return result;
}

static json_t *show_skill(const Call *call, const Skill *skill, const char *file, GError **error)
{
    return file ? show_file(call, skill, file, error) : show_item(call, skill->item, skill->files);
}

static json_t *read_local(const Call *call, Catalog *catalog, const Item *item, const char *file, GError **error)
{
    if (item->kind != ITEM_SKILL)
        return file ? fail_null(error, JISR_ERROR_INVALID, "%s is not a skill, so it has no files. Leave `file` out.",
                                item->name)
                    : show_item(call, item, NULL);
    /* A skill's own text is of use even if it has too many files to list. */
    g_autoptr(Skill) skill = skill_local(catalog, item, file, file ? error : NULL);
    if (skill)
        return show_skill(call, skill, file, error);
    return file ? NULL : show_item(call, item, NULL);
}

static json_t *read_named(const Call *call, Catalog *catalog, const Project *project, const char *name, GError **error)
{
    const char *file = arg_text(call, "file");
    file = file && g_str_has_prefix(file, "./") ? file + strlen("./") : file;

    g_autoptr(GError) failure = NULL;
    const char *skill_name = g_str_has_prefix(name, "skill/") ? name + strlen("skill/") : name;
    g_autoptr(Skill) skill = project_skill(project, skill_name, file, &failure);
    if (skill)
        return show_skill(call, skill, file, error);

    const Item *item = catalog_lookup(catalog, name);
    if (!item && failure)
        return fail_null(error, error_code(failure), "%s can only be a skill of the project. %s", name,
                         failure->message);
    if (!item)
        return fail_null(error, JISR_ERROR_NOT_FOUND, "Nothing is named %s. bundle_read {} lists the names.", name);
    json_t *result = read_local(call, catalog, item, file, error);
    if (result && failure)
        field_set_format(result, "note", "The project's own version, if it has one, was not read. %s",
                         failure->message);
    return result;
}

static json_t *bundle_read(Call *call, GError **error)
{
    g_autoptr(Catalog) catalog = bundle_catalog(call->gateway->bundle);
    const char *name = arg_text(call, "name");
    bool has_own = !name || catalog_lookup(catalog, name);
    Deadline deadline = has_own ? deadline_within(&call->deadline, PROJECT_SECONDS) : call->deadline;
    /* Whatever is read from the project comes with the secrets, and all else is the gateway's own text. */
    call->last_secrets_do = true;
    const Project project = { call->host, catalog, &deadline };
    if (name)
        return read_named(call, catalog, &project, name, error);
    if (arg_text(call, "file"))
        return fail_null(error, JISR_ERROR_INVALID, "`file` needs the `name` of its skill. bundle_read {} lists them.");
    return read_index(&project);
}

const Tool tool_bundle_read = {
    .name = "bundle_read",
    .title = "Read a runbook",
    .summary = "Read a runbook, skill, agent or command; `file` reads one of a skill's files. No name: the index.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST,
    .params = PARAMS(
        { "name", PARAM_TEXT, OPTIONAL, "As the index gives it. `agent/NAME` or `command/NAME` picks the kind." },
        { "file", PARAM_TEXT, OPTIONAL, "One of the skill's files, relative to its folder." },
        { "start_line", PARAM_INT, OPTIONAL, "Where to go on in a long text." }),
    .run = bundle_read,
};
