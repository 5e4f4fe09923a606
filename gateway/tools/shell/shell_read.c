#include "gateway/tools/shell/hints.h"
#include "gateway/tools/shell/job.h"

#define TIMEOUT_DEFAULT 600

static json_t *shell_read(Call *call, GError **error)
{
    json_auto_t *args = json_pack("{s:s, s:s*}", "script", arg_text(call, "command"), "cwd", arg_text(call, "cwd"));
    json_t *result =
        job_run(call, "exec", args, NULL, &(JobTerms){ arg_int(call, "timeout_s", TIMEOUT_DEFAULT) }, error);
    if (!result)
        return NULL;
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
    .params = PARAMS({ "command", PARAM_TEXT, REQUIRED, "Run byte for byte by bash, or by sh where there is no bash." },
                     { "cwd", PARAM_TEXT, OPTIONAL, "The folder to run in (the working folder)." },
                     { "timeout_s", PARAM_INT, OPTIONAL, "End it after this many seconds (600).", .least = 1,
                       .most = JOB_SECONDS_LIMIT }),
    .run = shell_read,
};
