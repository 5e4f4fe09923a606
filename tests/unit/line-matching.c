#include "base/fd.h"
#include "remote/runner/read/literal.h"
#include "remote/runner/read/scan.h"

#include <sys/mman.h>

#define ROUNDS 3000

static void test_required_text(void)
{
    static const char *const cases[][2] = {
        { "\\w+Invoice\\(", "Invoice(" },
        { "colou?r", "colo" },
        { "abc{0,2}d", "ab" },
        { "ab+cde", "cde" },
        { "(longest|x)ab", "ab" },
        { "[]abcd]x[^\\]yz]", "x" },
        { "one|\\d+two|", "one,two," },
        { "(?i)word", "" },
        { "\\x41BC", "" },
        { "[[:alpha:]]abc", "" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(GStrv) literals = literals_required_by(cases[i][0]);
        g_autofree char *text = literals ? g_strjoinv(",", literals) : g_strdup("");
        g_assert_cmpstr(text, ==, cases[i][1]);
    }
}

static char *random_text(GRand *random, const char *const *parts, int kinds, int most)
{
    GString *text = g_string_new(NULL);
    for (int count = g_rand_int_range(random, 1, most); count > 0; count--)
        g_string_append(text, parts[g_rand_int_range(random, 0, kinds)]);
    return g_string_free(text, false);
}

static char *lines_by_scan(const Pattern *pattern, const char *text)
{
    auto_fd int fd = memfd_create("text", MFD_CLOEXEC);
    g_assert_true(fd_write_all(fd, text, strlen(text)));
    Deadline deadline = deadline_in(600);
    g_autoptr(Matcher) matcher = matcher_new(pattern, &deadline);
    Scanner scanner = { .matcher = matcher, .deadline = &deadline, .most = G_MAXSIZE, .bytes = G_MAXSIZE };
    json_auto_t *rows = scan_file(&scanner, fd, strlen(text), 0, NULL);
    line_reader_clear(&scanner.reader);
    GString *numbers = g_string_new(NULL);
    FOR_JSON(row, rows)
        g_string_append_printf(numbers, "%d ", (int)field_int(row, "line", 0));
    return g_string_free(numbers, false);
}

static char *lines_one_by_one(const GRegex *regex, const char *text)
{
    GString *numbers = g_string_new(NULL);
    g_auto(GStrv) lines = g_regex_split_simple("\r?\n", text, 0, 0);
    for (int i = 0; lines[i] && (lines[i][0] || lines[i + 1]); i++)
        if (g_regex_match(regex, lines[i], 0, NULL))
            g_string_append_printf(numbers, "%d ", i + 1);
    return g_string_free(numbers, false);
}

/* Matching whole blocks, and looking for required text first, must change no answer. */
static void test_agrees_with_line_by_line(void)
{
    static const char *const atoms[] = { "a",   "b",   "abc", "cab", "é",     "\\.", ".",       "\\s", "\\w",   "\\W",
                                         "\\b", "\\B", "^",   "$",   "[^a]",  "*",   "+",       "?",   "{0,2}", "|",
                                         "(",   ")",   "\\z", " ",   "(a|b)", "\\D", "(?!\\s)", "|cab" };
    static const char *const words[] = { "a", "b", "c", "abc", "cab", "ABC", "é", ".", " ", "\n", "\n", "\r\n" };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *source = random_text(random, atoms, G_N_ELEMENTS(atoms), 6);
        g_autofree char *text = random_text(random, words, G_N_ELEMENTS(words), 60);
        bool any_case = round % 2;
        g_autoptr(Pattern) pattern = pattern_new(source, true, any_case, NULL, NULL);
        g_autoptr(GRegex) regex = g_regex_new(source, any_case ? G_REGEX_CASELESS : 0, 0, NULL);
        if (!pattern || !regex)
            continue;
        g_autofree char *ours = lines_by_scan(pattern, text);
        g_autofree char *theirs = lines_one_by_one(regex, text);
        g_autofree char *shown = g_strescape(text, NULL);
        if (!g_str_equal(ours, theirs))
            g_test_message("/%s/ in \"%s\"", source, shown);
        g_assert_cmpstr(ours, ==, theirs);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/line-matching/required-text", test_required_text);
    g_test_add_func("/line-matching/agrees-with-line-by-line", test_agrees_with_line_by_line);
    return g_test_run();
}
