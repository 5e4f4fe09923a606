/* The owner's view of the ledger, and their undo. Both go through the dispatcher, as any tool call does. */
#include "chain/ledger.h"
#include "gateway/owner/owner.h"
#include "gateway/tools/call.h"

/* The owner's terminal can wait longer than an assistant's client. */
#define UNDO_SECONDS 600

static json_t *read_changes(Gateway *gateway, json_t *args, GError **error)
{
    return owner_call(gateway, "change_read", args, CALL_SECONDS, error);
}

static json_t *undo(Gateway *gateway, json_t *args, GError **error)
{
    const char *id = field_text(args, "id");
    bool whole_chain = g_str_has_prefix(id, "chain_");
    if (whole_chain && field_flag(args, "and_later"))
        return fail_null(error, JISR_ERROR_INVALID,
                         "To undo later changes too, name the first change, not a chain. Nothing was undone.");
    g_autoptr(Chain) chain = whole_chain ? chain_load(gateway->chains, id, NULL, error) : NULL;
    json_auto_t *change = whole_chain ? NULL : ledger_get(gateway->db, id, error);
    if (!chain && !change)
        return NULL;
    const char *key = chain ? "chain" : field_flag(args, "and_later") ? "to" : "change_id";
    json_auto_t *call = json_pack("{s:s, s:s}", key, id, "host", chain ? chain->host : field_text(change, "host"));
    field_copy(call, args, "dry_run", "skip", NULL);
    return owner_call(gateway, "change_undo", call, UNDO_SECONDS, error);
}

const OwnerAction change_actions[] = {
    { "change_read", "List changes, or show one with its diff.",
      .params = PARAMS({ "chain_id", PARAM_TEXT, OPTIONAL, "Only this chain's changes." },
                       { "change_id", PARAM_TEXT, OPTIONAL, "Show this change." },
                       { "since", PARAM_TEXT, OPTIONAL, "Compare the files before this change with now." }),
      .run = read_changes },
    { "undo", "Undo a change or all of a chain's, or restore a backup.", .changes = true,
      .params = PARAMS({ "id", PARAM_TEXT, REQUIRED, "A change or a chain." },
                       { "and_later", PARAM_FLAG, OPTIONAL, "Also undo every later change to that host." },
                       { "dry_run", PARAM_FLAG, OPTIONAL, "Show what would be done, and do nothing." },
                       { "skip", PARAM_TEXTS, OPTIONAL, "Files or folders to leave as they are." }),
      .run = undo },
    { 0 },
};
