#include "remote/runner/validate/program.h"

#include "base/text.h"
#include "remote/runner/process/command.h"
#include "remote/runner/validate/files.h"

#define PROGRAM_MILLISECONDS 40000
#define OUTPUT_BYTES ((size_t)1 << 20)
#define MESSAGE_BYTES 4000
#define LINE_BYTES 600
/* As a shell reports a program that it cannot start. */
#define STATUS_CANNOT_START 126
#define STATUS_NOT_FOUND 127

/* $0 is the copy's name. The first line of output tells where it lies. */
#define COPY_SCRIPT "cd \"$TMPDIR\" && : >.empty && cat >\"./$0\" || exit 126; pwd -P; HOME=$TMPDIR exec \"$@\""

static GRegex *compile(const char *pattern)
{
    return pattern ? g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL) : NULL;
}

bool text_has_match(const char *text, const char *pattern)
{
    g_autoptr(GRegex) regex = compile(pattern);
    return regex && g_regex_match(regex, text, 0, NULL);
}

static bool run(const Subject *subject, const Program *program, Outcome *ret_outcome, GError **error)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    if (program->copy)
        g_strv_builder_add_many(words, "sh", "-c", COPY_SCRIPT, program->copy, NULL);
    g_strv_builder_addv(words, (const char **)program->argv);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    json_auto_t *env = json_pack("{s:s, s:s, s:s}", "LC_ALL", "C.UTF-8", "COMPOSER_ALLOW_SUPERUSER", "1",
                                 "COMPOSER_DISABLE_NETWORK", "1");
    Command command = {
        .argv = (const char *const *)argv,
        .cwd = program->cwd ?: "/",
        .input = program->copy ? subject->content : program->input,
        .env = env,
        .limit = OUTPUT_BYTES,
        .exceptions = { program->blind ? NULL : WORDS("/"), program->writable, program->sockets },
    };
    Deadline deadline = command_patience(subject->scene->deadline, PROGRAM_MILLISECONDS);
    return command_run(subject->scene->runner, &command, &deadline, ret_outcome, error);
}

/* Both streams, speaking of the subject where they spoke of its copy. */
static char *words_of(const Subject *subject, const Program *program, const Outcome *outcome)
{
    const char *out = outcome->out->str;
    size_t first = program->copy ? strcspn(out, "\n") : 0;
    g_autofree char *joined = g_strconcat(out + first, "\n", outcome->err->str, NULL);
    if (!program->copy)
        return g_steal_pointer(&joined);
    g_autofree char *folder = g_regex_escape_string(out, (int)first);
    g_autofree char *name = g_regex_escape_string(program->copy, -1);
    g_autofree char *pattern = g_strdup_printf("(?:%s/(?:\\./)?|\\./)%s", folder, name);
    g_autoptr(GRegex) copy = compile(pattern);
    return g_regex_replace_literal(copy, joined, -1, 0, subject->path, 0, NULL) ?: g_strdup("");
}

typedef enum { ABOUT_NO_FILE, ABOUT_VISIBLE, ABOUT_HIDDEN } About;

static About find_place(const Subject *subject, const GRegex *place, const char *line, char **ret_place)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!place || !g_regex_match(place, line, 0, &match))
        return ABOUT_NO_FILE;
    g_autofree char *path = g_match_info_fetch(match, 1);
    g_autofree char *number = g_match_info_fetch(match, 2);
    bool own = g_str_equal(path, subject->path);
    /* What only looks like a path may be hidden content. */
    if (!own && !g_file_test(path, G_FILE_TEST_EXISTS))
        return ABOUT_NO_FILE;
    if (ret_place)
        *ret_place = g_strdup_printf("%s:%.9s", path, number);
    return (own ? subject->hidden : file_is_hidden(subject->scene->view, path)) ? ABOUT_HIDDEN : ABOUT_VISIBLE;
}

static char *filter(const Subject *subject, const Program *program, const char *words)
{
    g_autoptr(GRegex) place = compile(program->place);
    g_autoptr(GRegex) noise = compile(program->noise);
    g_auto(GStrv) lines = g_strsplit_set(words, "\r\n", -1);
    bool wary = subject->hidden || program->reads_hidden;
    for (char **line = lines; *line && !wary; line++)
        wary = find_place(subject, place, *line, NULL) == ABOUT_HIDDEN;

    g_autoptr(GString) kept = g_string_new(NULL);
    bool dropped = false;
    for (char **line = lines; *line && kept->len < MESSAGE_BYTES; line++) {
        if (!*g_strchomp(*line) || (noise && g_regex_match(noise, *line, 0, NULL)))
            continue;
        g_autofree char *where = NULL;
        About about = wary ? find_place(subject, place, *line, &where) : ABOUT_VISIBLE;
        g_autofree char *shown = text_shorten(*line, LINE_BYTES);
        if (about == ABOUT_NO_FILE)
            dropped = true;
        else if (about == ABOUT_HIDDEN)
            g_string_append_printf(kept, "%s: the message about this line is withheld, as the file is hidden.\n",
                                   where);
        else
            g_string_append_printf(kept, "%s\n", shown);
    }
    if (dropped)
        g_string_append_printf(kept, "Some of what %s said is withheld, as it could quote a hidden file.",
                               program->argv[0]);
    return kept->len ? g_utf8_make_valid(g_strchomp(kept->str), -1) : NULL;
}

Verdict program_check(const Subject *subject, const Program *program)
{
    const char *name = program->argv[0];
    g_autofree char *found = command_find(subject->scene->runner, name);
    if (!found)
        return verdict_of(VERDICT_UNCHECKED,
                          "%s is not installed on this host. On Debian it comes with the package %s.", name,
                          program->package);
    g_auto(Outcome) outcome = { 0 };
    g_autoptr(GError) error = NULL;
    if (!run(subject, program, &outcome, &error))
        return verdict_of(error_is(error, JISR_ERROR_TIMEOUT) ? VERDICT_LATE : VERDICT_UNCHECKED, "%s", error->message);
    if (field_flag(outcome.facts, "timed_out"))
        return verdict_of(VERDICT_LATE, "%s did not finish in time.", name);

    g_autofree char *words = words_of(subject, program, &outcome);
    g_autofree char *message = filter(subject, program, words);
    int status = (int)field_int(outcome.facts, "exit_code", -1);
    if (status == 0 || text_has_match(words, program->passed))
        return (Verdict){ VERDICT_VALID, g_steal_pointer(&message) };
    if (status == STATUS_CANNOT_START || status == STATUS_NOT_FOUND || text_has_match(words, program->blocked))
        return verdict_of(VERDICT_UNCHECKED, "%s could not finish its check, as this account and in the sandbox.\n%s",
                          name, message ?: "");
    return message ? (Verdict){ VERDICT_INVALID, g_steal_pointer(&message) }
                   : verdict_of(VERDICT_INVALID, "%s ended with status %d.", name, status);
}
