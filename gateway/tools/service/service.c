/* service_read and service_write. The runner does the work, in one round trip. */
#include "gateway/tools/read/log_read.h"

static json_t *service_read(Call *call, GError **error)
{
    if (field_is(call->args, "action", "journal"))
        return log_read_named(call, "unit", error);
    return call_read(call, "service_read", call->args, NULL, NULL, error);
}

const Tool tool_service_read = {
    .name = "service_read",
    .title = "Look at services",
    .summary =
        "systemd units: list, or one's status or journal. nginx_sites: files, roots, upstreams. php: modules, FPM.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST,
    .params = PARAMS({ "action", PARAM_TEXT, REQUIRED, "What to show. log_read can filter a journal.",
                       CHOICES("list", "status", "journal", "nginx_sites", "php") },
                     { "unit", PARAM_TEXT, OPTIONAL, "Such as nginx or certbot.timer. For list, any part of a name." },
                     LOG_LINES_PARAM),
    .run = service_read,
};

static bool needs(Call *call, GError **error)
{
    return call_needs(call, error, "service:%s", arg_text(call, "unit"));
}

static json_t *service_write(Call *call, GError **error)
{
    return call_write(call, "service_write", call->args, NULL, NULL, error);
}

const Tool tool_service_write = {
    .name = "service_write",
    .title = "Start, stop or reload a service",
    .summary = "Control a systemd unit (scope service:UNIT). Validates first; `ok` says whether it stayed up.",
    .effect = EFFECT_WRITE,
    .flags = TOOL_HOST | TOOL_SLOW,
    .params = PARAMS({ "action", PARAM_TEXT, REQUIRED, "What to do. It cannot be undone.",
                       CHOICES("start", "stop", "restart", "reload") },
                     { "unit", PARAM_TEXT, REQUIRED, "One unit's whole name. \".service\" may be left out." }),
    .needs = needs,
    .change_kind = "irreversible",
    .run = service_write,
};
