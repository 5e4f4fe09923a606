#include "remote/runner/write/env.h"

#include "base/dotenv.h"

#define KEY_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"
#define BLANKS " \t\r\n"

bool env_knows(const char *path)
{
    g_autofree char *name = g_ascii_strdown(strrchr(path, '/') ?: path, -1);
    return g_str_has_prefix(name, "/.env") || g_str_has_suffix(name, ".env") ||
           (g_str_has_prefix(name, "/wp-config") && g_str_has_suffix(name, ".php"));
}

static bool consists_of(const char *text, const char *characters)
{
    return !text[strspn(text, characters)];
}

static const char *line_end_of(const GString *text)
{
    const char *end = strpbrk(text->str, "\r\n");
    return !end || *end == '\n' ? "\n" : end[1] == '\n' ? "\r\n" : "\r";
}

static void overwrite(GString *text, size_t start, size_t end, const char *with)
{
    g_string_insert(g_string_erase(text, start, end - start), start, with);
}

static char *quoted(const char *value, char quote, const char *escaped)
{
    GString *out = g_string_append_c(g_string_new(NULL), quote);
    for (; *value; value++) {
        if (strchr(escaped, *value))
            g_string_append_c(out, '\\');
        g_string_append_c(out, *value == '\n' && strchr(escaped, '\n') ? 'n' : *value);
    }
    return g_string_free(g_string_append_c(out, quote), false);
}

/* The plainest spelling that no reader expands, so that a value cannot draw another key's secret into view. */
static char *dotenv_literal(const char *value)
{
    if (consists_of(value, KEY_CHARACTERS "./:@+,=-"))
        return g_strdup(value);
    return strpbrk(value, "'\n") || g_str_has_suffix(value, "\\") ? quoted(value, '"', "\"\\$\n")
                                                                  : quoted(value, '\'', "");
}

/* Whether the keys read as before, but for `key`. A quote that was left open earlier could swallow ours. */
static bool reads_back(const GArray *before, const GString *text, const char *key, const char *value)
{
    g_autoptr(GArray) after = dotenv_parse(text->str, text->len);
    bool found = false;
    for (guint i = 0; i < after->len; i++) {
        const DotenvEntry *entry = &g_array_index(after, DotenvEntry, i);
        bool ours = g_strcmp0(entry->key, key) == 0;
        if (ours ? g_strcmp0(entry->value, value) != 0
                 : i >= before->len || g_strcmp0(entry->value, g_array_index(before, DotenvEntry, i).value) != 0)
            return false;
        found |= ours;
    }
    return found && after->len >= before->len;
}

static bool set_dotenv(GString *text, const char *path, const char *key, const char *value, GError **error)
{
    g_autoptr(GArray) entries = dotenv_parse(text->str, text->len);
    g_autofree char *literal = dotenv_literal(value);
    bool found = false;
    unsigned bad_line = 0;
    for (guint i = entries->len; i-- > 0;) {
        const DotenvEntry *entry = &g_array_index(entries, DotenvEntry, i);
        bad_line = entry->problem ? entry->line : bad_line;
        if (entry->problem || !g_str_equal(entry->key, key))
            continue;
        found = true;
        if (text->str[entry->end] == '#')
            g_string_insert_c(text, entry->end, ' ');
        overwrite(text, entry->start, entry->end, literal);
    }
    if (!found) {
        const char *end = line_end_of(text);
        bool open = text->len && !strchr("\r\n", text->str[text->len - 1]);
        g_string_append_printf(text, "%s%s=%s%s", open ? end : "", key, literal, end);
    }
    if (reads_back(entries, text, key, value))
        return true;
    if (!bad_line)
        return fail(error, JISR_ERROR_INVALID, "The value cannot be written in a dotenv file. Leave out any CR.");
    return fail(error, JISR_ERROR_REFUSED,
                "%s has a malformed line (the first is %u), so %s cannot be set safely. Ask the owner to repair it.",
                path, bad_line, key);
}

/* Past the PHP string or comment that starts here; `at` itself if none does. */
static const char *skip_inert(const char *at)
{
    if (*at == '#' || g_str_has_prefix(at, "//"))
        return at + strcspn(at, "\r\n");
    if (at[0] == '/' && at[1] == '*') {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : at + strlen(at);
    }
    if (*at != '\'' && *at != '"')
        return at;
    const char *end = at + 1;
    while (*end && *end != *at)
        end += end[0] == '\\' && end[1] ? 2 : 1;
    return end + (*end != '\0');
}

static bool take(const char **at, const char *word)
{
    *at += strspn(*at, BLANKS);
    bool there = strncmp(*at, word, strlen(word)) == 0;
    *at += there ? strlen(word) : 0;
    return there;
}

/* Just past the last token of the argument that starts here; NULL if the call is never closed. */
static const char *argument_end(const char *at)
{
    const char *end = at;
    for (int depth = 0; *at && (depth > 0 || !strchr(",)", *at));) {
        const char *next = skip_inert(at);
        bool token = next == at ? !strchr(BLANKS, *at) : *at == '\'' || *at == '"';
        depth += (strchr("([", *at) != NULL) - (strchr(")]", *at) != NULL);
        at = MAX(next, at + 1);
        end = token ? at : end;
    }
    return *at ? end : NULL;
}

/* The start of the value in the next define() of `key` that is neither in a comment nor in a string. */
static const char *find_define(const char *at, const char *key)
{
    while (*at) {
        size_t word = strspn(at, KEY_CHARACTERS "$");
        const char *rest = at + word;
        if (word == strlen("define") && g_ascii_strncasecmp(at, "define", word) == 0 && take(&rest, "(") &&
            (take(&rest, "'") || take(&rest, "\"")) && take(&rest, key) && (take(&rest, "'") || take(&rest, "\"")) &&
            take(&rest, ","))
            return rest + strspn(rest, BLANKS);
        const char *next = skip_inert(at);
        at = next > at ? next : at + MAX(word, 1);
    }
    return NULL;
}

/* 'false' would be true in PHP, so switches go bare. So do numbers, except in place of a string or for the database. */
static char *php_literal(const char *key, const char *value, bool was_string)
{
    bool is_switch = g_ascii_strcasecmp(value, "true") == 0 || g_ascii_strcasecmp(value, "false") == 0;
    bool is_number = *value && consists_of(value, G_CSET_DIGITS) && strlen(value) < 10 && (*value != '0' || !value[1]);
    bool bare = !g_str_has_prefix(key, "DB_") && (is_switch || (is_number && !was_string));
    return bare ? g_strdup(value) : quoted(value, '\'', "'\\");
}

/* A constant must be defined before WordPress is loaded: above the comment that says so, or above the statement that
 * loads it, or else first of all. */
static const char *find_insertion(const char *opening)
{
    const char *statement = NULL;
    int depth = 0;
    for (const char *at = opening, *next; *at; at = next) {
        const char *past = skip_inert(at);
        next = MAX(past, at + 1);
        bool comment = past > at && (*at == '/' || *at == '#');
        if (!statement && comment && depth == 0 && g_strstr_len(at, next - at, "stop editing"))
            return at;
        if (!statement && !comment && !strchr(BLANKS, *at))
            statement = at;
        if (!comment && g_strstr_len(at, next - at, "wp-settings.php"))
            return statement;
        depth += (*at == '{') - (*at == '}');
        if (depth == 0 && (*at == ';' || *at == '}'))
            statement = NULL;
    }
    return opening + strspn(opening, BLANKS);
}

static bool set_php(GString *text, const char *path, const char *key, const char *value, GError **error)
{
    const char *opening = strstr(text->str, "<?php");
    if (!opening || !g_ascii_isspace(opening[strlen("<?php")]))
        return fail(error, JISR_ERROR_REFUSED, "%s does not start as a PHP file does, so %s was not set.", path, key);
    size_t first = opening + strlen("<?php") - text->str, at = first;
    for (const char *start; (start = find_define(text->str + at, key));) {
        const char *end = argument_end(start);
        if (!end)
            return fail(error, JISR_ERROR_REFUSED,
                        "The define() of %s in %s is never closed. Ask the owner to repair it.", key, path);
        g_autofree char *literal = php_literal(key, value, *start == '\'' || *start == '"');
        at = start - text->str + strlen(literal);
        overwrite(text, start - text->str, end - text->str, literal);
    }
    if (at == first) {
        g_autofree char *literal = php_literal(key, value, false);
        g_autofree char *line = g_strdup_printf("define( '%s', %s );%s", key, literal, line_end_of(text));
        g_string_insert(text, find_insertion(text->str + first) - text->str, line);
    }
    return true;
}

GBytes *env_set(GBytes *content, const char *path, const char *key, const char *value, GError **error)
{
    bool php = g_str_has_suffix(path, ".php");
    if (!*key || g_ascii_isdigit(*key) || !consists_of(key, php ? KEY_CHARACTERS : KEY_CHARACTERS ".-"))
        return fail_null(error, JISR_ERROR_INVALID,
                         "`key` must be a name such as APP_DEBUG; its value goes in `value`.");
    size_t size = 0;
    const char *bytes = content ? g_bytes_get_data(content, &size) : NULL;
    g_autoptr(GString) text = g_string_new_len(bytes ?: "", size);
    if (strlen(text->str) < text->len)
        return fail_null(error, JISR_ERROR_REFUSED, "%s is binary or UTF-16, so %s was not set.", path, key);
    if (!(php ? set_php : set_dotenv)(text, path, key, value, error))
        return NULL;
    return g_string_free_to_bytes(g_steal_pointer(&text));
}
