/* file_manage: what can be done to a path other than writing its content. */
#include "gateway/tools/change/files.h"

static bool is_discard(const Call *call)
{
    return field_is(call->args, "action", "discard");
}

/* The runner holds a discard to its scope entry, as it does every path. */
static bool needs(Call *call, G_GNUC_UNUSED GError **error)
{
    if (is_discard(call))
        call->change_kind = change_kind_discard.name;
    return true;
}

static json_t *file_manage(Call *call, GError **error)
{
    json_auto_t *args = json_object();
    field_copy(args, call->args, "action", "path", "to", "value", "key", "confirm", NULL);
    /* Only here can a blank value mean nothing else: to a discard it could as well mean "empty" as "delete". */
    if (field_is(args, "action", "mkdir") && field_is(args, "value", ""))
        json_object_del(args, "value");
    return files_write(call, is_discard(call) ? "file_discard" : "file_manage", args, NULL, error);
}

const Tool tool_file_manage = {
    .name = "file_manage",
    .title = "Move, delete or adjust a file",
    .summary =
        "move (to), delete (folder: confirm=its name), mkdir, chmod (value 640), chown (value user:group), symlink "
        "(path -> to), set_env (key, value; in a hidden .env or wp-config.php). discard frees space with no "
        "backup (value \"empty\" for an open log).",
    .effect = EFFECT_WRITE,
    .flags = TOOL_HOST | TOOL_PREVIEWS,
    .params = PARAMS({ "action", PARAM_TEXT, REQUIRED, "What to do. All but discard can be undone.",
                       CHOICES("move", "delete", "discard", "mkdir", "chmod", "chown", "symlink", "set_env") },
                     { "path", PARAM_TEXT, REQUIRED, "The file, folder or link." },
                     { "to", PARAM_TEXT, OPTIONAL, "The new path of a move, or the target of a link." },
                     { "value", PARAM_TEXT, OPTIONAL, "An octal mode, an owner, a setting's value, or \"empty\".",
                       .secret = true, .may_be_empty = true },
                     { "key", PARAM_TEXT, OPTIONAL, "The setting that set_env changes." },
                     { "confirm", PARAM_TEXT, OPTIONAL, "The name of the folder to delete." }),
    .needs = needs,
    .change_kind = "files",
    .run = file_manage,
};
