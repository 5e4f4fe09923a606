#include "chain/bundle/command.h"

#define NOT_RUN "\n\nNo !`command` in this text was run. Where you need the output of one, call shell_read."

typedef struct {
    size_t length; /* 0 if there is no placeholder here */
    unsigned word; /* from 1; 0 for the whole text */
} Placeholder;

static Placeholder placeholder_at(const char *text)
{
    if (g_str_has_prefix(text, "$ARGUMENTS"))
        return (Placeholder){ strlen("$ARGUMENTS") };
    if (g_str_has_prefix(text, "{ARGS}"))
        return (Placeholder){ strlen("{ARGS}") };
    if (text[0] == '$' && text[1] >= '1' && text[1] <= '9' && !g_ascii_isdigit(text[2]))
        return (Placeholder){ 2, text[1] - '0' };
    return (Placeholder){ 0 };
}

static unsigned count_words(const Item *command)
{
    unsigned count = 1;
    for (const char *at = command->body; *at; at++)
        count = MAX(count, placeholder_at(at).word);
    return count;
}

static json_t *hinted_arguments(const char *hint)
{
    g_autoptr(GRegex) pattern = g_regex_new("([<\\[])([A-Za-z][A-Za-z0-9_-]*)[>\\]]", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    json_auto_t *names = json_object();
    json_t *arguments = json_array();
    for (g_regex_match(pattern, hint, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *bracket = g_match_info_fetch(match, 1);
        g_autofree char *name = g_match_info_fetch(match, 2);
        if (!json_object_get(names, name))
            json_array_append_new(arguments, json_pack("{s:s,s:b}", "name", name, "required", *bracket == '<'));
        json_object_set_new(names, name, json_true());
    }
    return arguments;
}

json_t *command_arguments(const Item *command)
{
    const char *hint = field_text(command->front, "argument-hint");
    unsigned count = count_words(command);
    json_t *arguments = hinted_arguments(hint ?: "");
    if (json_array_size(arguments) == count)
        return arguments;

    json_array_clear(arguments);
    for (unsigned i = 1; i <= count; i++) {
        g_autofree char *name = count == 1 ? g_strdup(COMMAND_TEXT) : g_strdup_printf("arg%u", i);
        json_array_append_new(arguments,
                              json_pack("{s:s,s:b,s:s*}", "name", name, "required", false, "description", hint));
    }
    return arguments;
}

/* Takes one word, which quotes may hold together, off the front of `*text`. */
static char *take_word(const char **text)
{
    const char *start = *text + strspn(*text, " \t\n");
    const char *closing = *start == '"' || *start == '\'' ? strchr(start + 1, *start) : NULL;
    *text = closing ? closing + 1 : start + strcspn(start, " \t\n");
    return closing ? g_strndup(start + 1, closing - start - 1) : g_strndup(start, *text - start);
}

static bool check_given(const Item *command, const json_t *arguments, const json_t *given, GError **error)
{
    json_auto_t *names = json_pack("[s]", COMMAND_TEXT);
    FOR_JSON(argument, arguments)
        json_array_append(names, json_object_get(argument, "name"));
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)given, name, value) {
        if (json_has_text(names, name) && json_is_string(value))
            continue;
        g_autofree char *known = json_encode(names);
        return fail(error, JISR_ERROR_INVALID, "%s cannot take that `%.80s`. It takes text for %s.", command->name,
                    name, known);
    }
    return true;
}

/* The whole text, and then the value of each argument. */
static GStrv read_values(const Item *command, const json_t *given, GError **error)
{
    json_auto_t *arguments = command_arguments(command);
    if (!check_given(command, arguments, given, error))
        return NULL;
    size_t count = json_array_size(arguments);
    g_auto(GStrv) values = g_new0(char *, count + 2);
    values[0] = g_strdup(field_text_or(given, COMMAND_TEXT, ""));
    const char *rest = values[0];
    FOR_JSON(argument, arguments) {
        const char *name = field_text(argument, "name");
        char **value = &values[argument_index + 1];
        if (field_text(given, name))
            *value = g_strdup(field_text(given, name));
        else
            *value = argument_index + 1 < count ? take_word(&rest) : g_strdup(rest);
        if (!*g_strstrip(*value) && field_flag(argument, "required"))
            return fail_null(error, JISR_ERROR_INVALID, "%s needs the argument `%s`.", command->name, name);
    }
    if (!*values[0]) {
        g_free(values[0]);
        values[0] = g_strstrip(g_strjoinv(" ", values + 1));
    }
    return g_steal_pointer(&values);
}

char *command_expand(const Item *command, const json_t *given, GError **error)
{
    g_auto(GStrv) values = read_values(command, given, error);
    if (!values)
        return NULL;

    /* One pass, so that a `$1` in the user's own text stays as it is. */
    GString *text = g_string_new(NULL);
    bool placed = false;
    for (const char *at = command->body; *at;) {
        Placeholder placeholder = placeholder_at(at);
        if (placeholder.length)
            g_string_append(text, values[placeholder.word]);
        else
            g_string_append_c(text, *at);
        placed |= placeholder.length > 0;
        at += placeholder.length ?: 1;
    }
    if (!placed && *values[0])
        g_string_append_printf(text, "\n%s", values[0]);
    if (strstr(command->body, "!`"))
        g_string_append(text, NOT_RUN);
    return g_string_free(text, false);
}
