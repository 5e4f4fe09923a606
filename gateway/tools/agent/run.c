/* agent_run: OpenCode as a confined, snapshotted job. The agent is defined anew for each run, under a name of its own,
 * so that no configuration on the target can replace or disable it. assets/launch.sh starts it. */
#include "base/asset.h"
#include "base/random.h"
#include "gateway/skills/trust.h"
#include "gateway/tools/shell/change.h"
#include "gateway/tools/shell/skill.h"

#define DEFAULT_AGENT "implementer"
#define SECONDS_DEFAULT 1800

#define PREFACE                                                                                                       \
    "You work alone on a live server, and nobody can answer a question. The owner has approved the task. The kernel " \
    "lets you write only within its scope: if a write is refused, report that and do not work around it. The text "   \
    "below may name tools that you do not have, such as chain_advance or file_read. Use your own, and pass over the " \
    "steps about chains. Never print a secret. End by saying what you changed, what you checked and what is left.\n\n"

/* These outrank every file. Jisr takes the snapshots, and a session is never published. */
static const char *const environment[][2] = {
    { "OPENCODE_CONFIG_CONTENT", "{\"share\":\"disabled\",\"autoupdate\":false,\"snapshot\":false,"
                                 "\"experimental\":{\"continue_loop_on_deny\":true}}" },
    { "OPENCODE_DISABLE_AUTOUPDATE", "1" },
    { "OPENCODE_DISABLE_LSP_DOWNLOAD", "1" },
    { "NO_COLOR", "1" },
};

static const Item *find_item(const Catalog *catalog, ItemKind kind, const char *name, GError **error)
{
    const Item *item = catalog_find(catalog, kind, name) ?: catalog_lookup(catalog, name);
    if (item && item->kind == kind)
        return item;
    return fail_null(error, JISR_ERROR_NOT_FOUND, "The bundle has no %s \"%.80s\". bundle_read {} lists them.",
                     item_kind_word(kind), name);
}

/* A skill's scripts travel only if the owner has trusted them, as for skill_run. */
static json_t *files_of(Call *call, const Item *skill)
{
    g_autoptr(Skill) trusted =
        skill ? skill_trusted(call->gateway, call->host, skill->name, &call->deadline, NULL) : NULL;
    return trusted && !trusted->host ? skill_pack(trusted) : json_array();
}

static json_t *define_agent(const Item *agent, const Item *skill, bool with_files)
{
    json_t *definition = json_pack("{s:s}", "mode", "primary");
    field_copy(definition, agent->front, "model", "variant", "temperature", "top_p", "steps", "maxSteps", "permission",
               "tools", NULL);
    g_autoptr(GString) prompt = g_string_new(PREFACE);
    g_string_append(prompt, agent->body);
    if (skill)
        g_string_append_printf(prompt, "\n\nFollow the skill \"%s\". %s\n\n%s", skill->name,
                               with_files ? "Its files are in $SKILL_DIR." : "Its other files are not available.",
                               skill->body);
    field_set_text(definition, "prompt", prompt->str);
    return definition;
}

/* Before it parses its configuration, OpenCode replaces {env:NAME} and {file:PATH} wherever they stand. */
static json_t *config_file(const char *name, json_t *definition)
{
    json_auto_t *config = json_pack("{s:{s:o}}", "agent", name, definition);
    g_autofree char *encoded = json_encode(config);
    g_autoptr(GString) text = g_string_new(encoded);
    g_string_replace(text, "{env:", "\\u007benv:", 0);
    g_string_replace(text, "{file:", "\\u007bfile:", 0);
    g_autofree char *base64 = g_base64_encode((const guchar *)text->str, text->len);
    return json_pack("{s:s, s:s}", "path", "opencode.json", "base64", base64);
}

/* Once it is a job, a missing program would be only a line in its output. */
static GStrv find_command(Call *call, GError **error)
{
    const HostSettings *settings = call->host->settings;
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(settings->agent_command ?: "opencode", NULL, &words, NULL))
        return fail_null(error, JISR_ERROR_INVALID,
                         "%s_AGENT_COMMAND is not a command line. The owner must correct it.", settings->prefix);
    json_auto_t *look =
        json_pack("{s:o, s:s, s:b}", "argv", json_from_strv(WORDS("sh", "-c", "command -v \"$0\"", words[0])), "cwd",
                  "/", "unconfined", true);
    json_auto_t *found = call_read(call, "exec", look, NULL, NULL, error);
    if (found && field_int(found, "exit_code", -1) != 0)
        return fail_null(error, JISR_ERROR_UNSUPPORTED,
                         "%s is not installed on this host. The owner can install OpenCode (npm install -g "
                         "opencode-ai), or give its path in %s_AGENT_COMMAND.",
                         words[0], settings->prefix);
    return found ? g_steal_pointer(&words) : NULL;
}

static json_t *start(Call *call, const Item *agent, const Item *skill, GStrv command, GError **error)
{
    g_autofree char *name = random_id("jisr");
    json_auto_t *files = files_of(call, skill);
    json_array_append_new(files, config_file(name, define_agent(agent, skill, json_array_size(files) > 0)));
    json_auto_t *env = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(environment); i++)
        field_set_text(env, environment[i][0], environment[i][1]);

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "sh", "-c", asset_find("gateway/tools/agent/assets/launch.sh")->data, "agent_run",
                            name, arg_text(call, "model") ?: "", NULL);
    g_strv_builder_addv(builder, (const char **)command);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    const char *task = arg_text(call, "task");
    g_autoptr(GBytes) input = g_bytes_new(task, strlen(task));
    g_autofree char *title = g_strconcat("agent ", agent->name, NULL);
    ChangeCommand job = {
        .argv = (const char *const *)argv,
        .title = title,
        .cwd = arg_text(call, "cwd"),
        .input = input,
        .env = env,
        .files = files,
        .terms = { arg_int(call, "timeout_s", SECONDS_DEFAULT), .background = true },
    };
    return change_run(call, &job, error);
}

static json_t *agent_run(Call *call, GError **error)
{
    const char *task = arg_text(call, "task"), *skill_name = arg_text(call, "skill");
    if (!task[strspn(task, " \t\r\n")])
        return fail_null(error, JISR_ERROR_INVALID,
                         "`task` is empty. Say what to do, and how to tell that it is done.");
    g_autoptr(Catalog) catalog = bundle_catalog(call->gateway->bundle);
    const Item *agent = find_item(catalog, ITEM_AGENT, arg_text(call, "agent") ?: DEFAULT_AGENT, error);
    const Item *skill = agent && skill_name ? find_item(catalog, ITEM_SKILL, skill_name, error) : NULL;
    g_auto(GStrv) command = agent && (skill || !skill_name) ? find_command(call, error) : NULL;
    return command ? start(call, agent, skill, command, error) : NULL;
}

const Tool tool_agent_run = {
    .name = "agent_run",
    .title = "Hand a task to a coding agent",
    .summary = "Run OpenCode on the host as a confined, undoable job (scope agent). Check its work yourself.",
    .effect = EFFECT_WRITE,
    .flags = TOOL_HOST | TOOL_SLOW | TOOL_OPEN_WORLD,
    .params = PARAMS({ "task", PARAM_TEXT, REQUIRED, "All that it needs to know. It sees nothing of this chat." },
                     { "agent", PARAM_TEXT, OPTIONAL, "An agent of the bundle; " DEFAULT_AGENT " by default." },
                     { "skill", PARAM_TEXT, OPTIONAL, "A skill of the bundle for it to follow." },
                     { "model", PARAM_TEXT, OPTIONAL, "PROVIDER/MODEL; by default the agent's, or OpenCode's own." },
                     { "cwd", PARAM_TEXT, OPTIONAL, "Where it works; the working folder by default." },
                     { "timeout_s", PARAM_INT, OPTIONAL, "1,800 by default.", .least = 1, .most = JOB_SECONDS_LIMIT }),
    .scope = WORDS("agent"),
    .change_kind = "command",
    .run = agent_run,
};
