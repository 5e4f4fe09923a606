/* backup_create: a checkpoint that can be compared with, gone back to, or restored. */
#include "gateway/tools/change/files.h"

static json_t *backup_create(Call *call, GError **error)
{
    json_auto_t *args = json_pack("{s:s}", "path", arg_text(call, "target") ?: ".");
    field_copy(args, call->args, "label", NULL);
    return files_write(call, "backup_files", args, NULL, error);
}

const Tool tool_backup_create = {
    .name = "backup_create",
    .title = "Make a backup",
    .summary = "Save a file or folder as a checkpoint: change_read `since` compares with it, change_undo restores it. "
               "Writes make their own backups.",
    .effect = EFFECT_WRITE,
    .flags = TOOL_HOST | TOOL_PREVIEWS | TOOL_SLOW,
    .params = PARAMS({ "kind", PARAM_TEXT, REQUIRED, "What to save.", CHOICES("files") },
                     { "target", PARAM_TEXT, OPTIONAL, "The file or folder; by default the working folder." },
                     { "label", PARAM_TEXT, OPTIONAL, "A note to know it by." }),
    .change_kind = "backup",
    .run = backup_create,
};
