/* JSON's grammar and nothing more. A library that builds values refuses real files for their big numbers, lone
 * surrogates and comments. No message quotes the text. */
#include "remote/runner/validate/validator.h"

#define DEPTH_MAX 1000
#define BOM "\xEF\xBB\xBF"

typedef struct {
    const char *start, *at, *end;
    bool relaxed; /* comments and trailing commas are allowed */
    bool met_comment, too_deep;
    const char *wanted;
} Reader;

static bool wants(Reader *reader, const char *what)
{
    reader->wanted = what;
    return false;
}

static char peek(const Reader *reader)
{
    return reader->at < reader->end ? *reader->at : (char)0;
}

static bool looks_at(const Reader *reader, const char *word)
{
    size_t size = strlen(word);
    return (size_t)(reader->end - reader->at) >= size && memcmp(reader->at, word, size) == 0;
}

static bool take(Reader *reader, const char *word)
{
    bool there = looks_at(reader, word);
    reader->at += there ? strlen(word) : 0;
    return there;
}

static bool take_any(Reader *reader, const char *set)
{
    bool there = peek(reader) && strchr(set, peek(reader));
    reader->at += there;
    return there;
}

static bool skip_comment(Reader *reader)
{
    const char *closer = looks_at(reader, "//") ? "\n" : looks_at(reader, "/*") ? "*/" : NULL;
    if (!closer || !reader->relaxed)
        return false;
    const char *close = memmem(reader->at + 2, reader->end - reader->at - 2, closer, strlen(closer));
    if (!close && *closer != '\n')
        return false;
    reader->at = close ? close + strlen(closer) : reader->end;
    reader->met_comment = true;
    return true;
}

static void skip_space(Reader *reader)
{
    while (take_any(reader, " \t\r\n") || (peek(reader) == '/' && skip_comment(reader))) {
    }
}

static bool read_digits(Reader *reader)
{
    const char *first = reader->at;
    while (g_ascii_isdigit(peek(reader)))
        reader->at++;
    return reader->at > first || wants(reader, "a digit");
}

static bool read_number(Reader *reader)
{
    take(reader, "-");
    if (!(take(reader, "0") || read_digits(reader)) || (take(reader, ".") && !read_digits(reader)))
        return false;
    if (!take_any(reader, "eE"))
        return true;
    take_any(reader, "+-");
    return read_digits(reader);
}

static bool read_escape(Reader *reader)
{
    if (!take(reader, "u"))
        return take_any(reader, "\"\\/bfnrt") || wants(reader, "an escape such as \\\\ or \\n");
    for (int i = 0; i < 4; i++)
        if (!take_any(reader, "0123456789abcdefABCDEF"))
            return wants(reader, "a hexadecimal digit");
    return true;
}

/* After the opening quote. */
static bool read_string(Reader *reader)
{
    while ((guchar)peek(reader) >= ' ') {
        char byte = *reader->at++;
        if (byte == '"')
            return true;
        if (byte == '\\' && !read_escape(reader))
            return false;
    }
    return wants(reader, "a closing quote");
}

static bool read_key(Reader *reader)
{
    if (!(take(reader, "\"") || wants(reader, "a key in double quotes")) || !read_string(reader))
        return false;
    skip_space(reader);
    return take(reader, ":") || wants(reader, "a colon");
}

static bool read_value(Reader *reader, unsigned depth);

static bool read_members(Reader *reader, bool object, unsigned depth)
{
    const char *closer = object ? "}" : "]";
    if (depth >= DEPTH_MAX) {
        reader->too_deep = true;
        return wants(reader, "less nesting");
    }
    for (bool first = true;; first = false) {
        skip_space(reader);
        if ((first || reader->relaxed) && take(reader, closer))
            return true;
        if ((object && !read_key(reader)) || !read_value(reader, depth + 1))
            return false;
        skip_space(reader);
        if (!take(reader, ","))
            return take(reader, closer) || wants(reader, object ? "a comma or }" : "a comma or ]");
    }
}

static bool read_value(Reader *reader, unsigned depth)
{
    skip_space(reader);
    if (take_any(reader, "{["))
        return read_members(reader, reader->at[-1] == '{', depth);
    if (take(reader, "\""))
        return read_string(reader);
    if (peek(reader) == '-' || g_ascii_isdigit(peek(reader)))
        return read_number(reader);
    return take(reader, "true") || take(reader, "false") || take(reader, "null") || wants(reader, "a value");
}

/* `wanted` is NULL in the result if all is well. With `series`, more values may follow, each starting a line. */
static Reader read_text(GBytes *content, bool relaxed, bool series)
{
    size_t size = 0;
    const char *text = g_bytes_get_data(content, &size) ?: "";
    Reader reader = { text, text, text + size, relaxed };
    take(&reader, BOM);
    while (read_value(&reader, 0)) {
        skip_space(&reader);
        if (reader.at == reader.end || !((series && reader.at[-1] == '\n') || wants(&reader, "the end of the file")))
            break;
    }
    return reader;
}

static bool is_at_placeholder(const Reader *reader)
{
    bool doubled = reader->at > reader->start && reader->at[-1] == '{' && (peek(reader) == '{' || peek(reader) == '%');
    return doubled || looks_at(reader, "{{") || looks_at(reader, "{%") || looks_at(reader, "<%") ||
           looks_at(reader, "${");
}

/* A file's dialect is told by its name, or else by what it has been so far. */
static Reader read_subject(const Subject *subject)
{
    if (path_matches(subject->path,
                     WORDS("*/package.json", "*/package-lock.json", "*/composer.json", "*/composer.lock")))
        return read_text(subject->content, false, false);
    if (path_matches(subject->path, WORDS("*.jsonc", "*/[tj]sconfig*.json", "*/.vscode/*", "*devcontainer.json",
                                          "*/.*rc.json", "*/deno.json", "*/turbo.json", "*/appsettings*.json")))
        return read_text(subject->content, true, false);
    Reader strict = read_text(subject->content, false, false);
    GBytes *model = subject->model ?: subject->content;
    if (!strict.wanted || !read_text(model, false, false).wanted)
        return strict;
    Reader relaxed = read_text(model, true, false);
    if (!relaxed.wanted && (subject->model || relaxed.met_comment))
        return read_text(subject->content, true, false);
    return read_text(model, false, true).wanted ? strict : read_text(subject->content, false, true);
}

Verdict check_json(const Subject *subject)
{
    if (!subject->model && g_bytes_get_size(subject->content) == 0)
        return verdict_of(VERDICT_UNCHECKED, "%s is empty.", subject->path);
    Reader reader = read_subject(subject);
    if (!reader.wanted)
        return (Verdict){ VERDICT_VALID };
    if (reader.too_deep)
        return verdict_of(VERDICT_UNCHECKED, "%s is nested more than %d deep.", subject->path, DEPTH_MAX);
    if (is_at_placeholder(&reader))
        return verdict_of(VERDICT_UNCHECKED, "%s is a template, and not JSON as it stands.", subject->path);
    size_t line = 1;
    size_t column = 1;
    for (const char *at = reader.start; at < reader.at; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xC0) != 0x80);
    }
    return verdict_of(VERDICT_INVALID, "%s:%zu:%zu: expected %s.", subject->path, line, column, reader.wanted);
}
