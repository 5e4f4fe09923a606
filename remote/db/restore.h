/* Puts rows back from their images, in an order that their keys allow. */
#pragma once
#include "remote/db/table.h"

/* Turns the rows `from` into `to`. Fails with JISR_ERROR_CONFLICT unless they are `from` now and `to` afterwards. */
bool table_restore(const Table *table, json_t *from, json_t *to, GError **error);
