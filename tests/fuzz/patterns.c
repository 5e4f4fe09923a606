/* Ignore patterns, against a slow and plain reading of the same rules. The input is a list and a path. */
#include "remote/runner/access/patterns.h"

#include "tests/fuzz/support/fuzz.h"

#include <fnmatch.h>

/* The plain reading takes exponential time in it. */
#define DEPTH_MOST 6

static bool spans_folders(const char *step)
{
    return strlen(step) >= 2 && !step[strspn(step, "*")];
}

static bool fits(char **steps, char **parts, int flags)
{
    if (!*steps || !*parts)
        return !*steps && !*parts;
    if (!spans_folders(*steps))
        return fnmatch(*steps, *parts, flags) == 0 && fits(steps + 1, parts + 1, flags);
    return !steps[1] || fits(steps + 1, parts, flags) || (!spans_folders(steps[1]) && fits(steps, parts + 1, flags));
}

static void drop_final_spaces(char *line)
{
    char *end = line;
    for (char *at = line; *at; at++)
        if (*at != ' ')
            end = (at += at[0] == '\\' && at[1]) + 1;
    *end = '\0';
}

static bool line_fits(char *line, char **parts, bool is_folder, int flags)
{
    drop_final_spaces(line);
    if (g_str_has_suffix(line, "/")) {
        if (!is_folder)
            return false;
        line[strlen(line) - 1] = '\0';
    }
    g_auto(GStrv) steps = g_strsplit(line + (*line == '/'), "/", -1);
    return fits(steps, strchr(line, '/') ? parts : parts + g_strv_length(parts) - 1, flags);
}

static Match plain_match(const char *list, char **parts, bool is_folder, int flags)
{
    g_auto(GStrv) lines = g_strsplit(list, "\n", -1);
    Match match = MATCH_NONE;
    for (char **line = lines; *line; line++)
        if (**line != '#' && line_fits(*line + (**line == '!'), parts, is_folder, flags))
            match = **line == '!' ? MATCH_EXCEPTED : MATCH_LISTED;
    return match;
}

static void check(const char *list, const char *path, char **parts, PatternsCase letter_case)
{
    g_autofree char *crlf = replaced(list, "\n", "\r\n"), *saved = g_strconcat("\uFEFF", crlf, NULL);
    g_autoptr(Patterns) patterns = patterns_new(letter_case);
    patterns_add_lines(patterns, saved);
    g_autofree char *prefix = g_strconcat(parts[0], "/", NULL);
    for (int is_folder = 0; is_folder < 2; is_folder++) {
        Match match = patterns_match(patterns, path, is_folder);
        g_assert_cmpint(match, ==,
                        plain_match(list, parts, is_folder, letter_case == PATTERNS_ANY_CASE ? FNM_CASEFOLD : 0));
        g_assert_true(!parts[1] || patterns_match_under(patterns, prefix, path + strlen(prefix), is_folder) == match);
        g_assert_true(patterns_cover(patterns, path, is_folder) || match != MATCH_LISTED);
    }
}

void fuzz_one(Input input)
{
    const char *list = take_text(&input), *path = take_text(&input);
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    if (!*parts || g_strv_length(parts) > DEPTH_MOST || g_strv_contains((const char *const *)parts, "") ||
        strchr(list, '\r'))
        return;
    check(list, path, parts, PATTERNS_EXACT_CASE);
    check(list, path, parts, PATTERNS_ANY_CASE);
}
