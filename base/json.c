#include "base/json.h"

#include "base/clock.h"

const char *field_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *field_text_or(const json_t *object, const char *key, const char *fallback)
{
    return field_text(object, key) ?: fallback;
}

gint64 field_int(const json_t *object, const char *key, gint64 fallback)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : fallback;
}

bool field_flag(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_true(value) || json_integer_value(value) != 0;
}

bool field_is(const json_t *object, const char *key, const char *text)
{
    return g_strcmp0(field_text(object, key), text) == 0;
}

void field_set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, json_from_bytes(text, strlen(text)));
}

void field_set_format(json_t *object, const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    field_set_text(object, key, text);
}

void field_set_int(json_t *object, const char *key, gint64 value)
{
    json_object_set_new(object, key, json_integer(value));
}

void field_set_flag(json_t *object, const char *key, bool value)
{
    json_object_set_new(object, key, json_boolean(value));
}

void field_copy(json_t *to, const json_t *from, ...)
{
    va_list keys;
    va_start(keys, from);
    for (const char *key; (key = va_arg(keys, const char *));) {
        json_t *value = json_object_get(from, key);
        if (value && !json_is_null(value))
            json_object_set(to, key, value);
    }
    va_end(keys);
}

void field_copy_time(json_t *to, const json_t *from, const char *key)
{
    g_autofree char *text = json_object_get(from, key) ? clock_format(field_int(from, key, 0)) : NULL;
    field_set_text(to, key, text);
}

json_t *json_from_bytes(const void *bytes, size_t size)
{
    if (size == 0)
        return json_string("");
    if (g_utf8_validate_len(bytes, size, NULL))
        return json_stringn_nocheck(bytes, size);
    g_autofree char *valid = g_utf8_make_valid(bytes, size);
    return json_string_nocheck(valid);
}

json_t *json_from_strv(const char *const *texts)
{
    json_t *array = json_array();
    for (; texts && *texts; texts++)
        json_array_append_new(array, json_from_bytes(*texts, strlen(*texts)));
    return array;
}

GStrv json_to_strv(const json_t *array)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    FOR_TEXT(text, array)
        g_strv_builder_add(builder, text);
    return g_strv_builder_end(builder);
}

bool json_has_text(const json_t *array, const char *text)
{
    FOR_TEXT(candidate, array)
        if (g_str_equal(candidate, text))
            return true;
    return false;
}

void json_add_text(json_t *array, const char *text)
{
    json_array_append_new(array, json_from_bytes(text, strlen(text)));
}

void json_add_format(json_t *array, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_add_text(array, text);
}

void json_add_once(json_t *array, const char *text)
{
    json_auto_t *item = json_from_bytes(text, strlen(text));
    if (!json_has_text(array, json_string_value(item)))
        json_array_append(array, item);
}

json_t *json_decode(const void *bytes, size_t size, GError **error)
{
    json_error_t why;
    json_t *value = json_loadb(size ? bytes : "", size, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &why);
    if (value)
        return value;
    g_autofree char *reason = g_utf8_make_valid(why.text, -1);
    if (json_error_code(&why) == json_error_null_character)
        return fail_null(error, JISR_ERROR_INVALID, "JSON text may not hold \\u0000. Send binary data as base64.");
    if (json_error_code(&why) == json_error_stack_overflow)
        return fail_null(error, JISR_ERROR_INVALID, "JSON may nest to a depth of %d. Send a flatter value.",
                         JSON_PARSER_MAX_DEPTH);
    return fail_null(error, JISR_ERROR_INVALID, "Malformed JSON at line %d, column %d: %s.", why.line, why.column,
                     reason);
}

static size_t count_values(const char *text, size_t size)
{
    size_t count = 1;
    bool quoted = false;
    for (size_t at = 0; at < size && count <= JSON_VALUES_LIMIT; at++) {
        if (text[at] == '\\')
            at++;
        else if (text[at] == '"')
            quoted = !quoted;
        else if (!quoted)
            count += text[at] == ',' || text[at] == '[' || text[at] == '{';
    }
    return count;
}

json_t *json_decode_bounded(const void *bytes, size_t size, GError **error)
{
    if (size >= JSON_VALUES_LIMIT && count_values(bytes, size) > JSON_VALUES_LIMIT)
        return fail_null(error, JISR_ERROR_TOO_LARGE, "A message may hold at most %d values. Split the call.",
                         JSON_VALUES_LIMIT);
    return json_decode(bytes, size, error);
}

json_t *json_from_error(const GError *error)
{
    json_t *object = json_pack("{s:s}", "code", error_word(error));
    field_set_text(object, "message", error->message);
    return object;
}

bool json_to_error(const json_t *object, GError **error)
{
    return fail(error, error_code_from_word(field_text(object, "code")), "%s",
                field_text_or(object, "message", "No reason was given."));
}

void json_release(void *value)
{
    json_decref(value);
}
