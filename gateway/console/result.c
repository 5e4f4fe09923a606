#include "gateway/console/result.h"

#include "gateway/console/parts.h"

/* The lines that remain of the present hunk. By counting them, a file's own "--- " is never taken for a header. */
typedef struct {
    gint64 old, new;
} Hunk;

static gint64 count_after(const char *header, char sign)
{
    const char *range = strchr(header, sign);
    const char *comma = range ? strpbrk(range, ", ") : NULL;
    return comma && *comma == ',' ? g_ascii_strtoll(comma + 1, NULL, 10) : 1;
}

static const char *class_of(const char *line, Hunk *hunk)
{
    if (g_str_has_prefix(line, "@@ "))
        *hunk = (Hunk){ count_after(line, '-'), count_after(line, '+') };
    if (!strchr("+- ", *line))
        return "note";
    hunk->old -= *line != '+';
    hunk->new -= *line != '-';
    return *line == '+' ? "add" : *line == '-' ? "del" : "same";
}

/* The one file or table that these two lines name, or NULL if they are no such header. */
static const char *header_of(char *const *line)
{
    if (!g_str_has_prefix(line[0], "--- ") || !line[1] || !g_str_has_prefix(line[1], "+++ "))
        return NULL;
    const char *old = line[0] + strlen("--- "), *new = line[1] + strlen("+++ ");
    if (g_str_equal(new, "/dev/null"))
        return old;
    return g_str_equal(old, new) || g_str_equal(old, "/dev/null") ? new : NULL;
}

static json_t *row_on(const char *line, char sign)
{
    return line && line[0] == sign && line[1] == '{' ? json_decode(line + 1, strlen(line + 1), NULL) : NULL;
}

/* A database row, with the values marked that differ from the `other` side's. */
static void html_row(Page *page, char sign, json_t *row, const json_t *other)
{
    html(page, "%c", sign);
    const char *column;
    json_t *value;
    json_object_foreach(row, column, value) {
        g_autofree char *encoded = json_encode(value);
        html(page, "<span class=\"cell %s\">",
             other && !json_equal(value, json_object_get(other, column)) ? "differs" : "");
        html_visible(page, column);
        html(page, ": ");
        html_visible(page, encoded);
        html(page, "</span> ");
    }
}

static void html_diff(Page *page, const char *diff)
{
    g_auto(GStrv) lines = g_strsplit(diff, "\n", -1);
    Hunk hunk = { 0 };
    html(page, "<div class=\"diff\" dir=\"ltr\">");
    bool of_rows = g_str_has_prefix(diff, "--- table ");
    for (char **line = lines; *line; line++) {
        if (!**line)
            continue;
        const char *name = hunk.old > 0 || hunk.new > 0 ? NULL : header_of(line);
        html(page, "<div class=\"%s\">", name ? "file" : class_of(*line, &hunk));
        json_auto_t *row = of_rows ? row_on(*line, **line) : NULL;
        json_auto_t *other = !row ? NULL : **line == '-' ? row_on(line[1], '+') : row_on(line[-1], '-');
        if (row)
            html_row(page, **line, row, other);
        else
            html_visible(page, name ?: *line);
        html(page, "</div>");
        line += name != NULL;
    }
    html(page, "</div>");
}

static void html_value(Page *page, const json_t *value);

static void html_table(Page *page, const json_t *columns, const json_t *rows)
{
    html(page, "<div class=\"table\" tabindex=\"0\" role=\"group\" aria-label=\"Rows\"><table><tr>");
    FOR_JSON(column, columns) {
        html(page, "<th scope=\"col\">");
        html_visible(page, json_string_value(column) ?: field_text(column, "name"));
        html(page, "</th>");
    }
    FOR_JSON(row, rows) {
        html(page, "</tr><tr>");
        FOR_JSON(cell, row) {
            html(page, "<td>");
            html_value(page, cell);
            html(page, "</td>");
        }
    }
    html(page, "</tr></table></div>");
}

void html_records(Page *page, const json_t *records)
{
    json_auto_t *fields = json_object();
    FOR_JSON(record, records)
        json_object_update(fields, record);
    json_auto_t *columns = json_array();
    const char *key;
    json_t *value;
    json_object_foreach(fields, key, value)
        json_array_append_new(columns, json_string(key));
    json_auto_t *rows = json_array();
    FOR_JSON(record, records) {
        json_t *row = json_array();
        FOR_TEXT(column, columns)
            json_array_append_new(row, json_incref(json_object_get(record, column)) ?: json_string("–"));
        json_array_append_new(rows, row);
    }
    html_table(page, columns, rows);
}

static bool is_table(const json_t *object, const json_t *value)
{
    return json_is_array(json_object_get(object, "columns")) && json_is_array(json_array_get(value, 0));
}

static bool has_table(json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value)
        if (is_table(object, value))
            return true;
    return false;
}

static void html_value(Page *page, const json_t *value)
{
    const char *text = json_string_value(value);
    if (json_is_object(value)) {
        html_fields(page, value, NULL);
    } else if (json_array_size(value) > 0) {
        html(page, "<ul class=\"values\">");
        FOR_JSON(item, value) {
            html(page, "<li>");
            html_value(page, item);
            html(page, "</li>");
        }
        html(page, "</ul>");
    } else if (text && *text) {
        (strchr(text, '\n') ? html_block : html_exact)(page, text);
    } else if (json_is_real(value)) {
        html(page, "<code>%.15g</code>", json_real_value(value));
    } else {
        g_autofree char *encoded = json_encode(value);
        html(page, "<code class=\"%s\">%s</code>", json_is_number(value) ? "" : "aside",
             text || json_is_array(value) ? "(empty)" : encoded);
    }
}

void html_fields(Page *page, const json_t *object, const char *const *shown)
{
    json_auto_t *fields = json_copy((json_t *)object);
    for (; shown && *shown; shown++)
        json_object_del(fields, *shown);
    if (has_table(fields))
        json_object_del(fields, "columns");
    if (json_object_size(fields) == 0)
        return;
    html(page, "<dl class=\"fields\">");
    const char *key;
    json_t *value;
    json_object_foreach(fields, key, value) {
        bool is_diff = g_str_equal(key, "diff") && json_is_string(value);
        html(page, "<div><dt>");
        html_visible(page, key);
        html(page, "</dt><dd>");
        if (is_diff)
            html_diff(page, json_string_value(value));
        else if (is_table(object, value))
            html_table(page, json_object_get(object, "columns"), value);
        else
            html_value(page, value);
        html(page, "</dd></div>");
    }
    html(page, "</dl>");
}

/* Rows of {path | summary, action | why, detail?}. */
static void html_items(Page *page, const char *heading, const json_t *items)
{
    if (json_array_size(items) == 0)
        return;
    html(page, "<h2>%s</h2><ul class=\"rows\">", heading);
    FOR_JSON(item, items) {
        html(page, "<li>");
        html_exact(page, field_text(item, "path") ?: field_text(item, "summary"));
        html(page, "<p class=\"meta\">");
        html_state(page, field_text(item, "action"));
        html(page, "<span>");
        html_visible(page, field_text(item, "detail") ?: field_text(item, "why"));
        html(page, "</span></p></li>");
    }
    html(page, "</ul>");
}

void html_change(Page *page, const json_t *change, const char *const *shown)
{
    FOR_TEXT(flag, json_object_get(change, "flags"))
        html_notice(page, "warn", flag);
    if (field_flag(change, "diff_truncated"))
        html_notice(page, "warn", "The diff is too long, and only its start is shown.");
    html_items(page, "Cannot be undone, and stays", json_object_get(change, "not_undone"));
    html_items(page, "Files", json_object_get(change, "files"));
    if (field_text(change, "diff"))
        html_diff(page, field_text(change, "diff"));
    html_items(page, "Left as it is", json_object_get(change, "left"));

    json_auto_t *rest = json_copy((json_t *)change);
    for (const char *const *key =
             WORDS("flags", "diff", "diff_truncated", "not_undone", "files", "left", "dry_run", "method");
         *key; key++)
        json_object_del(rest, *key);
    if (field_flag(change, "diff_truncated"))
        json_object_del(rest, "more");
    if (g_str_has_prefix(field_text_or(change, "diff", ""), "--- table ") && !field_flag(change, "diff_truncated")) {
        json_object_del(rest, "before");
        json_object_del(rest, "after");
    }
    html_fields(page, rest, shown);
}
