#include "remote/wire/rows.h"

#include "base/text.h"

/* About what a cell costs besides its text. */
#define CELL_OVERHEAD 5

Rows rows_begin(const Caps *caps)
{
    return (Rows){ *caps, json_pack("{s:[], s:[]}", "columns", "rows") };
}

void rows_add_column(Rows *rows, const char *name, const char *type)
{
    json_t *column = json_object();
    field_set_text(column, "name", name);
    field_set_text(column, "type", type);
    json_array_append_new(json_object_get(rows->result, "columns"), column);
}

static json_t *value_of(const char *bytes, size_t size, bool binary, size_t limit)
{
    size_t kept = binary ? 0 : text_boundary(bytes, size, limit);
    if (!binary && g_utf8_validate_len(bytes, kept, NULL))
        return kept == size ? json_stringn_nocheck(bytes, size)
                            : json_sprintf("%.*s[… %zu bytes in all]", (int)kept, bytes, size);
    kept = MIN(size, limit / 2);
    g_autofree char *hex = text_hex(bytes, kept);
    return kept == size ? json_sprintf("x'%s'", hex) : json_sprintf("x'%s'[… %zu bytes in all]", hex, size);
}

void rows_add_cell(Rows *rows, const char *bytes, size_t size, bool binary)
{
    json_t *value = bytes ? value_of(bytes, size, binary, rows->left.cell) : json_null();
    rows->left.bytes -= (gint64)json_string_length(value) + CELL_OVERHEAD;
    rows->row = rows->row ?: json_array();
    json_array_append_new(rows->row, value);
}

bool rows_end_row(Rows *rows)
{
    json_auto_t *row = g_steal_pointer(&rows->row) ?: json_array();
    json_t *list = json_object_get(rows->result, "rows");
    bool fits = rows->left.rows-- > 0 && (rows->left.bytes >= 0 || !json_array_size(list));
    if (fits)
        json_array_append(list, row);
    else
        field_set_flag(rows->result, "truncated", true);
    return fits;
}
