#include "chain/bundle/front.h"

#include "base/text.h"
#include "chain/bundle/yaml.h"

#define KEY_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"

/* Always text, whatever YAML would make of `[file]` or `#ff0000`. */
static const char *const text_fields[] = { "name", "description", "argument-hint", "color", NULL };
static const char *const restrictions[] = { "permission",      "permissions", "tools",    "allowed-tools",
                                            "disallowedTools", "disable",     "disabled", NULL };

/* One top-level field with the lines that continue it. */
typedef struct {
    char *key;
    char *value; /* all that follows the colon */
    unsigned line;
} Field;

static void field_clear(void *data)
{
    Field *field = data;
    g_free(field->key);
    g_free(field->value);
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

static bool is_fence(const char *line)
{
    if (!g_str_has_prefix(line, "---"))
        return false;
    char after = line[3 + strspn(line + 3, " \t")];
    return after == '\n' || after == '\0';
}

/* The length of the key that `line` opens with, or 0. */
static size_t key_length(const char *line)
{
    size_t length = strspn(line, KEY_CHARACTERS);
    return line[length] == ':' && !g_str_has_prefix(line + length, "://") ? length : 0;
}

static bool line_has(const char *line, const char *text)
{
    return g_strstr_len(line, next_line(line) - line, text);
}

/* Lines such as `user: …` inside an <example> block belong to the description around them. */
static const char *field_end(const char *line)
{
    bool in_example = false;
    do {
        in_example = (in_example || line_has(line, "<example>")) && !line_has(line, "</example>");
        line = next_line(line);
    } while (*line && (!key_length(line) || (in_example && strstr(line, "</example>"))));
    return line;
}

static GArray *split_fields(const char *yaml, unsigned number)
{
    GArray *fields = g_array_new(false, false, sizeof(Field));
    g_array_set_clear_func(fields, field_clear);
    for (const char *line = yaml; *line;) {
        size_t length = key_length(line);
        const char *end = length ? field_end(line) : next_line(line);
        if (length) {
            Field field = { g_strndup(line, length), g_strndup(line + length + 1, end - line - length - 1), number };
            g_array_append_val(fields, field);
        }
        for (; line < end; line = next_line(line))
            number++;
    }
    return fields;
}

/* The value's lines, joined as YAML folds them. */
static json_t *plain_text(const Field *field)
{
    g_auto(GStrv) lines = g_strsplit(field->value, "\n", -1);
    g_autoptr(GString) text = g_string_new(NULL);
    for (char **line = lines; *line; line++)
        if ((line == lines || **line != '#') && *g_strstrip(*line))
            g_string_append_printf(text, "%s%s", text->len ? " " : "", *line);
    bool quoted = text->len > 1 && *text->str == '"' && strchr(text->str + 1, '"') == text->str + text->len - 1;
    return quoted ? json_stringn(text->str + 1, text->len - 2) : json_string(text->str);
}

/* Whether YAML would take part of an unquoted text for a comment. */
static bool is_cut_at_hash(const Field *field)
{
    const char *value = field->value + strspn(field->value, " \t\n");
    if (strchr("\"'|>", *value) || g_str_equal(field->key, "name"))
        return false;
    return *value == '#' || strstr(value, " #");
}

static bool is_misread_text(const Field *field, const json_t *value)
{
    if (!g_strv_contains(text_fields, field->key))
        return false;
    return is_cut_at_hash(field) || !(json_is_string(value) || json_is_null(value));
}

/* Mends the two slips that have only one meaning: tabs as indentation, and `edit:deny` without its space. */
static char *mend(const Field *field)
{
    g_autoptr(GRegex) tight =
        g_regex_new("^([ \t]+[^\\s:]+):(true|false|allow|ask|deny)[ \t]*$", G_REGEX_MULTILINE, 0, NULL);
    g_autofree char *value = g_regex_replace(tight, field->value, -1, 0, "\\1: \\2", 0, NULL);
    g_autoptr(GString) yaml = g_string_new(NULL);
    g_string_printf(yaml, "%s: %s", field->key, value);
    g_string_replace(yaml, "\t", "  ", 0);
    return g_string_free(g_steal_pointer(&yaml), false);
}

/* A block of rules that YAML has read as one string has lost its meaning. */
static bool is_misread_restriction(const Field *field, const json_t *value)
{
    if (!g_strv_contains(restrictions, field->key) || !json_is_string(value))
        return false;
    const char *text = json_string_value(value);
    if (g_str_has_prefix(field->key, "permission"))
        return !g_strv_contains(WORDS("allow", "ask", "deny"), text);
    return g_str_has_prefix(field->key, "disable") || text[strcspn(text, ":(")] == ':';
}

static json_t *read_alone(const Field *field, const Problems *problems)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *yaml = mend(field);
    unsigned line = 1;
    json_auto_t *object = yaml_to_json(yaml, strlen(yaml), &line, &error);
    json_t *value = json_object_get(object, field->key);
    if (value && !is_misread_restriction(field, value))
        return is_misread_text(field, value) ? plain_text(field) : json_incref(value);

    const char *why = error ? error->message : "it is not a rule";
    line = field->line + (error ? line - 1 : 0);
    if (g_strv_contains(restrictions, field->key) || error_is(error, JISR_ERROR_TOO_LARGE)) {
        problem_add(problems, line, "Not loaded: `%s` cannot be read (%s). Correct its YAML.", field->key, why);
        return NULL;
    }
    problem_add(problems, field->line, "`%s` is not YAML (%s) and was read as plain text. Quote it.", field->key, why);
    return plain_text(field);
}

static json_t *read_each(const GArray *fields, const Problems *problems)
{
    json_auto_t *front = json_object();
    for (unsigned i = 0; i < fields->len; i++) {
        const Field *field = &g_array_index(fields, Field, i);
        if (json_object_get(front, field->key)) {
            bool restricts = g_strv_contains(restrictions, field->key);
            problem_add(problems, field->line, "%s`%s` is given twice. Remove one.", restricts ? "Not loaded: " : "",
                        field->key);
            if (restricts)
                return NULL;
        }
        json_t *value = read_alone(field, problems);
        if (!value)
            return NULL;
        json_object_set_new(front, field->key, value);
    }
    return g_steal_pointer(&front);
}

/* YAML accepts some slips and changes their meaning. */
static bool mend_misread(json_t *front, const GArray *fields, const Problems *problems)
{
    for (unsigned i = 0; i < fields->len; i++) {
        const Field *field = &g_array_index(fields, Field, i);
        const json_t *value = json_object_get(front, field->key);
        if (!value || !(is_misread_text(field, value) || is_misread_restriction(field, value)))
            continue;
        json_t *mended = read_alone(field, problems);
        if (!mended)
            return false;
        json_object_set_new(front, field->key, mended);
    }
    return true;
}

static json_t *read_fields(const char *yaml, unsigned first_line, const Problems *problems)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) fields = split_fields(yaml, first_line);
    unsigned line = 1;
    json_auto_t *front = yaml_to_json(yaml, strlen(yaml), &line, &error);
    if (json_is_null(front))
        return json_object();
    if (json_is_object(front))
        return mend_misread(front, fields, problems) ? g_steal_pointer(&front) : NULL;
    if (fields->len > 0 && !error_is(error, JISR_ERROR_TOO_LARGE))
        return read_each(fields, problems);
    problem_add(problems, first_line + (error ? line - 1 : 0), "Not loaded: the front matter cannot be read (%s).",
                error ? error->message : "it has no `key: value` line");
    return NULL;
}

json_t *front_parse(const char *text, const char **ret_body, const Problems *problems)
{
    unsigned blank_lines = strspn(text, "\n");
    if (!is_fence(text + blank_lines)) {
        *ret_body = text;
        return json_object();
    }

    const char *start = next_line(text + blank_lines), *end = start;
    while (*end && !is_fence(end))
        end = next_line(end);
    if (!*end) {
        problem_add(problems, blank_lines + 1, "Not loaded: the front matter never ends. Close it with a `---` line.");
        return NULL;
    }
    if ((size_t)(end - start) > FRONT_MATTER_LIMIT) {
        problem_add(problems, blank_lines + 1, "Not loaded: the front matter is over %zu KiB.",
                    FRONT_MATTER_LIMIT >> 10);
        return NULL;
    }
    g_autofree char *yaml = g_strndup(start, end - start);
    *ret_body = next_line(end);
    return read_fields(yaml, blank_lines + 2, problems);
}

unsigned front_line(const char *text, const char *key)
{
    unsigned number = 1;
    for (const char *line = text; *line; line = next_line(line), number++)
        if (key_length(line) == strlen(key) && g_str_has_prefix(line, key))
            return number;
    return 1;
}
