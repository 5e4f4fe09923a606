#include "gateway/tools/call.h"

static json_t *config_check(Call *call, GError **error)
{
    return call_read(call, "config_check", call->args, NULL, NULL, error);
}

const Tool tool_config_check = {
    .name = "config_check",
    .title = "Check a configuration",
    .summary = "Validate a file, or without `path` the host's own config. Writes are checked anyway.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST,
    .params = PARAMS({ "kind", PARAM_TEXT, REQUIRED, "The validator. php takes source, php.ini and FPM's files.",
                       CHOICES("nginx", "php", "composer", "sshd", "sudoers", "systemd", "compose", "json", "yaml") },
                     { "path", PARAM_TEXT, OPTIONAL, "The file. systemd, json and yaml have no default." }),
    .run = config_check,
};
