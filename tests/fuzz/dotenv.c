/* Our own .env files: how a file was saved changes nothing, and a key that is set reads back with the others intact.
 * The input is a file and a value. */
#include "base/dotenv.h"

#include "gateway/settings.h"
#include "remote/runner/write/env.h"
#include "tests/fuzz/support/fuzz.h"

#define KEY "APP_KEY"

/* Every entry in one text, less those of the key `except`. */
static char *describe(const char *text, size_t size, const char *except)
{
    g_autoptr(GArray) entries = dotenv_parse(text, size);
    GString *out = g_string_new(NULL);
    size_t end = 0;
    for (guint i = 0; i < entries->len; i++) {
        const DotenvEntry *entry = &g_array_index(entries, DotenvEntry, i);
        g_assert_true(entry->problem ? !entry->value : entry->key && entry->value);
        if (!entry->problem) {
            g_assert_true(end < entry->start && entry->start <= entry->end && entry->end <= size);
            end = entry->end;
        }
        if (!except)
            g_string_append_printf(out, "%u %s ", entry->line, entry->problem ?: "");
        if (entry->value && g_strcmp0(entry->key, except) != 0)
            g_string_append_printf(out, "%s=%s\n", entry->key, entry->value);
    }
    return g_string_free(out, false);
}

static void check_saving(const char *text)
{
    g_autofree char *crlf = replaced(text, "\n", "\r\n"), *saved = g_strconcat("\uFEFF", crlf, NULL);
    g_autofree char *plain = describe(text, strlen(text), NULL), *other = describe(saved, strlen(saved), NULL);
    g_assert_cmpstr(plain, ==, other);
}

static void check_setting(const char *text, const char *value)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) before = g_bytes_new_static(text, strlen(text));
    g_autoptr(GBytes) after = env_set(before, "/.env", KEY, value, &error);
    assert_explained(after, error);
    if (!after)
        return;
    const char *bytes = g_bytes_get_data(after, NULL);
    size_t size = g_bytes_get_size(after);
    g_autofree char *others = describe(text, strlen(text), KEY), *kept = describe(bytes, size, KEY);
    g_assert_cmpstr(others, ==, kept);
    g_autofree char *all = describe(bytes, size, ""), *line = g_strdup_printf(KEY "=%s\n", value);
    g_assert_nonnull(strstr(all, line));
}

void fuzz_one(Input input)
{
    g_free(describe(input.bytes, input.size, NULL));
    const char *text = take_text(&input);
    if (!strchr(text, '\r') && !g_str_has_prefix(text, "\uFEFF"))
        check_saving(text);
    check_setting(text, take_text(&input));

    g_autoptr(GError) error = NULL;
    g_autoptr(Settings) settings = settings_parse("/nonexistent/.env", text, &error);
    assert_explained(settings, error);
    g_assert_true(!settings || (settings->hosts->len && settings->mcp_port > 0 && settings->mcp_port <= G_MAXUINT16));
}
