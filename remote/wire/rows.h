/* A query's result as it is fetched, within its caps: {"columns": [{name, type}], "rows": [[text or null]],
 * "affected", "truncated"?}. The same for servers in the gateway and for SQLite in the runner. */
#pragma once
#include "base/json.h"

typedef struct {
    gint64 rows, bytes;
    gint64 cell; /* a longer value is cut and marked */
} Caps;

typedef struct {
    Caps left;
    json_t *result, *row;
} Rows;

Rows rows_begin(const Caps *caps);
void rows_add_column(Rows *rows, const char *name, const char *type);
/* NULL `bytes` is NULL. Binary, and text that JSON cannot hold, becomes x'HEX'. */
void rows_add_cell(Rows *rows, const char *bytes, size_t size, bool binary);
/* False, with the row dropped and the result marked truncated, once a cap is passed. */
bool rows_end_row(Rows *rows);

/* A row's text at `index`, or "". */
static inline const char *cell(const json_t *row, size_t index)
{
    return json_string_value(json_array_get(row, index)) ?: "";
}
