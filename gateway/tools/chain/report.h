/* What a chain has really changed, told from the ledger and never from the model's own account. */
#pragma once
#include "gateway/tools/call.h"

/* One line for each change, with its files and flags. Flagged changes are the last to be left out of a long list. */
char *report_changes(const Call *call, const Chain *chain, GError **error);

/* For a delivered chain: {"task", "changes", "checks", "undo"}. */
json_t *report_delivery(Gateway *gateway, const Chain *chain, GError **error);
