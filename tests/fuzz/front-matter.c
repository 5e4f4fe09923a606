/* A bundle's file is loaded or its author is told why not, and how it was saved changes nothing. */
#include "chain/bundle/item.h"
#include "tests/fuzz/support/fuzz.h"

static Item *parse(ItemKind kind, const char *bytes, size_t size)
{
    json_auto_t *problems = json_array();
    g_autoptr(GBytes) content = g_bytes_new(bytes, size);
    Item *item = item_parse(kind, ORIGIN_PROJECT, "sample", content, &(Problems){ problems, "sample.md" });
    bool fatal = false;
    FOR_JSON(problem, problems) {
        g_assert_true(field_int(problem, "line", 0) >= 1 && field_text(problem, "problem"));
        fatal |= problem_is_fatal(problem);
    }
    g_assert_cmpint(fatal, ==, !item);
    return item;
}

void fuzz_one(Input input)
{
    ItemKind kind = take_byte(&input) % ITEM_KINDS;
    g_autoptr(Item) item = parse(kind, input.bytes, input.size);
    if (!item)
        return;
    g_assert_true(g_utf8_validate(item->text, -1, NULL) && g_str_has_suffix(item->text, item->body));
    g_assert_true(g_utf8_validate(item->description, -1, NULL));
    g_autofree char *encoded = json_encode(item->front);
    json_auto_t *decoded = json_loads(encoded, JSON_ALLOW_NUL, NULL);
    g_assert_true(json_is_object(decoded));

    if (strchr(item->text, '\r'))
        return;
    g_autofree char *crlf = replaced(item->text, "\n", "\r\n"), *saved = g_strconcat("\uFEFF", crlf, NULL);
    g_autoptr(Item) again = parse(kind, saved, strlen(saved));
    g_assert_true(again && json_equal(item->front, again->front) && g_str_equal(item->body, again->body));
}
