/* No known value survives masking, and lines keep their numbers. The input is two secrets and a text around them. */
#include "base/mask.h"

#include "tests/fuzz/support/fuzz.h"

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

void fuzz_one(Input input)
{
    const char *one = take_text(&input), *other = take_text(&input), *around = take_text(&input);
    json_auto_t *secrets = json_pack("[s, s]", one, other);
    if (!secrets || !g_utf8_validate(around, -1, NULL))
        return;
    g_autoptr(Mask) mask = mask_new(secrets);
    g_autofree char *text = g_strconcat(around, one, other, around, one, NULL);
    g_autofree char *masked = mask_text(mask, text), *blanked = g_strdup(text);
    g_assert_true(g_utf8_validate(masked, -1, NULL));
    g_assert_cmpuint(count_lines(masked), ==, count_lines(text));

    bool found = mask_blank(mask, blanked, strlen(blanked));
    g_assert_true(found || g_str_equal(masked, text));
    FOR_TEXT(secret, secrets)
        g_assert_true(strlen(secret) < MASK_VALUE_LEAST || strpbrk(secret, " \t\r\n\f\v") || !strstr(blanked, secret));
    g_autoptr(GString) marked = g_string_new(NULL);
    mask_append_blanked(marked, blanked, strlen(blanked));
    /* A file keeps a lone blank, which may be a letter of its own. */
    g_assert_true(strchr(marked->str, MASK_BLANK) || g_str_equal(marked->str, masked));
}
