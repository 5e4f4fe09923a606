#include "base/text.h"

static void test_shorten(void)
{
    static const struct {
        const char *text;
        size_t limit;
        const char *expected;
    } cases[] = {
        { "abc", 3, "abc" }, { "abcd", 3, "abc…" }, { "a€b", 3, "a…" }, { "a€b", 4, "a€…" }, { "€", 0, "…" }
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *shortened = text_shorten(cases[i].text, cases[i].limit);
        g_assert_cmpstr(shortened, ==, cases[i].expected);
    }
}

static void test_base64(void)
{
    static const char *const cases[][2] = {
        { "", "" },        { "YQ==", "a" }, { "YQ", "a" },   { "YW\r\nJj\n", "abc" }, { "Pz8_", "???" },
        { "Pz8/", "???" }, { "Y", NULL },   { "YQ=", NULL }, { "YQ==YQ==", NULL },    { "a,bc", NULL },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GBytes) bytes = text_from_base64(cases[i][0]);
        g_assert_cmpint(bytes != NULL, ==, cases[i][1] != NULL);
        if (bytes && cases[i][1])
            g_assert_cmpmem(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), cases[i][1], strlen(cases[i][1]));
    }
}

static void test_within(void)
{
    g_assert_true(path_within("/var/www", "/var/www"));
    g_assert_true(path_within("/var/www/a", "/var/www"));
    g_assert_true(path_within("/var", "/"));
    g_assert_false(path_within("/var/www2", "/var/www"));
    g_assert_false(path_within("/var", "/var/www"));
}

static void test_visible(void)
{
    g_autofree char *visible = text_make_visible("a\x1b[2J\u202Eb\r\n\tجسر");
    g_assert_cmpstr(visible, ==, "a<U+001B>[2J<U+202E>b<U+000D>\n\tجسر");
    g_autofree char *blanks = text_make_visible("/srv/a\u00A0b\u3164 c");
    g_assert_cmpstr(blanks, ==, "/srv/a<U+00A0>b<U+3164> c");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/text/shorten", test_shorten);
    g_test_add_func("/text/base64", test_base64);
    g_test_add_func("/text/within", test_within);
    g_test_add_func("/text/visible", test_visible);
    return g_test_run();
}
