#include "base/json.h"

static json_t *random_text(GRand *random)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int count = g_rand_int_range(random, 0, g_rand_boolean(random) ? 20 : 9000); count > 0; count--)
        g_string_append_unichar(text, g_rand_int_range(random, 0, g_rand_boolean(random) ? 0x80 : 0xD000));
    return json_stringn(text->str, text->len);
}

static json_t *random_value(GRand *random, int depth)
{
    json_auto_t *scalars =
        json_pack("[o, I, f, b, n]", random_text(random), (json_int_t)g_rand_int(random) * G_MININT32,
                  g_rand_double_range(random, -1e300, 1e300), g_rand_boolean(random));
    if (depth == 0 || g_rand_boolean(random))
        return json_incref(json_array_get(scalars, g_rand_int_range(random, 0, json_array_size(scalars))));
    json_t *container = g_rand_boolean(random) ? json_array() : json_object();
    for (int count = g_rand_int_range(random, 0, 5); count > 0; count--) {
        json_auto_t *key = random_text(random);
        json_auto_t *item = random_value(random, depth - 1);
        json_array_append(container, item);
        json_object_set(container, json_string_value(key), item);
    }
    return container;
}

static void test_encodes_as_jansson_does(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 300; i++) {
        json_auto_t *value = random_value(random, 3);
        g_autofree char *ours = json_encode(value);
        g_autofree char *theirs = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
        g_assert_cmpstr(ours, ==, theirs);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/json/encodes-as-jansson-does", test_encodes_as_jansson_does);
    return g_test_run();
}
