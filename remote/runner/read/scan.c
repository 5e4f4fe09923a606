#include "remote/runner/read/scan.h"

#include <unistd.h>

#define MATCH_TEXT_BYTES 400
/* Context is sought this far from a match, so it stops short at a giant line. */
#define CONTEXT_REACH 32768

static json_t *excerpt(const char *line, size_t size, size_t focus, bool continued, bool unfinished)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_excerpt(text, line, size, focus, MATCH_TEXT_BYTES);
    if (continued && !g_str_has_prefix(text->str, "…"))
        g_string_prepend(text, "…");
    if (unfinished && !g_str_has_suffix(text->str, "…"))
        g_string_append(text, "…");
    return json_from_bytes(text->str, text->len);
}

/* Context is read from the file again, since it may lie in other blocks and few matches are kept. What lies in this
 * block is taken from it, with its secrets blanked. */
static ssize_t read_context(int fd, const Block *block, char *text, size_t size, gint64 offset)
{
    ssize_t count = pread(fd, text, size, offset);
    gint64 from = MAX(offset, block->offset);
    gint64 to = MIN(offset + count, block->offset + (gint64)block->size);
    if (from < to)
        memcpy(text + (from - offset), block->text + (from - block->offset), to - from);
    return count;
}

static json_t *lines_before(int fd, const Block *block, gint64 offset, size_t count)
{
    json_t *lines = json_array();
    size_t size = MIN(offset, CONTEXT_REACH);
    g_autofree char *text = g_malloc(size + 1);
    if (read_context(fd, block, text, size, offset - size) != (ssize_t)size)
        return lines;
    for (size_t end = size; end > 0 && json_array_size(lines) < count;) {
        const char *newline = memrchr(text, '\n', end - 1);
        size_t start = newline ? (size_t)(newline + 1 - text) : 0;
        json_array_insert_new(lines, 0,
                              excerpt(text + start, end - start, 0, !newline && (gint64)size < offset, false));
        end = start;
    }
    return lines;
}

static json_t *lines_after(int fd, const Block *block, gint64 offset, size_t count)
{
    json_t *lines = json_array();
    g_autofree char *text = g_malloc(CONTEXT_REACH);
    ssize_t size = read_context(fd, block, text, CONTEXT_REACH, offset);
    for (ssize_t start = 0; start < size && json_array_size(lines) < count;) {
        const char *newline = memchr(text + start, '\n', size - start);
        ssize_t end = newline ? newline + 1 - text : size;
        json_array_append_new(lines, excerpt(text + start, end - start, 0, false, !newline && size == CONTEXT_REACH));
        start = end;
    }
    return lines;
}

/* As with grep, no line is shown twice: context stops at the neighbouring match, and at its context. */
static void add_context(const Scanner *scanner, const Block *block, json_t *previous, json_t *row, gint64 start,
                        gint64 end)
{
    int fd = scanner->reader.fd;
    gint64 gap = field_int(row, "line", 0) - field_int(previous, "line", 0) - 1;
    json_t *shown = json_object_get(previous, "after");
    while ((gint64)json_array_size(shown) > gap)
        json_array_remove(shown, gap);
    gint64 wanted = MIN(scanner->context, gap - (gint64)json_array_size(shown));
    json_object_set_new(row, "before", start < 0 ? json_array() : lines_before(fd, block, start, wanted));
    json_object_set_new(row, "after", end < 0 ? json_array() : lines_after(fd, block, end, scanner->context));
}

size_t scan_row_weight(const json_t *row, size_t path_length)
{
    size_t label = path_length + 12;
    size_t weight = 2 * label + json_string_length(json_object_get(row, "text"));
    FOR_JSON(line, json_object_get(row, "before"))
        weight += label + json_string_length(line);
    FOR_JSON(line, json_object_get(row, "after"))
        weight += label + json_string_length(line);
    return weight;
}

static void add_row(const Scanner *scanner, json_t *rows, const Block *block, const Found *found, gint64 line)
{
    bool continued = block->continued && found->start == 0;
    json_t *row = json_pack("{s:I, s:o}", "line", (json_int_t)line, "text",
                            excerpt(block->text + found->start, found->end - found->start, found->match - found->start,
                                    continued, block->unfinished));
    if (scanner->context > 0)
        add_context(scanner, block, json_array_get(rows, json_array_size(rows) - 1), row,
                    continued ? -1 : block->offset + (gint64)found->start,
                    block->unfinished ? -1 : block->offset + (gint64)found->end);
    json_array_append_new(rows, row);
}

json_t *scan_file(Scanner *scanner, int fd, gint64 size, gint64 after, GError **error)
{
    LineReader *reader = &scanner->reader;
    /* The kernel's files claim to be empty. */
    line_reader_start(reader, fd, NULL, 0, size ?: G_MAXINT64);
    json_auto_t *rows = NULL;
    g_autoptr(GError) problem = NULL;
    size_t weight = 0;
    gint64 line = 1;
    for (Block block; !problem && line_reader_next(reader, &block) && !reader->binary;) {
        size_t counted = 0;
        for (Found found = { 0 }; matcher_find(scanner->matcher, &block, found.end, &found, &problem);) {
            line += count_newlines(block.text + counted, found.start - counted);
            counted = found.start;
            if (line <= after)
                continue;
            after = line;
            rows = rows ?: json_array();
            add_row(scanner, rows, &block, &found, line);
            /* Only now is the context of the row before it settled. */
            if (json_array_size(rows) > 1)
                weight += scan_row_weight(json_array_get(rows, json_array_size(rows) - 2), 0);
            if (weight > scanner->bytes || json_array_size(rows) == scanner->most)
                return g_steal_pointer(&rows);
        }
        if (!problem && !reader->ended && deadline_check(scanner->deadline, &problem))
            line += count_newlines(block.text + counted, block.size - counted);
    }
    if (problem)
        g_propagate_error(error, g_steal_pointer(&problem));
    return g_steal_pointer(&rows);
}
