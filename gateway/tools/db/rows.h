/* Changes of the kind "rows". A change is a list of steps, each {"schema"?, "table", "scope", "before", "after"} with
 * two sets of images (remote/db/table.h). */
#pragma once
#include "gateway/tools/change/kind.h"
#include "gateway/tools/db/work.h"

#define WRITE_SECONDS 30

extern const ChangeKind change_kind_rows;

/* Makes the steps durable and only then commits; in a dry run, does neither. `undoes` may be NULL. */
bool rows_commit(DbWork *work, json_t *steps, json_t *undoes, GError **error);

/* Adds "affected", "before", "after" and "diff" for rows as table_capture shows them, with hidden values masked. */
void rows_report(json_t *result, const DbWork *work, const char *table, json_t *before, json_t *after);
