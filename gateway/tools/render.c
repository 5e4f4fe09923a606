#include "gateway/tools/render.h"

static void render_object(GString *out, json_t *object, int depth);

static void end_line(GString *out)
{
    if (out->len && out->str[out->len - 1] != '\n')
        g_string_append_c(out, '\n');
}

static bool is_multiline(const json_t *value)
{
    return json_is_string(value) && strchr(json_string_value(value), '\n');
}

/* Whether a value fits after its key or in a table's cell. */
static bool is_inline(json_t *value)
{
    size_t size = 0;
    FOR_JSON(item, value) {
        size += json_string_length(item) + 3;
        if (json_is_object(item) || json_is_array(item) || is_multiline(item) || size > 160)
            return false;
    }
    return json_object_size(value) == 0 && !is_multiline(value);
}

static void render_inline(GString *out, const json_t *value)
{
    if (json_is_real(value))
        g_string_append_printf(out, "%.15g", json_real_value(value));
    else if (json_is_string(value))
        g_string_append_len(out, json_string_value(value), json_string_length(value));
    else if (value)
        json_encode_to(out, value);
}

/* Text is quoted wherever it could be taken for a separator, for NULL or for nothing. */
static void render_cell(GString *out, size_t column, const json_t *value)
{
    const char *text = json_string_value(value);
    if (column > 0)
        g_string_append(out, " | ");
    if (json_is_null(value))
        g_string_append(out, "NULL");
    else if (text && (!*text || strpbrk(text, "|\n\r\t") || strchr(" \"", *text) || g_str_has_suffix(text, " ") ||
                      g_str_equal(text, "NULL")))
        json_encode_to(out, value);
    else
        render_inline(out, value);
}

/* The keys of a list of flat objects, or NULL if it is any other list. */
static json_t *table_columns(json_t *list)
{
    json_auto_t *columns = json_object();
    FOR_JSON(item, list) {
        if (!json_is_object(item))
            return NULL;
        const char *key;
        json_t *value;
        json_object_foreach(item, key, value) {
            if (!is_inline(value))
                return NULL;
            json_object_set_nocheck(columns, key, json_null());
        }
    }
    return g_steal_pointer(&columns);
}

static void render_table(GString *out, json_t *columns, json_t *list)
{
    const char *key;
    json_t *unused;
    size_t column = 0;
    json_object_foreach(columns, key, unused)
        g_string_append_printf(out, "%s%s", column++ ? " | " : "", key);
    FOR_JSON(item, list) {
        g_string_append_c(out, '\n');
        column = 0;
        json_object_foreach(columns, key, unused)
            render_cell(out, column++, json_object_get(item, key));
        while (g_str_has_suffix(out->str + out->len - MIN(out->len, 3), " | "))
            g_string_truncate(out, out->len - 3);
    }
}

/* Keys are indented to show what they belong to. Text and tables never are, so that they can be copied exactly. */
static void start_line(GString *out, int depth)
{
    if (depth > 0 && out->str[out->len - 1] == '\n')
        g_string_append_printf(out, "%*s", 2 * depth, "");
}

static void render_block(GString *out, json_t *value, int depth)
{
    json_auto_t *columns = json_is_array(value) ? table_columns(value) : NULL;
    if (columns) {
        render_table(out, columns, value);
    } else if (json_is_array(value)) {
        FOR_JSON(item, value) {
            start_line(out, depth);
            g_string_append(out, "- ");
            render_block(out, item, depth);
        }
    } else if (json_is_object(value)) {
        render_object(out, value, depth + 1);
    } else {
        render_inline(out, value);
    }
    end_line(out);
}

/* printf would cost more than the line that follows. */
static void append_number(GString *out, guint64 number)
{
    if (number >= 10)
        append_number(out, number / 10);
    g_string_append_c(out, '0' + number % 10);
}

static void render_numbered(GString *out, json_t *object, json_t *content)
{
    guint64 number = field_int(object, "start_line", 1);
    for (const char *line = json_string_value(content); line && *line; number++) {
        const char *end = strchrnul(line, '\n');
        append_number(out, number);
        g_string_append_c(out, '\t');
        g_string_append_len(out, line, end - line);
        g_string_append_c(out, '\n');
        line = *end ? end + 1 : end;
    }
}

/* As grep prints them: a colon after the number of a match, and a hyphen after that of its context. */
static void render_matches(GString *out, G_GNUC_UNUSED json_t *object, json_t *matches)
{
    FOR_JSON(match, matches) {
        const char *path = field_text_or(match, "path", "");
        gint64 line = field_int(match, "line", 0) - (gint64)json_array_size(json_object_get(match, "before"));
        FOR_TEXT(text, json_object_get(match, "before"))
            g_string_append_printf(out, "%s:%" G_GINT64_FORMAT "- %s\n", path, line++, text);
        g_string_append_printf(out, "%s:%" G_GINT64_FORMAT ": %s\n", path, line++, field_text_or(match, "text", ""));
        FOR_TEXT(text, json_object_get(match, "after"))
            g_string_append_printf(out, "%s:%" G_GINT64_FORMAT "- %s\n", path, line++, text);
    }
}

static void render_columns(GString *out, G_GNUC_UNUSED json_t *object, json_t *columns)
{
    FOR_JSON(column, columns) {
        render_cell(out, column_index, json_object_get(column, "name"));
        g_string_append_printf(out, " (%s)", field_text_or(column, "type", "?"));
    }
    end_line(out);
}

static void render_rows(GString *out, G_GNUC_UNUSED json_t *object, json_t *rows)
{
    FOR_JSON(row, rows) {
        FOR_JSON(cell, row)
            render_cell(out, cell_index, cell);
        g_string_append_c(out, '\n');
    }
}

/* Fields with a form of their own, when they hold something and stand beside their companion. */
static const struct Form {
    const char *key;
    const char *companion;
    void (*render)(GString *out, json_t *object, json_t *value);
} forms[] = {
    { "content", "start_line", render_numbered },
    { "matches", "matches", render_matches },
    { "columns", "rows", render_columns },
    { "rows", "columns", render_rows },
    { "diff", "after", NULL }, /* The rows before and after say the same. */
};

static const struct Form *form_of(json_t *object, const char *key, const json_t *value)
{
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        if (g_str_equal(forms[i].key, key) && json_object_get(object, forms[i].companion) &&
            (json_array_size(value) || json_string_length(value)))
            return &forms[i];
    return NULL;
}

/* Short fields come first, so that nothing inside a block can pass for one of them. */
static void render_object(GString *out, json_t *object, int depth)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        if (form_of(object, key, value) || !is_inline(value))
            continue;
        start_line(out, depth);
        g_string_append(g_string_append(out, key), ": ");
        render_inline(out, value);
        g_string_append_c(out, '\n');
    }
    json_object_foreach(object, key, value) {
        const struct Form *form = form_of(object, key, value);
        if (form ? !form->render : is_inline(value))
            continue;
        start_line(out, depth);
        g_string_append(g_string_append(out, key), ":\n");
        if (form)
            form->render(out, object, value);
        else
            render_block(out, value, depth);
    }
}

char *render_text(json_t *result)
{
    GString *out = g_string_sized_new(256);
    render_object(out, result, 0);
    return g_string_free(out, false);
}
