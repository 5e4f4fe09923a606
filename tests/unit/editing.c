/* What is done to a file's bytes: edits, settings, and the windows from which diffs are made. */
#include "remote/runner/write/edit.h"
#include "remote/runner/write/env.h"
#include "remote/runner/write/windows.h"

static GBytes *bytes_of(const char *text)
{
    return g_bytes_new_static(text, strlen(text));
}

/* `expected` is the content, or the error's word and a part of its message. */
static void assert_outcome(GBytes *result, const GError *error, const char *expected, const char *message)
{
    g_assert_cmpstr(error ? error_word(error) : g_bytes_get_data(result, NULL), ==, expected);
    if (message && !strstr(error->message, message))
        g_assert_cmpstr(error->message, ==, message);
}

static void test_edits(void)
{
    static const struct {
        const char *content, *old, *new, *expected, *message;
        bool all;
    } cases[] = {
        { "a\nb\nc", "b", "x", "a\nx\nc" },
        { "a\nb\n", "b\n", "", "a\n" },
        { "a\r\nb\r\nc\r\n", "a\nb", "x\ny", "x\r\ny\r\nc\r\n" },
        { "a\r\nb", "b", "b\nc", "a\r\nb\r\nc" },
        { "a\r\nb\r\n", "a\n", "a\nx\n", "a\r\nx\r\nb\r\n" },
        { "a\r\nb\r\n", "\nb", "\nx", "a\r\nx\r\n" },
        { "a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", "A\r\nb\nc\r\nD\n" },
        { "a\r\nb\n", "b", "x\ny", "a\r\nx\ny\n" },
        { "a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n" },
        { "a\r\nb\r\n", "a\n", "x\r\n", "x\r\nb\r\n" },
        { "a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n" },
        { "\xEF\xBB\xBFone\n", "one", "two", "\xEF\xBB\xBFtwo\n" },
        { "é è", "è", "é", "é é" },
        { "é", "é", "ĩ", "ĩ" },
        { "caf\xE9 = 1\n", "caf\uFFFD = 1", "caf\uFFFD = 2", "caf\xE9 = 2\n" },
        { "caf\xE9\n", "café", "thé glacé", "th\xE9 glac\xE9\n" },
        { "é \xFF x", "x", "ü", "é \xFF ü" },
        { "caf\xE9\n", "caf", "€", "refused", "U+20AC" },
        { "1 \xE9 1", "1 \uFFFD 1", "2 \uFFFD 2", "refused", "U+FFFD" },
        { "x\r\nx\nx", "x", "y\nz", "y\r\nz\r\ny\nz\ny\nz", .all = true },
        { "aaa", "aa", "b", "ba", .all = true },
        { "aaa", "aa", "b", "conflict", "lines 1, 1" },
        { "x\n\nx\r\nx\n", "x", "y", "conflict", "lines 1, 3, 4" },
        { "a {\n\tlisten 80;\n}\n", "a {\n  listen 80;", "", "not_found", "\n1: a {\n2: \tlisten 80;" },
        { "abc\n", "xyz", "", "not_found", "Nothing like it" },
        { "", " ", "", "not_found" },
        { "abc", "", "x", "invalid" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GBytes) content = bytes_of(cases[i].content);
        g_autoptr(GBytes) result =
            edit_apply(content, &(Edit){ "f", cases[i].old, cases[i].new, cases[i].all }, &error);
        assert_outcome(result, error, cases[i].expected, cases[i].message);
    }
}

static void test_settings(void)
{
    static const struct {
        const char *path, *content, *key, *value, *expected;
    } cases[] = {
        { "/.env", "A=1\nAB=2 # why\n", "AB", "3", "A=1\nAB=3 # why\n" },
        { "/.env", "\uFEFFexport A = \"x\ny\"\r\nB=1", "A", "two words", "\uFEFFexport A = 'two words'\r\nB=1" },
        { "/.env", "A=1\r\nB=2", "C", "", "A=1\r\nB=2\r\nC=\r\n" },
        { "/.env", "#A=0\nA=1\nA=2\n", "A", "3", "#A=0\nA=3\nA=3\n" },
        { "/.env", "A= # none\n", "A", "1", "A= 1 # none\n" },
        { "/.env", "", "A", "${DB_PASSWORD}", "A='${DB_PASSWORD}'\n" },
        { "/.env", "", "A", "it's $5\nB=\"\\", "A=\"it's \\$5\\nB=\\\"\\\\\"\n" },
        { "/.env", "B='open\n", "A", "x y", "refused" },
        { "/.env", "B='open\nC=1\nA=2\nA=3\n", "A", "it's", "refused" },
        { "/.env", "", "A=1\nB", "x", "invalid" },
        { "/c.php", "<?php\n// define('A', 0);\ndefine ( \"A\" , f('x,)', 1) /* c */ );", "A", "it's",
          "<?php\n// define('A', 0);\ndefine ( \"A\" , 'it\\'s' /* c */ );" },
        { "/c.php", "<?php define('AB', 1); define('A', 'x');", "A", "false",
          "<?php define('AB', 1); define('A', false);" },
        { "/c.php", "<?php define('DB_PASSWORD', 'x');", "DB_PASSWORD", "123", "<?php define('DB_PASSWORD', '123');" },
        { "/c.php", "<?php\r\n$t = 1;\r\n/* That's all, stop editing! */\r\n", "A", "5",
          "<?php\r\n$t = 1;\r\ndefine( 'A', 5 );\r\n/* That's all, stop editing! */\r\n" },
        { "/c.php", "<?php\nif (1) { f(); }\nrequire ABSPATH . 'wp-settings.php';", "A", "x",
          "<?php\nif (1) { f(); }\ndefine( 'A', 'x' );\nrequire ABSPATH . 'wp-settings.php';" },
        { "/c.php", "<?php\nf();", "A", "x", "<?php\ndefine( 'A', 'x' );\nf();" },
        { "/c.php", "<?php define('A', 'x", "A", "y", "refused" },
        { "/c.php", "A=1", "A", "y", "refused" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GBytes) content = bytes_of(cases[i].content);
        g_autoptr(GBytes) result = env_set(content, cases[i].path, cases[i].key, cases[i].value, &error);
        assert_outcome(result, error, cases[i].expected, NULL);
    }
}

/* The old text with each window's old bytes exchanged for its new ones. */
static char *patch(const char *old, const json_t *windows, const char *body)
{
    GString *out = g_string_new(NULL);
    gint64 line = 0;
    FOR_JSON(window, windows) {
        json_int_t old_line, old_size, new_line, new_size;
        g_assert_cmpint(json_unpack(window, "[IIII]", &old_line, &old_size, &new_line, &new_size), ==, 0);
        for (; line < old_line; line += *old++ == '\n')
            g_string_append_c(out, *old);
        g_assert_cmpmem(old, old_size, body, old_size);
        g_string_append_len(out, body + old_size, new_size);
        for (const char *end = old + old_size; old < end;)
            line += *old++ == '\n';
        body += old_size + new_size;
    }
    return g_string_free(g_string_append(out, old), false);
}

static void test_windows(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int round = 0; round < 200; round++) {
        g_autoptr(GString) old = g_string_new(NULL);
        int lines = g_rand_int_range(random, 0, round % 2 ? 8 : 8000), variety = round % 3 ? 100000 : 2;
        for (int i = 0; i < lines; i++)
            g_string_append_printf(old, "line %d\n", g_rand_int_range(random, 0, variety));
        g_autoptr(GString) new = g_string_new(old->str);
        for (int i = g_rand_int_range(random, 0, 5); i > 0; i--) {
            size_t at = g_rand_int_range(random, 0, new->len + 1), gone = g_rand_int_range(random, 0, 30);
            g_string_insert(g_string_erase(new, at, MIN(gone, new->len - at)), at, i % 2 ? "x\ny" : "");
        }
        g_autoptr(GBytes) before = bytes_of(old->str);
        g_autoptr(GBytes) after = bytes_of(new->str);
        g_autoptr(GByteArray) body = g_byte_array_new();
        json_auto_t *windows = json_array();
        g_assert_true(windows_cut(before, after, windows, body, 1 << 20));
        g_autofree char *patched = patch(old->str, windows, (const char *)body->data);
        g_assert_true(g_str_equal(patched, new->str));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/editing/only the bytes asked for change", test_edits);
    g_test_add_func("/editing/one setting changes", test_settings);
    g_test_add_func("/editing/windows hold every difference", test_windows);
    return g_test_run();
}
