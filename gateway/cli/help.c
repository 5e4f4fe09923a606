#include "gateway/cli/cli.h"

static char *synopsis(const Verb *verb)
{
    return g_strchomp(g_strjoin(" ", verb->name, verb->arguments, NULL));
}

static void append_overview(GString *out)
{
    g_string_append(out, "Usage: jisr [--env-file FILE] VERB\n\n");
    FOR_VERB(verb) {
        g_autofree char *line = synopsis(verb);
        g_string_append_printf(out, "  %-28s %s\n", line, verb->about);
    }
    g_string_append(out, "\nSettings come from the environment, then from FILE, ./.env or /etc/jisr/jisr.env.\n"
                         "`jisr VERB --help` shows a verb's options, and `jisr --version` the version.\n"
                         "Exit status: 0 done, 1 failed or refused, 2 usage.\n");
}

static void append_verb(GString *out, const Verb *verb)
{
    g_autofree char *line = synopsis(verb);
    g_string_append_printf(out, "%sUsage: jisr [--env-file FILE] %s%s\n%s\n", out->len ? "\n" : "", line,
                           verb->options ? " [OPTIONS]" : "", verb->about);
    for (const VerbOption *option = verb->options; option && option->name; option++) {
        g_autofree char *spelling = g_strjoin(" ", option->name, option->value, NULL);
        g_string_append_printf(out, "  --%-22s %s\n", spelling, option->about);
    }
}

char *cli_help(const char *topic)
{
    GString *out = g_string_new(NULL);
    FOR_VERB(verb)
        if (topic && g_str_has_prefix(verb->name, topic) && strchr(" ", verb->name[strlen(topic)]))
            append_verb(out, verb);
    if (out->len == 0)
        append_overview(out);
    return g_string_free(out, false);
}
