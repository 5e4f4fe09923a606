#include "gateway/tools/bound.h"

#include "base/text.h"

/* What is never worth cutting, and about what a mark costs. */
#define SMALL 80
/* Room beyond a handler's budget for the fields around what it paged. */
#define SLACK 4096

static size_t weigh(json_t *value)
{
    size_t weight = 2 + json_string_length(value) + (json_is_number(value) ? 6 : 0);
    FOR_JSON(item, value)
        weight += weigh(item);
    const char *key;
    json_t *field;
    json_object_foreach(value, key, field)
        weight += strlen(key) + 2 + weigh(field);
    return weight;
}

static json_t *cut_text(json_t *value, size_t budget)
{
    const char *text = json_string_value(value);
    size_t size = json_string_length(value);
    size_t head = text_boundary(text, size, budget / 2);
    size_t tail = text_boundary(text, size, size - budget / 2);
    return json_sprintf("%.*s\n[… %zu bytes left out …]\n%s", (int)head, text, tail - head, text + tail);
}

static json_t *cut_list(json_t *list, size_t budget)
{
    json_t *kept = json_array();
    FOR_JSON(item, list) {
        size_t weight = weigh(item);
        if (weight > budget && item_index > 0)
            break;
        json_array_append_new(kept, bound_value(item, budget));
        budget -= MIN(weight, budget);
    }
    return kept;
}

static int by_size(const void *a, const void *b)
{
    return (*(const size_t *)a > *(const size_t *)b) - (*(const size_t *)a < *(const size_t *)b);
}

/* Light fields stay whole, and the heavy ones share what is left equally. */
static json_t *cut_object(json_t *object, size_t budget)
{
    g_autoptr(GArray) weights = g_array_new(false, false, sizeof(size_t));
    const char *key;
    json_t *field;
    json_object_foreach(object, key, field)
        g_array_append_vals(weights, &(size_t){ weigh(field) }, 1);
    g_array_sort(weights, by_size);

    size_t share = budget;
    for (guint i = 0; i < weights->len; i++) {
        share = budget / (weights->len - i);
        if (g_array_index(weights, size_t, i) > share)
            break;
        budget -= g_array_index(weights, size_t, i);
    }
    json_t *kept = json_object();
    json_object_foreach(object, key, field)
        json_object_set_new(kept, key, bound_value(field, share));
    return kept;
}

json_t *bound_value(json_t *value, size_t budget)
{
    if (weigh(value) <= budget + SMALL)
        return json_incref(value);
    return (json_is_string(value) ? cut_text : json_is_array(value) ? cut_list : cut_object)(value, budget);
}

json_t *bound_result(json_t *result, size_t budget)
{
    json_auto_t *rest = json_copy(result);
    json_object_del(rest, "image");
    if (weigh(rest) <= budget + SLACK)
        return json_incref(result);

    json_t *bounded = cut_object(rest, budget);
    field_copy(bounded, result, "image", NULL);
    field_set_flag(bounded, "truncated", true);
    field_set_format(bounded, "more",
                     "The result was too long: long texts lost their middle, and long lists their end. %s",
                     field_text_or(result, "more", "Ask for a smaller part to see the rest."));
    return bounded;
}
