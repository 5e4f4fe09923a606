/* docker_read and docker_write. */
#include "gateway/tools/read/log_read.h"
#include "gateway/tools/shell/job.h"

#define RUN_SECONDS 1800

static json_t *docker_read(Call *call, GError **error)
{
    if (field_is(call->args, "action", "logs"))
        return log_read_named(call, "container", error);
    return call_read(call, "docker_read", call->args, NULL, NULL, error);
}

const Tool tool_docker_read = {
    .name = "docker_read",
    .title = "Look at containers",
    .summary = "logs and inspect need `container`; inspect masks the environment.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST,
    .params =
        PARAMS({ "action", PARAM_TEXT, REQUIRED, "What to show. log_read can filter a log.",
                 CHOICES("ps", "logs", "inspect", "stats", "compose_ps") },
               { "container", PARAM_TEXT, OPTIONAL, "Its name. For the lists, any part of a name." }, LOG_LINES_PARAM),
    .run = docker_read,
};

/* Either can run anything at all. */
static bool runs_code(const Call *call)
{
    return field_is(call->args, "action", "exec") || field_is(call->args, "action", "compose_up");
}

static bool needs(Call *call, GError **error)
{
    return call_needs(call, error, "%s:%s", runs_code(call) ? "exec" : "container", arg_text(call, "container"));
}

static void add_state(Call *call, json_t *result)
{
    json_auto_t *args = json_pack("{s:s, s:s}", "action", "watch", "container", arg_text(call, "container"));
    json_auto_t *state = call_read(call, "docker_read", args, NULL, NULL, NULL);
    field_copy(result, state, "ok", "problem", "state", "health", "restarts", "log", NULL);
    if (!state)
        field_set_text(result, "more", "To see that it stays up, call docker_read {\"action\":\"compose_ps\"}.");
}

static json_t *docker_write(Call *call, GError **error)
{
    if (!runs_code(call))
        return call_write(call, "docker_write", call->args, NULL, NULL, error);
    json_t *result = job_run(call, "docker_run", call->args, NULL, &(JobTerms){ RUN_SECONDS }, error);
    if (!result || field_text(result, "job_id") || !field_is(call->args, "action", "compose_up"))
        return result;
    if (field_int(result, "exit_code", -1) == 0)
        add_state(call, result);
    else
        field_set_flag(result, "ok", false);
    return result;
}

const Tool tool_docker_write = {
    .name = "docker_write",
    .title = "Control a container",
    .summary =
        "start, stop, restart (scope container:NAME); exec `command`, or compose_up to recreate it (scope exec:NAME).",
    .effect = EFFECT_WRITE,
    .flags = TOOL_HOST | TOOL_SLOW,
    .params = PARAMS({ "action", PARAM_TEXT, REQUIRED, "What to do. It cannot be undone.",
                       CHOICES("start", "stop", "restart", "exec", "compose_up") },
                     { "container", PARAM_TEXT, REQUIRED,
                       "Its whole name. compose_up also takes a service of the working folder's compose file." },
                     { "command", PARAM_TEXT, OPTIONAL, "For exec. The container's sh runs it." }),
    .needs = needs,
    .change_kind = "irreversible",
    .run = docker_write,
};
