/* The ops that ask the journal about changes. Neither needs a permit. */
#pragma once
#include "remote/runner/op.h"

/* {change_id} → {"state": "none" | "pending" | "applied", "facts", "files", …}. Serves every kind of record. After
 * "none" the id is fenced, so a request that is still on its way will be refused. */
json_t *history_settle(Request *request, GError **error);

/* {changes: [ids, oldest first], present?} → the report (report.h) of their net effect. With `present`, each path's
 * earliest state is compared with what it holds now. With `new_secrets`, it answers with only that list. */
json_t *history_show(Request *request, GError **error);
