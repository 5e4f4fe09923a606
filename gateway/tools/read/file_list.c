#include "gateway/tools/call.h"

static json_t *file_list(Call *call, GError **error)
{
    json_t *result = call_read(call, "file_list", call->args, NULL, NULL, error);
    if (field_flag(result, "truncated"))
        field_set_text(result, "more", "For the next page, call again with the same arguments and this `cursor`.");
    return result;
}

const Tool tool_file_list = {
    .name = "file_list",
    .title = "List a folder",
    .summary = "List a folder (default: the working folder). `glob`, such as *.{php,js}, finds files at any depth; "
               "`detail` adds size, mode, owner, time.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST,
    .params = PARAMS(
        { "path", PARAM_TEXT, OPTIONAL, "The folder (the working folder)." },
        { "depth", PARAM_INT, OPTIONAL, "How many levels to list (1, or all with `glob`).", .least = 1, .most = 200 },
        { "glob", PARAM_TEXT, OPTIONAL, "Only what matches this gitignore pattern, which may hold {a,b} choices." },
        { "detail", PARAM_FLAG, OPTIONAL, "Add size, mode, owner and time of change." },
        { "cursor", PARAM_TEXT, OPTIONAL, "From the previous page." }),
    .run = file_list,
};
