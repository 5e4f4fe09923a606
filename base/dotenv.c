#include "base/dotenv.h"

#include <stdbool.h>

typedef struct {
    const char *text;
    size_t size;
    size_t at;
    unsigned line;
} Cursor;

/* The end of the text reads as a line end. */
static char peek(const Cursor *cursor)
{
    return cursor->at < cursor->size ? cursor->text[cursor->at] : '\n';
}

static bool at_line_end(const Cursor *cursor)
{
    return peek(cursor) == '\n' || peek(cursor) == '\r';
}

static bool take(Cursor *cursor, const char *word)
{
    size_t length = strlen(word);
    if (cursor->size - cursor->at < length || memcmp(cursor->text + cursor->at, word, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

/* A no-break space is what a blank becomes when it is copied from a web page. */
static bool skip_blanks(Cursor *cursor)
{
    size_t start = cursor->at;
    while (take(cursor, " ") || take(cursor, "\t") || take(cursor, "\u00A0"))
        continue;
    return cursor->at > start;
}

static void next_line(Cursor *cursor)
{
    while (!at_line_end(cursor))
        cursor->at++;
    take(cursor, "\r");
    take(cursor, "\n");
    cursor->line++;
}

static char *read_key(Cursor *cursor)
{
    size_t start = cursor->at;
    while (g_ascii_isalnum(peek(cursor)) || (peek(cursor) && strchr("_.-", peek(cursor))))
        cursor->at++;
    return cursor->at > start ? g_strndup(cursor->text + start, cursor->at - start) : NULL;
}

/* Leaves the cursor where it was if the quote is never closed. */
static char *read_quoted(Cursor *cursor)
{
    Cursor inside = *cursor;
    char quote = inside.text[inside.at++];
    g_autoptr(GString) value = g_string_new(NULL);
    while (inside.at < inside.size) {
        if (at_line_end(&inside)) {
            next_line(&inside);
            g_string_append_c(value, '\n');
            continue;
        }
        char byte = inside.text[inside.at++];
        if (byte == quote) {
            *cursor = inside;
            return g_string_free(g_steal_pointer(&value), false);
        }
        if (byte == '\\' && quote == '"' && take(&inside, "n"))
            byte = '\n';
        else if (byte == '\\' && quote == '"' && peek(&inside) && strchr("\"\\$", peek(&inside)))
            byte = inside.text[inside.at++];
        g_string_append_c(value, byte);
    }
    return NULL;
}

static char *read_bare(Cursor *cursor, bool after_blank)
{
    size_t start = cursor->at;
    size_t end = start;
    while (!at_line_end(cursor) && !(after_blank && peek(cursor) == '#')) {
        after_blank = skip_blanks(cursor);
        if (!after_blank)
            end = ++cursor->at;
    }
    cursor->at = end;
    return g_strndup(cursor->text + start, end - start);
}

/* Returns the problem, if there is one. */
static const char *read_assignment(Cursor *cursor, DotenvEntry *entry)
{
    if (take(cursor, "export ") || take(cursor, "export\t"))
        skip_blanks(cursor);
    entry->key = read_key(cursor);
    skip_blanks(cursor);
    if (!entry->key || !take(cursor, "="))
        return "is not of the form NAME=value";

    bool after_blank = skip_blanks(cursor);
    entry->start = cursor->at;
    bool quoted = peek(cursor) == '"' || peek(cursor) == '\'';
    g_autofree char *value = quoted ? read_quoted(cursor) : read_bare(cursor, after_blank);
    if (!value)
        return "opens a quote that is never closed";
    entry->end = cursor->at;
    skip_blanks(cursor);
    if (!at_line_end(cursor) && peek(cursor) != '#')
        return "goes on after its closing quote";
    entry->value = g_steal_pointer(&value);
    return NULL;
}

static void entry_clear(void *data)
{
    DotenvEntry *entry = data;
    g_free(entry->key);
    g_free(entry->value);
}

GArray *dotenv_parse(const char *text, size_t size)
{
    GArray *entries = g_array_new(false, false, sizeof(DotenvEntry));
    g_array_set_clear_func(entries, entry_clear);
    Cursor cursor = { .text = text, .size = size, .line = 1 };
    for (take(&cursor, "\uFEFF"); cursor.at < size; next_line(&cursor)) {
        skip_blanks(&cursor);
        if (at_line_end(&cursor) || peek(&cursor) == '#')
            continue;
        DotenvEntry entry = { .line = cursor.line };
        entry.problem = read_assignment(&cursor, &entry);
        g_array_append_val(entries, entry);
    }
    return entries;
}
