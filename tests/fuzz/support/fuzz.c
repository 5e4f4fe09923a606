#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const guint8 *bytes, size_t size);

int LLVMFuzzerTestOneInput(const guint8 *bytes, size_t size)
{
    g_autofree char *copy = g_malloc0(size + 1);
    memcpy(copy, bytes, size);
    fuzz_one((Input){ copy, size });
    return 0;
}

static const char *take(Input *input, size_t size)
{
    const char *start = input->bytes;
    size = MIN(size, input->size);
    *input = (Input){ start + size, input->size - size };
    return start;
}

guint8 take_byte(Input *input)
{
    return *take(input, 1);
}

const char *take_text(Input *input)
{
    return take(input, strlen(input->bytes) + 1);
}

char *replaced(const char *text, const char *old, const char *new)
{
    g_auto(GStrv) parts = g_strsplit(text, old, -1);
    return g_strjoinv(new, parts);
}

void assert_explained(bool succeeded, const GError *error)
{
    g_assert_cmpint(succeeded, ==, error == NULL);
    g_assert_true(succeeded || *error->message);
}
