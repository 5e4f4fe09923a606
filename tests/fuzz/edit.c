/* On clean text an edit is a plain replacement, whatever the line ends; on any bytes it ends in a result or a reason.
 * The input is `old`, `new` and the file. */
#include "remote/runner/write/edit.h"

#include "tests/fuzz/support/fuzz.h"

/* NULL if it is refused. */
static GBytes *apply(const char *bytes, size_t size, const Edit *edit)
{
    g_autoptr(GBytes) content = g_bytes_new(bytes, size);
    g_autoptr(GError) error = NULL;
    GBytes *result = edit_apply(content, edit, &error);
    assert_explained(result, error);
    return result;
}

static void assert_yields(const char *text, const Edit *edit, const char *expected)
{
    g_autoptr(GBytes) result = apply(text, strlen(text), edit);
    g_autoptr(GBytes) wanted = expected ? g_bytes_new(expected, strlen(expected)) : NULL;
    g_assert_true(result && wanted ? g_bytes_equal(result, wanted) : !result && !wanted);
}

static void check_clean(const char *text, const Edit *edit)
{
    const char *first = strstr(text, edit->old);
    bool allowed = first && (edit->all || !strstr(first + 1, edit->old));
    g_autofree char *expected = allowed ? replaced(text, edit->old, edit->new) : NULL;
    assert_yields(text, edit, expected);
    if (!strchr(text, '\n'))
        return;
    g_autofree char *crlf = replaced(text, "\n", "\r\n");
    g_autofree char *expected_crlf = expected ? replaced(expected, "\n", "\r\n") : NULL;
    assert_yields(crlf, edit, expected_crlf);
}

void fuzz_one(Input input)
{
    const char *old = take_text(&input), *new = take_text(&input);
    if (!*old || g_str_equal(old, new) || !g_utf8_validate(old, -1, NULL) || !g_utf8_validate(new, -1, NULL))
        return;
    bool clean = g_utf8_validate_len(input.bytes, input.size, NULL) && !strchr(input.bytes, '\r') &&
                 !strchr(old, '\r') && !strchr(new, '\r');
    for (int all = 0; all < 2; all++) {
        Edit edit = { "sample", old, new, all };
        if (clean)
            check_clean(input.bytes, &edit);
        else
            g_bytes_unref(apply(input.bytes, input.size, &edit));
    }
}
