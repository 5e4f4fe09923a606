/* backup_create: a checkpoint that can be compared with, gone back to, or restored. */
#include "gateway/tools/change/files.h"
#include "gateway/tools/db/dump.h"

static bool needs(Call *call, G_GNUC_UNUSED GError **error)
{
    if (field_is(call->args, "kind", "db"))
        call->change_kind = change_kind_dump.name;
    return true;
}

static json_t *backup_create(Call *call, GError **error)
{
    if (field_is(call->args, "kind", "db"))
        return dump_create(call, arg_text(call, "target"), arg_text(call, "label"), error);
    json_auto_t *args = json_pack("{s:s}", "path", arg_text(call, "target") ?: ".");
    field_copy(args, call->args, "label", NULL);
    return files_write(call, "backup_files", args, NULL, error);
}

const Tool tool_backup_create = {
    .name = "backup_create",
    .title = "Make a backup",
    .summary = "Save a file or folder as a checkpoint: change_read `since` compares with it, change_undo restores it. "
               "Kind db dumps the database or a table. Writes make their own backups.",
    .effect = EFFECT_WRITE,
    .flags = TOOL_HOST | TOOL_PREVIEWS | TOOL_SLOW,
    .params = PARAMS(
        { "kind", PARAM_TEXT, REQUIRED, "What to save.", CHOICES("files", "db") },
        { "target", PARAM_TEXT, OPTIONAL, "The file or folder (the working folder), or the table (all of them)." },
        { "label", PARAM_TEXT, OPTIONAL, "A note to know it by." }),
    .needs = needs,
    .change_kind = "backup",
    .run = backup_create,
};
