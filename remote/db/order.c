#include "remote/db/order.h"

/* NULL if one of them is, since that equals nothing. */
static char *values_of(const json_t *image, const json_t *names)
{
    g_autoptr(GString) values = g_string_new(NULL);
    FOR_JSON(name, names) {
        const char *literal = field_text_or(image, json_string_value(name), "NULL");
        if (g_str_equal(literal, "NULL"))
            return NULL;
        g_string_append_printf(values, "%s,", literal);
    }
    return g_string_free(g_steal_pointer(&values), false);
}

void order_tie(json_t *waits, json_t *rows, const json_t *wanted, json_t *holders, const json_t *held)
{
    json_auto_t *holder_of = json_object();
    const char *key;
    json_t *image;
    json_object_foreach(holders, key, image) {
        g_autofree char *values = values_of(image, held);
        if (values)
            field_set_text(holder_of, values, key);
    }
    json_object_foreach(rows, key, image) {
        g_autofree char *values = values_of(image, wanted);
        json_t *holder = values ? json_object_get(holder_of, values) : NULL;
        if (holder && !json_object_get(waits, key))
            json_object_set_new(waits, key, json_array());
        if (holder)
            json_array_append(json_object_get(waits, key), holder);
    }
}

static const char *first_unseen(const json_t *keys, GHashTable *seen)
{
    FOR_TEXT(key, keys)
        if (!g_hash_table_contains(seen, key))
            return key;
    return NULL;
}

json_t *order_rows(json_t *rows, const json_t *waits)
{
    json_t *order = json_array(), *unused;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GQueue path = G_QUEUE_INIT;
    const char *key;
    json_object_foreach(rows, key, unused) {
        if (g_hash_table_add(seen, (char *)key))
            g_queue_push_head(&path, (char *)key);
        while (path.length) {
            const char *earlier = first_unseen(json_object_get(waits, g_queue_peek_head(&path)), seen);
            if (earlier) {
                g_hash_table_add(seen, (char *)earlier);
                g_queue_push_head(&path, (char *)earlier);
            } else {
                json_array_append_new(order, json_string(g_queue_pop_head(&path)));
            }
        }
    }
    return order;
}
