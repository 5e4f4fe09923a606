/* file_write and file_edit. The runner does the work, in one round trip. */
#include "base/text.h"
#include "gateway/tools/change/files.h"

#define EDITS_MAX 500

static json_t *file_write(Call *call, GError **error)
{
    const char *text = arg_text(call, "content");
    bool encoded = field_is(call->args, "encoding", "base64");
    g_autoptr(GBytes) content = encoded ? text_from_base64(text) : g_bytes_new(text, strlen(text));
    if (!content)
        return fail_null(error, JISR_ERROR_INVALID,
                         "`content` is not base64. Leave `encoding` out to write it as text.");
    json_auto_t *args = json_pack("{s:b}", "text", !encoded);
    field_copy(args, call->args, "path", "expected_sha256", "mode", NULL);
    return files_write(call, "file_write", args, content, error);
}

const Tool tool_file_write = {
    .name = "file_write",
    .title = "Write a file",
    .summary =
        "Create or replace a whole file, with a backup; makes missing folders. For part of a file use file_edit.",
    .effect = EFFECT_WRITE,
    .flags = TOOL_HOST | TOOL_PREVIEWS,
    .params = PARAMS({ "path", PARAM_TEXT, REQUIRED, "The file. A link is followed, and stays a link." },
                     { "content", PARAM_TEXT, REQUIRED, "The whole new content, exactly." },
                     { "expected_sha256", PARAM_TEXT, OPTIONAL, "Refuse unless the file still has this hash." },
                     { "mode", PARAM_TEXT, OPTIONAL, "Octal, such as \"640\". By default the file keeps its mode." },
                     { "encoding", PARAM_TEXT, OPTIONAL, "How `content` is given.", CHOICES("utf8", "base64") }),
    .change_kind = "files",
    .run = file_write,
};

static json_t *file_edit(Call *call, GError **error)
{
    json_t *edits = arg_list(call, "edits");
    if (json_array_size(edits) == 0 || json_array_size(edits) > EDITS_MAX)
        return fail_null(error, JISR_ERROR_INVALID, "`edits` must have 1 to %d items, each {path, old, new}.",
                         EDITS_MAX);
    json_auto_t *args = json_pack("{s:O}", "edits", edits);
    return files_write(call, "file_edit", args, NULL, error);
}

const Tool tool_file_edit = {
    .name = "file_edit",
    .title = "Edit files",
    .summary = "Replace exact text in one or more files, all or none, with a backup. `old` must match once, unless "
               "`all`. Line ends are kept.",
    .effect = EFFECT_WRITE,
    .flags = TOOL_HOST | TOOL_PREVIEWS,
    .params = PARAMS({ "edits", PARAM_OBJECTS, REQUIRED, "Applied in order.",
                       .fields = PARAMS({ "path", PARAM_TEXT, REQUIRED, "The file." },
                                        { "old", PARAM_TEXT, REQUIRED, "Text that is in it, without line numbers." },
                                        { "new", PARAM_TEXT, REQUIRED, "What comes instead." },
                                        { "all", PARAM_FLAG, OPTIONAL, "Replace every match." }) }),
    .change_kind = "files",
    .run = file_edit,
};
