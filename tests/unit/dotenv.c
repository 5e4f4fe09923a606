#include "base/dotenv.h"

static const struct {
    const char *text;
    const char *value; /* of K; NULL if its line has a problem */
    const char *written;
    unsigned line;
} cases[] = {
    { "K=v", "v", "v", 1 },
    { "\uFEFFK=v\r\n", "v", "v", 1 },
    { "# note\r\r  export K = v  \r", "v", "v", 3 },
    { "\n\nK=a b # note\n", "a b", "a b", 3 },
    { "K=a#b", "a#b", "a#b", 1 },
    { "K=#b", "#b", "#b", 1 },
    { "K= # note", "", "", 1 },
    { "K=\n", "", "", 1 },
    { "K=\u00A0v\u00A0", "v", "v", 1 },
    { "K=a=b", "a=b", "a=b", 1 },
    { "K=$HOME", "$HOME", "$HOME", 1 },
    { "K=\"a # b\" # note", "a # b", "\"a # b\"", 1 },
    { "K=\"a\\\"b\\\\c\\nd\\q\"", "a\"b\\c\nd\\q", "\"a\\\"b\\\\c\\nd\\q\"", 1 },
    { "K='a\\nb'", "a\\nb", "'a\\nb'", 1 },
    { "A=\"one\r\ntwo\"\r\nK=v", "v", "v", 3 },
    { "A=\"open\nK=v", "v", "v", 2 },
    { "K=\"open", NULL, NULL, 1 },
    { "K=\"ends in\\", NULL, NULL, 1 },
    { "K=\"a\"b", NULL, NULL, 1 },
    { "K: v", NULL, NULL, 1 },
};

static void test_last_entry(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].text);
        g_autoptr(GArray) entries = dotenv_parse(cases[i].text, strlen(cases[i].text));
        const DotenvEntry *entry = &g_array_index(entries, DotenvEntry, entries->len - 1);
        g_autofree char *written =
            entry->problem ? NULL : g_strndup(cases[i].text + entry->start, entry->end - entry->start);
        g_assert_cmpstr(entry->key, ==, "K");
        g_assert_cmpstr(entry->value, ==, cases[i].value);
        g_assert_cmpstr(written, ==, cases[i].written);
        g_assert_cmpuint(entry->line, ==, cases[i].line);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/dotenv/last-entry", test_last_entry);
    return g_test_run();
}
