/* The verbs for skills. `add` reads its source here, with the rights and git credentials of whoever runs it, and sends
 * the files to the gateway, which may be able to reach neither. */
#include "chain/bundle/catalog.h"
#include "chain/bundle/folder.h"
#include "chain/bundle/skill.h"
#include "gateway/cli/verb.h"

static bool is_git_url(const char *source)
{
    return g_regex_match_simple("^((https?|ssh|git|file)://|\\w[\\w.-]*@[\\w.-]+:)", source, 0, 0);
}

/* No hook runs, no submodule is fetched, and links arrive as plain files. */
static char *clone_into(const char *scratch, const char *url, GError **error)
{
    g_autofree char *name = g_path_get_basename(url);
    if (g_str_has_suffix(name, ".git"))
        *strrchr(name, '.') = '\0';
    g_autofree char *folder = g_build_filename(scratch, item_name_is_safe(name) ? name : "skill", NULL);
    const char *argv[] = { "git",
                           "clone",
                           "--quiet",
                           "--depth=1",
                           "--template=",
                           "--no-recurse-submodules",
                           "--config=core.hooksPath=/dev/null",
                           "--config=core.fsmonitor=false",
                           "--config=core.symlinks=false",
                           "--config=core.autocrlf=false",
                           "--",
                           url,
                           folder,
                           NULL };
    int status = 0;
    if (!g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status, NULL))
        return fail_null(error, JISR_ERROR_UNSUPPORTED, "Adding from a URL needs git. Install it, or give a folder.");
    if (status != 0)
        return fail_null(
            error, JISR_ERROR_FAILED,
            "git could not clone that URL. Give that of a whole repository, and pick one skill with --skill NAME.");
    return g_steal_pointer(&folder);
}

/* What a source holds. All of it is read before any is sent, since sending may give up root's rights. */
typedef struct {
    json_t *skills; /* the arguments of a skill_add for each */
    unsigned refused;
} Haul;

static json_t *read_skill(const Item *skill, GError **error)
{
    g_autoptr(GPtrArray) files = skill_files_read(skill->path, SKILL_EVERY_FILE, error);
    if (!files)
        return NULL;
    json_t *rows = json_array();
    for (unsigned i = 0; i < files->len; i++) {
        const SkillFile *file = files->pdata[i];
        g_autofree char *content =
            g_base64_encode(g_bytes_get_data(file->content, NULL), g_bytes_get_size(file->content));
        json_array_append_new(
            rows, json_pack("{s:s,s:s,s:b}", "path", file->path, "content", content, "executable", file->executable));
    }
    return json_pack("{s:s,s:o}", "name", skill->name, "files", rows);
}

static void refuse_one(Haul *haul, const GError *why)
{
    g_message("%s", why->message);
    haul->refused++;
}

static void read_folder(const char *folder, const char *only, Haul *haul)
{
    g_autoptr(Catalog) source = catalog_scan(folder);
    FOR_JSON(problem, source->problems) {
        g_message("%s:%" G_GINT64_FORMAT ": %s", field_text(problem, "file"), field_int(problem, "line", 1),
                  field_text(problem, "problem"));
        haul->refused += !only && problem_is_fatal(problem);
    }
    FOR_ITEMS(skill, source->items[ITEM_SKILL]) {
        if (only && !g_str_equal(only, skill->name))
            continue;
        g_autoptr(GError) why = NULL;
        if (json_array_append_new(haul->skills, read_skill(skill, &why)) != 0)
            refuse_one(haul, why);
    }
}

static bool read_source(const char *source, const char *only, Haul *haul, GError **error)
{
    if (g_file_test(source, G_FILE_TEST_IS_DIR)) {
        g_autofree char *folder = g_canonicalize_filename(source, NULL);
        read_folder(folder, only, haul);
        return true;
    }
    if (!is_git_url(source))
        return fail(error, JISR_ERROR_NOT_FOUND, "%s is neither a folder nor a git URL.", source);

    g_autofree char *scratch = g_dir_make_tmp("jisr-skills-XXXXXX", error);
    if (!scratch)
        return false;
    g_autofree char *clone = clone_into(scratch, source, error);
    if (clone)
        read_folder(clone, only, haul);
    folder_remove(scratch);
    return clone != NULL;
}

/* Adds each skill that can be added, and fails if any could not. */
static bool run_add(const Command *command, GError **error)
{
    const char *only = field_text(command->options, "skill");
    json_auto_t *skills = json_array();
    Haul haul = { skills };
    if (!read_source(command->words[0], only, &haul, error))
        return false;

    json_auto_t *result = json_pack("{s:[]}", "added");
    json_t *added = json_object_get(result, "added");
    FOR_JSON(skill, skills) {
        field_copy(skill, command->options, "replace", NULL);
        g_autoptr(GError) why = NULL;
        if (json_array_append_new(added, command_owner(command, "skill_add", json_incref(skill), &why)) != 0)
            refuse_one(&haul, why);
    }
    if (json_array_size(added) > 0)
        command_print(command, result, print_rendered);
    if (haul.refused)
        return fail(error, JISR_ERROR_FAILED, "%u of the skills could not be added.", haul.refused);
    return json_array_size(added) > 0 ||
           fail(error, JISR_ERROR_NOT_FOUND, "The source has no %s%s. A skill is a folder with a " SKILL_FILE ".",
                only ? "skill " : "skills", only ?: "");
}

static bool run_action(const Command *command, const char *action, GError **error)
{
    return command_show(command, action, command_action_args(command, "name"), error);
}

static bool run_list(const Command *command, GError **error)
{
    return run_action(command, "skill_list", error);
}

static bool run_trust(const Command *command, GError **error)
{
    return run_action(command, field_flag(command->options, "revoke") ? "skill_distrust" : "skill_trust", error);
}

static bool run_remove(const Command *command, GError **error)
{
    return run_action(command, "skill_remove", error);
}

const Verb skill_verbs[] = {
    { "skills list", "", 0, 0, "List the skills, and any problem with the bundle's files.",
      OPTIONS({ "host", "NAME", "Include this host's project instead of the first's." }, OPTION_JSON),
      .run = run_list },
    { "skills add", "FOLDER|GIT-URL", 1, 1, "Copy the skills found there into your bundle.",
      OPTIONS({ "skill", "NAME", "Add only this one." }, { "replace", NULL, "Replace those that you added before." },
              OPTION_JSON),
      .run = run_add },
    { "skills trust", "NAME", 1, 1, "Let a skill's scripts run, until any of its files changes.",
      OPTIONS({ "host", "NAME", "Mean the skill of this host's project." }, { "revoke", NULL, "Take the trust back." },
              OPTION_JSON),
      .run = run_trust },
    { "skills remove", "NAME", 1, 1, "Remove a skill that you added.", OPTIONS(OPTION_JSON), .run = run_remove },
    { 0 },
};
