#include "gateway/tools/shell/change.h"

static bool needs(Call *call, GError **error)
{
    return call_needs(call, error, "%s", arg_flag(call, "unconfined") ? "shell:unconfined" : "shell");
}

static json_t *shell_run(Call *call, GError **error)
{
    const char *text = arg_text(call, "stdin");
    g_autoptr(GBytes) input = text ? g_bytes_new(text, strlen(text)) : NULL;
    ChangeCommand command = {
        .script = arg_text(call, "command"),
        .cwd = arg_text(call, "cwd"),
        .input = input,
        .user = arg_text(call, "user"),
        .paths = arg_list(call, "paths"),
        .unconfined = arg_flag(call, "unconfined"),
        .terms = { arg_int(call, "timeout_s", 0), arg_flag(call, "background") },
    };
    return change_run(call, &command, error);
}

const Tool tool_shell_run = {
    .name = "shell_run",
    .title = "Run a command that changes files",
    .summary = "Run a shell command with network access. Needs scope shell. It can write only in the scope's paths, "
               "which are saved first for change_undo. After 45 s it becomes a job.",
    .effect = EFFECT_WRITE,
    .flags = TOOL_HOST | TOOL_SLOW | TOOL_OPEN_WORLD,
    .params = PARAMS(
        { "command", PARAM_TEXT, REQUIRED, "Run byte for byte by bash, or by sh where there is no bash." },
        { "cwd", PARAM_TEXT, OPTIONAL, "The folder to run in (the working folder)." },
        { "stdin", PARAM_TEXT, OPTIONAL, "The command's input (none)." },
        { "timeout_s", PARAM_INT, OPTIONAL, "End it after this many seconds (3600, or a day in the background).",
          .least = 1, .most = JOB_SECONDS_LIMIT },
        { "background", PARAM_FLAG, OPTIONAL, "Return a job_id at once." },
        { "paths", PARAM_TEXTS, OPTIONAL, "Save, and let it write, only these parts of the scope." },
        { "user", PARAM_TEXT, OPTIONAL, "If Jisr is root: the account to run as (the owner of the folder)." },
        { "unconfined", PARAM_FLAG, OPTIONAL,
          "No sandbox, and Jisr's own account. Needs scope shell:unconfined; only the scope's paths are saved." }),
    .needs = needs,
    .change_kind = "command",
    .run = shell_run,
};
