/* skill_run: a script of a trusted skill. The trusted bytes travel with the call, so what runs is what the owner saw.
 */
#include "gateway/tools/shell/skill.h"

#include "gateway/skills/trust.h"
#include "gateway/tools/shell/change.h"

#define COPY_FOLDER "skill"
/* The scratch folder has no name until the command starts. $0 is the script, and $1 and $2 what interprets it. */
#define LAUNCHER                                                                                         \
    "export SKILL_DIR=\"$TMPDIR/" COPY_FOLDER "\"; with=$1 option=$2; shift 2; exec ${with:+\"$with\"} " \
    "${option:+\"$option\"} \"$SKILL_DIR/$0\" \"$@\""
#define FIRST_LINE_MAX 256

static const struct {
    const char *ending, *program;
} interpreters[] = {
    { ".sh", "bash" },  { ".py", "python3" }, { ".js", "node" }, { ".mjs", "node" },
    { ".cjs", "node" }, { ".php", "php" },    { ".rb", "ruby" }, { ".pl", "perl" },
};

/* The program and its one option, as the kernel would read them; naming them also works where /tmp is noexec. */
static GStrv interpreter_of(const SkillFile *script)
{
    size_t size = 0;
    const char *bytes = g_bytes_get_data(script->content, &size);
    g_autofree char *line = g_strndup(bytes ?: "", MIN(size, FIRST_LINE_MAX));
    line[strcspn(line, "\r\n")] = '\0';
    if (g_str_has_prefix(line, "#!") && *g_strstrip(line + 2))
        return g_strsplit_set(line + 2, " \t", 2);
    for (size_t i = 0; i < G_N_ELEMENTS(interpreters); i++)
        if (g_str_has_suffix(script->path, interpreters[i].ending))
            return g_strsplit(interpreters[i].program, " ", 1);
    return g_new0(char *, 2);
}

json_t *skill_pack(const Skill *skill)
{
    const GPtrArray *files = skill->files;
    json_t *packed = json_array();
    for (guint i = 0; i < files->len; i++) {
        const SkillFile *file = files->pdata[i];
        g_autofree char *base64 =
            g_base64_encode(g_bytes_get_data(file->content, NULL), g_bytes_get_size(file->content));
        json_t *item = json_pack("{s:s, s:b}", "base64", base64, "executable", file->executable);
        field_set_format(item, "path", COPY_FOLDER "/%s", file->path);
        json_array_append_new(packed, item);
    }
    return packed;
}

static const SkillFile *find_script(const Call *call, const Skill *skill, GError **error)
{
    const char *name = arg_text(call, "script");
    name += g_str_has_prefix(name, "./") ? 2 : 0;
    g_autofree char *in_scripts = g_strconcat("scripts/", name, NULL);
    const SkillFile *script = skill_files_find(skill->files, name) ?: skill_files_find(skill->files, in_scripts);
    if (script)
        return script;
    json_auto_t *paths = skill_files_paths(skill->files);
    g_autofree char *list = json_encode(paths);
    return fail_null(error, JISR_ERROR_NOT_FOUND, "The skill %s has no file %s. Its files are %.2000s.",
                     arg_text(call, "skill"), name, list);
}

static json_t *skill_run(Call *call, GError **error)
{
    g_autoptr(Skill) skill = skill_trusted(call->gateway, call->host, arg_text(call, "skill"), &call->deadline, error);
    const SkillFile *script = skill ? find_script(call, skill, error) : NULL;
    if (!script)
        return NULL;
    g_auto(GStrv) interpreter = interpreter_of(script);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "sh", "-c", LAUNCHER, script->path, interpreter[0] ?: "",
                            interpreter[1] ? g_strstrip(interpreter[1]) : "", NULL);
    FOR_TEXT(argument, arg_list(call, "args"))
        g_strv_builder_add(builder, argument);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autofree char *title = g_strdup_printf("%s: %s", arg_text(call, "skill"), script->path);
    json_auto_t *files = skill_pack(skill);
    return change_run(call, &(ChangeCommand){ .argv = (const char *const *)argv, .title = title, .files = files },
                      error);
}

const Tool tool_skill_run = {
    .name = "skill_run",
    .title = "Run a skill's script",
    .summary = "Run a script of a skill that the owner has trusted, as shell_run would. Needs scope shell.",
    .effect = EFFECT_WRITE,
    .flags = TOOL_HOST | TOOL_SLOW | TOOL_OPEN_WORLD,
    .params = PARAMS({ "skill", PARAM_TEXT, REQUIRED, "The skill's name." },
                     { "script", PARAM_TEXT, REQUIRED, "A file of the skill, such as scripts/check.sh." },
                     { "args", PARAM_TEXTS, OPTIONAL, "Its arguments, each passed as it is." }),
    .scope = WORDS("shell"),
    .change_kind = "command",
    .run = skill_run,
};
