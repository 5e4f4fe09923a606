/* The owner's verbs for the ledger. */
#include "gateway/cli/verb.h"

static bool changes(const Command *command, GError **error)
{
    const char *id = command->words[0];
    json_t *args = json_object();
    field_set_text(args, id && g_str_has_prefix(id, "chain_") ? "chain_id" : "change_id", id);
    return command_show(command, "change_read", args, error);
}

static bool undo(const Command *command, GError **error)
{
    json_t *args = json_object();
    field_set_text(args, "id", command->words[0]);
    field_set_flag(args, "dry_run", field_flag(command->options, "dry-run"));
    field_set_flag(args, "and_later", field_flag(command->options, "and-later"));
    json_t *skip = json_array();
    g_auto(GStrv) paths = g_strsplit(field_text_or(command->options, "skip", ""), ",", -1);
    for (GStrv path = paths; *path; path++)
        if (*g_strstrip(*path))
            json_array_append_new(skip, json_string(*path));
    json_object_set_new(args, "skip", skip);
    return command_show(command, "undo", args, error);
}

const Verb change_verbs[] = {
    { "changes", "[ID]", 0, 1, "List the latest changes or a chain's, or show one change's diff.", OPTIONS(OPTION_JSON),
      .run = changes },
    { "undo", "ID", 1, 1, "Undo a change or all of a chain's, or restore a backup.",
      OPTIONS(OPTION_JSON, { "dry-run", NULL, "Show what would be done, and do nothing." },
              { "and-later", NULL, "Also undo every later change to that host." },
              { "skip", "PATHS", "Leave these as they are; separate them with commas." }),
      .run = undo },
    { 0 },
};
