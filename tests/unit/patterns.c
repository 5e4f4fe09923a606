#include "remote/runner/access/patterns.h"

#include <glib/gstdio.h>

#define ROUNDS 150

static void test_table(void)
{
    static const struct {
        const char *list, *path;
        bool is_folder, covered;
    } cases[] = {
        { "*.log", "a/b.log", false, true },      { "*.log", "a/b.logs", false, false },
        { "/top", "a/top", false, false },        { "/top", "top/a", false, true },
        { "build/", "build", false, false },      { "build/", "a/build/x", false, true },
        { "a/*.c", "a/b/c.c", false, false },     { "a/**/c", "a/c", false, true },
        { "a/**/c", "a/x/y/c", false, true },     { "a/**", "a", true, false },
        { "a/**", "a/b", false, true },           { "*.log\n!keep.log", "keep.log", false, false },
        { "a/\n!a/keep", "a/keep", false, true }, { "# note", "# note", false, false },
        { "\\#note", "#note", false, true },      { "name  ", "name", false, true },
        { "name\\ ", "name ", false, true },      { "\xEF\xBB\xBFone\r\ntwo\r\n", "one", false, true },
        { "[[:digit:]]x", "1x", false, true },    { "Name", "name", false, false },
        { "/\n!\n\n", "a", true, false },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Patterns) patterns = patterns_new(PATTERNS_EXACT_CASE);
        patterns_add_lines(patterns, cases[i].list);
        if (patterns_cover(patterns, cases[i].path, cases[i].is_folder) != cases[i].covered)
            g_test_fail_printf("\"%s\" is wrong about %s", cases[i].list, cases[i].path);
    }
}

static void test_many_stars_stay_quick(void)
{
    g_autoptr(Patterns) patterns = patterns_new(PATTERNS_ANY_CASE);
    patterns_add(patterns, "*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b*");
    patterns_add(patterns, "**/a/**/a/**/a/**/a/**/a/**/a/**/a/**/a/**/b/*");
    g_autoptr(GString) path = g_string_new(NULL);
    for (int i = 0; i < 100; i++)
        g_string_append(path, "a/");
    g_autofree char *name = g_strnfill(250, 'a');
    g_assert_false(patterns_cover(patterns, g_string_append(path, name)->str, false));
}

static char *run(const char *folder, const char *script)
{
    const char *argv[] = { "sh", "-c", script, NULL };
    char *output = NULL;
    g_assert_true(
        g_spawn_sync(folder, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, NULL, NULL, NULL));
    return output;
}

static char *random_list(GRand *random)
{
    static const char *const steps[] = { "a",  "b", "ab",   "A",    "x.c", "*",      "**",  "*.c",    "a*",
                                         "*b", "?", "[ab]", "[!a]", "a?",  "[a-b]*", "\\a", "*.[ch]", "y b" };
    GString *list = g_string_new(NULL);
    for (int lines = g_rand_int_range(random, 1, 5); lines > 0; lines--) {
        g_string_append(list, g_rand_int_range(random, 0, 4) ? "" : "!");
        g_string_append(list, g_rand_int_range(random, 0, 4) ? "" : "/");
        for (int count = g_rand_int_range(random, 1, 4); count > 0; count--) {
            g_string_append(list, steps[g_rand_int_range(random, 0, G_N_ELEMENTS(steps))]);
            g_string_append(list, count > 1 || !g_rand_int_range(random, 0, 4) ? "/" : "");
        }
        g_string_append(list, g_rand_int_range(random, 0, 6) ? "\n" : " \r\n");
    }
    return g_string_free(list, false);
}

static void test_agrees_with_git(void)
{
    g_autofree char *folder = g_dir_make_tmp("jisr-patterns-XXXXXX", NULL);
    g_autofree char *listed = run(folder, "git init -q . && mkdir -p a/a/b a/b/a b/ab A && for d in . a a/a a/a/b a/b "
                                          "a/b/a b b/ab; do touch $d/x.c $d/z $d/bb \"$d/y b\"; done; "
                                          "find * | tee .git/paths");
    g_auto(GStrv) paths = g_strsplit(g_strchomp(listed), "\n", -1);
    g_assert_cmpuint(g_strv_length(paths), >, 30);
    g_autofree char *file = g_build_filename(folder, ".gitignore", NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *list = random_list(random);
        g_file_set_contents_full(file, list, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
        bool any_case = round % 2;
        g_autofree char *command = g_strdup_printf(
            "git -c core.excludesFile= -c core.ignoreCase=%d check-ignore --stdin <.git/paths", any_case);
        g_autofree char *theirs = run(folder, command);
        g_autoptr(Patterns) patterns = patterns_new(any_case ? PATTERNS_ANY_CASE : PATTERNS_EXACT_CASE);
        patterns_add_lines(patterns, list);
        g_autoptr(GString) ours = g_string_new(NULL);
        for (char **path = paths; *path; path++) {
            g_autofree char *whole = g_build_filename(folder, *path, NULL);
            if (patterns_cover(patterns, *path, g_file_test(whole, G_FILE_TEST_IS_DIR)))
                g_string_append_printf(ours, "%s\n", *path);
        }
        if (!g_str_equal(ours->str, theirs))
            g_test_message("The list was:\n%s", list);
        g_assert_cmpstr(ours->str, ==, theirs);
        g_unlink(file);
    }
    g_free(run(folder, "rm -r \"$PWD\""));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/patterns/table", test_table);
    g_test_add_func("/patterns/many-stars-stay-quick", test_many_stars_stay_quick);
    g_test_add_func("/patterns/agrees-with-git", test_agrees_with_git);
    return g_test_run();
}
