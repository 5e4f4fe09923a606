#include "gateway/tools/params.h"

#include <math.h>

#define ITEMS_LIMIT 10000

/* Each converter returns the value in its declared type, or NULL if it is of another. */

static json_t *to_text(json_t *value)
{
    if (json_is_integer(value))
        return json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return json_is_string(value) ? json_incref(value) : NULL;
}

static json_t *to_int(json_t *value)
{
    gint64 number = 0;
    double real = json_real_value(value);
    if (json_is_real(value) && real == trunc(real) && fabs(real) < 1e15)
        return json_integer((json_int_t)real);
    if (json_is_string(value) &&
        g_ascii_string_to_signed(json_string_value(value), 10, G_MININT64, G_MAXINT64, &number, NULL))
        return json_integer(number);
    return json_is_integer(value) ? json_incref(value) : NULL;
}

static json_t *to_flag(json_t *value)
{
    const char *text = json_string_value(value) ?: "";
    if (json_is_true(value) || g_ascii_strcasecmp(text, "true") == 0)
        return json_true();
    return json_is_false(value) || g_ascii_strcasecmp(text, "false") == 0 ? json_false() : NULL;
}

static json_t *to_object(json_t *value)
{
    return json_is_object(value) ? json_incref(value) : NULL;
}

static const struct {
    const char *schema_type; /* of the value, or of each item */
    bool list;
    json_t *(*convert)(json_t *value);
    const char *expected;
} types[] = {
    [PARAM_TEXT] = { "string", false, to_text, "a string" },
    [PARAM_INT] = { "integer", false, to_int, "a whole number" },
    [PARAM_FLAG] = { "boolean", false, to_flag, "true or false" },
    [PARAM_TEXTS] = { "string", true, to_text, "a list of strings" },
    [PARAM_INTS] = { "integer", true, to_int, "a list of whole numbers" },
    [PARAM_OBJECTS] = { "object", true, to_object, "a list of objects" },
};

#define FOR_PARAM(param, params) for (const Param *(param) = (params); (param) && (param)->name; (param)++)

const Param *params_find(const Param *params, const char *name)
{
    FOR_PARAM(param, params)
        if (g_str_equal(param->name, name))
            return param;
    return NULL;
}

static json_t *param_schema(const Param *param)
{
    json_t *schema =
        param->fields ? params_schema(param->fields) : json_pack("{s:s}", "type", types[param->type].schema_type);
    if (param->choices)
        json_object_set_new(schema, "enum", json_from_strv(param->choices));
    return types[param->type].list ? json_pack("{s:s, s:o}", "type", "array", "items", schema) : schema;
}

json_t *params_schema(const Param *params)
{
    json_t *properties = json_object();
    json_auto_t *required = json_array();
    FOR_PARAM(param, params) {
        json_object_set_new(properties, param->name, param_schema(param));
        if (param->need == REQUIRED)
            json_array_append_new(required, json_string(param->name));
    }
    return json_pack("{s:s, s:o, s:O*}", "type", "object", "properties", properties, "required",
                     json_array_size(required) ? required : NULL);
}

static json_t *refuse(const Param *param, const char *subject, const char *expected, GError **error)
{
    return fail_null(error, JISR_ERROR_INVALID, "%s needs `%s` to be %s. %s%sCall it again with that.", subject,
                     param->name, expected, param->about ?: "", param->about ? " " : "");
}

static json_t *check_choice(const Param *param, const char *subject, const char *text, GError **error)
{
    for (const char *const *choice = param->choices; *choice; choice++)
        if (g_ascii_strcasecmp(*choice, text) == 0)
            return json_string(*choice);
    g_autofree char *names = g_strjoinv(", ", (char **)param->choices);
    g_autofree char *expected = g_strconcat("one of ", names, NULL);
    return refuse(param, subject, expected, error);
}

static json_t *check_range(const Param *param, const char *subject, json_t *value, GError **error)
{
    gint64 number = json_integer_value(value);
    if (number >= param->least && (!param->most || number <= param->most))
        return json_incref(value);
    g_autofree char *expected =
        param->most ? g_strdup_printf("from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT, param->least, param->most)
                    : g_strdup_printf("at least %" G_GINT64_FORMAT, param->least);
    return refuse(param, subject, expected, error);
}

static json_t *check_one(const Param *param, const char *subject, json_t *given, GError **error)
{
    json_auto_t *value = types[param->type].convert(given);
    if (!value)
        return refuse(param, subject, types[param->type].expected, error);
    if (param->choices)
        return check_choice(param, subject, json_string_value(value), error);
    if (json_is_integer(value))
        return check_range(param, subject, value, error);
    if (!param->fields)
        return g_steal_pointer(&value);
    g_autofree char *item = g_strdup_printf("Each item of %s's `%s`", subject, param->name);
    return params_check(param->fields, item, value, error);
}

static json_t *as_list(json_t *given)
{
    json_auto_t *parsed =
        json_is_string(given) ? json_decode_bounded(json_string_value(given), json_string_length(given), NULL) : NULL;
    if (json_is_array(parsed))
        return g_steal_pointer(&parsed);
    return json_is_array(given) ? json_incref(given) : json_pack("[O]", given);
}

static json_t *check_list(const Param *param, const char *subject, json_t *given, GError **error)
{
    json_auto_t *items = as_list(given);
    if (json_array_size(items) > ITEMS_LIMIT)
        return fail_null(error, JISR_ERROR_TOO_LARGE, "%s takes at most %d items in `%s`. Split the call.", subject,
                         ITEMS_LIMIT, param->name);
    json_auto_t *checked = json_array();
    FOR_JSON(item, items)
        if (json_array_append_new(checked, check_one(param, subject, item, error)) < 0)
            return NULL;
    return g_steal_pointer(&checked);
}

static bool check_names(const Param *params, const char *subject, json_t *args, GError **error)
{
    const char *name;
    json_t *value;
    json_object_foreach(args, name, value) {
        if (params_find(params, name) || json_is_null(value))
            continue;
        g_autoptr(GString) names = g_string_new(NULL);
        FOR_PARAM(param, params)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", param->name);
        return fail(error, JISR_ERROR_INVALID, "%s has no argument `%.80s`. It takes: %s.", subject, name,
                    names->len ? names->str : "none");
    }
    return true;
}

bool params_is_blank(const json_t *given)
{
    return !given || json_is_null(given) || (json_is_string(given) && json_string_length(given) == 0);
}

/* Some models fill in every property, with "" for those that they have no use for. */
static bool is_absent(const Param *param, const json_t *given)
{
    bool takes_empty = param->type == PARAM_TEXT && !param->choices && (param->need == REQUIRED || param->may_be_empty);
    return params_is_blank(given) && !(takes_empty && json_is_string(given));
}

json_t *params_check(const Param *params, const char *subject, json_t *args, GError **error)
{
    if (args && !json_is_object(args) && !json_is_null(args))
        return fail_null(error, JISR_ERROR_INVALID, "%s takes its arguments as one JSON object.", subject);
    if (!check_names(params, subject, args, error))
        return NULL;

    json_auto_t *checked = json_object();
    FOR_PARAM(param, params) {
        json_t *given = json_object_get(args, param->name);
        if (is_absent(param, given) && param->need == OPTIONAL)
            continue;
        if (is_absent(param, given))
            return param->choices ? check_choice(param, subject, "", error) : refuse(param, subject, "given", error);
        json_t *value = (types[param->type].list ? check_list : check_one)(param, subject, given, error);
        if (json_object_set_new(checked, param->name, value) < 0)
            return NULL;
    }
    return g_steal_pointer(&checked);
}

json_t *params_recordable(const Param *params, json_t *args)
{
    json_t *copy = json_object();
    FOR_PARAM(param, params)
        if (!param->secret)
            field_copy(copy, args, param->name, NULL);
    return copy;
}
