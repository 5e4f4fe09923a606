#include "gateway/cli/cli.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const VerbOption *const common_options = OPTIONS({ "env-file", "FILE" }, { "help" }, { "version" });

typedef struct {
    const Verb *verb; /* once its name has been read */
    GPtrArray *words; /* the name's words until then, and the arguments after */
    json_t *options;
} Parse;

static void parse_clear(Parse *parse)
{
    g_ptr_array_unref(parse->words);
    json_decref(parse->options);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parse, parse_clear)

static const VerbOption *find_option(const VerbOption *options, const char *name)
{
    for (; options && options->name; options++)
        if (g_str_equal(options->name, name))
            return options;
    return NULL;
}

/* Advances *word past the option's value, if that is a word of its own. */
static bool take_option(Parse *parse, char ***word, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(g_str_equal(**word, "-h") ? "help" : **word + 2, "=", 2);
    const VerbOption *option =
        find_option(common_options, parts[0]) ?: find_option(parse->verb ? parse->verb->options : NULL, parts[0]);
    if (!option)
        return fail(error, JISR_ERROR_INVALID, "There is no option --%s here.", parts[0]);
    if (!option->value) {
        field_set_flag(parse->options, option->name, true);
        return !parts[1] || fail(error, JISR_ERROR_INVALID, "--%s takes no value.", option->name);
    }
    if (json_object_get(parse->options, option->name))
        return fail(error, JISR_ERROR_INVALID, "--%s was given twice.", option->name);
    const char *value = parts[1] ?: *++*word;
    field_set_text(parse->options, option->name, value);
    return value || fail(error, JISR_ERROR_INVALID, "--%s needs its %s.", option->name, option->value);
}

static void take_word(Parse *parse, char *word)
{
    g_ptr_array_add(parse->words, word);
    if (parse->verb)
        return;
    g_autofree char *name = g_strjoinv(" ", (char **)parse->words->pdata);
    FOR_VERB(verb)
        if (g_str_equal(verb->name, name))
            parse->verb = verb;
    if (parse->verb)
        g_ptr_array_set_size(parse->words, 0);
}

static bool parse_words(Parse *parse, char **words, GError **error)
{
    bool options_ended = false;
    for (char **word = words; *word; word++) {
        if (options_ended || !(g_str_has_prefix(*word, "--") || g_str_equal(*word, "-h")))
            take_word(parse, *word);
        else if (g_str_equal(*word, "--"))
            options_ended = true;
        else if (!take_option(parse, &word, error))
            return false;
    }
    if (field_flag(parse->options, "help") || field_flag(parse->options, "version"))
        return true;
    if (!parse->verb)
        return fail(error, JISR_ERROR_INVALID, parse->words->len ? "That is not a verb." : "A verb is missing.");
    if (parse->words->len < parse->verb->least || parse->words->len > parse->verb->most)
        return fail(error, JISR_ERROR_INVALID, "%s was given too %s arguments.", parse->verb->name,
                    parse->words->len < parse->verb->least ? "few" : "many");
    return true;
}

/* A pipe's reader may leave once it has seen enough. */
static bool check_output(GError **error)
{
    struct stat output;
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           (fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode)) ||
           fail(error, JISR_ERROR_FAILED, "That was done, but its output could not be written. Is the disk full?");
}

static bool run_verb(const Parse *parse, GError **error)
{
    Command command = {
        .env_file = field_text(parse->options, "env-file"),
        .words = (GStrv)parse->words->pdata,
        .options = parse->options,
    };
    g_autoptr(Settings) settings = parse->verb->unconfigured ? NULL : settings_load(command.env_file, error);
    command.settings = settings;
    return (settings || parse->verb->unconfigured) && parse->verb->run(&command, error) && check_output(error);
}

ExitStatus cli_run(char **words)
{
    g_auto(Parse) parse = { .words = g_ptr_array_new_null_terminated(4, NULL, true), .options = json_object() };
    g_autoptr(GError) error = NULL;
    bool understood = parse_words(&parse, words, &error);
    if (!understood || field_flag(parse.options, "help")) {
        g_autofree char *help = cli_help(parse.verb ? parse.verb->name : parse.words->pdata[0]);
        if (understood)
            g_print("%s", help);
        else
            g_printerr("jisr: %s\n\n%s", error->message, help);
        return understood ? EXIT_DONE : EXIT_USAGE;
    }
    if (!parse.verb || field_flag(parse.options, "version")) {
        g_print("jisr %s\n", JISR_VERSION);
        return EXIT_DONE;
    }
    if (run_verb(&parse, &error))
        return EXIT_DONE;
    if (error)
        g_message("%s", error->message);
    return EXIT_REFUSED;
}
