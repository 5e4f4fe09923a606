/* The owner's view of the audit log. */
#include "gateway/audit.h"

#include "gateway/owner/owner.h"

static json_t *list_entries(Gateway *gateway, json_t *args, GError **error)
{
    return audit_find(gateway->db, args, error);
}

static json_t *verify(Gateway *gateway, json_t *args, GError **error)
{
    return audit_verify(gateway->db, field_text(args, "head"), error);
}

const OwnerAction audit_actions[] = {
    { "audit_list", "List audit entries, newest first.", false,
      PARAMS({ "chain_id", PARAM_TEXT, OPTIONAL, "Only this chain's." },
             { "tool", PARAM_TEXT, OPTIONAL, "Only this tool's or event's." },
             { "path", PARAM_TEXT, OPTIONAL, "Only those whose path holds this text." },
             { "client", PARAM_TEXT, OPTIONAL, "Only this client's." },
             { "outcome", PARAM_TEXT, OPTIONAL, "Only those that ended so: ok, started, or an error's code." },
             { "kind", PARAM_TEXT, OPTIONAL, "Only this kind.", AUDIT_KINDS },
             { "before", PARAM_INT, OPTIONAL, "The `before` of the previous page." },
             { "limit", PARAM_INT, OPTIONAL, "The size of the page.", .least = 1, .most = AUDIT_PAGE_MOST }),
      list_entries },
    { "audit_verify", "Look for edited and removed entries.", false,
      PARAMS({ "head", PARAM_TEXT, OPTIONAL, "An earlier head, which the log must still hold.", .may_be_empty = true }),
      verify },
    { 0 },
};
