#include "gateway/tools/shell/exec.h"
#include "gateway/tools/shell/hints.h"

static json_t *shell_read(Call *call, GError **error)
{
    json_auto_t *args = json_pack("{s:s, s:s*, s:I}", "script", arg_text(call, "command"), "cwd", arg_text(call, "cwd"),
                                  "timeout_ms", (json_int_t)arg_int(call, "timeout_s", 600) * 1000);
    g_autoptr(GBytes) body = NULL;
    json_auto_t *reply = call_read(call, "exec", args, NULL, &body, error);
    if (!reply)
        return NULL;
    json_t *result = exec_result(reply, body);
    g_autofree char *hint = hints_for(arg_text(call, "command"), result);
    field_set_text(result, "sandbox", hint);
    return result;
}

const Tool tool_shell_read = {
    .name = "shell_read",
    .title = "Run a read-only command",
    .summary = "Run any shell command or script, read-only: the kernel refuses writes (except in $TMPDIR), sockets and "
               "hidden files. Needs no chain.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST | TOOL_SLOW,
    .params = PARAMS(
        { "command", PARAM_TEXT, REQUIRED, "Run byte for byte by bash, or by sh where there is no bash." },
        { "cwd", PARAM_TEXT, OPTIONAL, "The folder to run in (the working folder)." },
        { "timeout_s", PARAM_INT, OPTIONAL, "End it after this many seconds (600).", .least = 1, .most = 86400 }),
    .run = shell_read,
};
