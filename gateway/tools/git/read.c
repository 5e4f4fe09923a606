/* git_read. The work is in remote/runner/git/, where the rules that hide files can be asked. */
#include "gateway/tools/call.h"

static json_t *git_read(Call *call, GError **error)
{
    json_t *result = call_read(call, "git", call->args, NULL, NULL, error);
    if (field_flag(result, "next_offset"))
        field_set_format(result, "more", "Call again with offset %" G_GINT64_FORMAT ".",
                         field_int(result, "next_offset", 0));
    else if (field_flag(result, "files_omitted"))
        field_set_text(result, "more", "Name the files that were left out in `paths`.");
    return result;
}

const Tool tool_git_read = {
    .name = "git_read",
    .title = "Read a git repository",
    .summary = "ref: a commit, A..B, or for show REV:path. Hidden files are left out.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST,
    .params = PARAMS(
        { "action", PARAM_TEXT, REQUIRED, "What to show.",
          CHOICES("status", "diff", "log", "show", "branch", "blame") },
        { "repo", PARAM_TEXT, OPTIONAL, "A folder in the repository; the working folder by default." },
        { "ref", PARAM_TEXT, OPTIONAL, "A branch, tag or commit; A..B for diff and log; REV:path for show." },
        { "paths", PARAM_TEXTS, OPTIONAL, "Only these files or folders, from the repository's top. No patterns." },
        { "offset", PARAM_INT, OPTIONAL, "Rows or lines to pass over.", .most = 100000000 },
        { "limit", PARAM_INT, OPTIONAL, "Rows or lines to show.", .least = 1, .most = 1000 }),
    .run = git_read,
};
