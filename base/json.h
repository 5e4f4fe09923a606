/* Short, total accessors over jansson. A getter takes a NULL or mistyped object or field as absent, so it is
 * safe on untrusted input; a setter never drops a field for its encoding. */
#pragma once
#include "base/error.h"

#include <jansson.h>

/* Visit each element of an array, or each string in it. A NULL array is empty. */
#define FOR_JSON(item, array)                                                                  \
    for (json_t *item##_array = (json_t *)(array), *(item); item##_array; item##_array = NULL) \
        for (size_t item##_index = 0; ((item) = json_array_get(item##_array, item##_index)); item##_index++)
#define FOR_TEXT(text, array)    \
    FOR_JSON(text##_item, array) \
        for (const char *(text) = json_string_value(text##_item); (text); (text) = NULL)

const char *field_text(const json_t *object, const char *key);
const char *field_text_or(const json_t *object, const char *key, const char *fallback);
gint64 field_int(const json_t *object, const char *key, gint64 fallback);
/* True for `true` and for a non-zero integer, which is how SQLite spells it. */
bool field_flag(const json_t *object, const char *key);
bool field_is(const json_t *object, const char *key, const char *text);

/* NULL text sets nothing. Bytes that are not UTF-8 become U+FFFD. */
void field_set_text(json_t *object, const char *key, const char *text);
void field_set_format(json_t *object, const char *key, const char *format, ...) G_GNUC_PRINTF(3, 4);
void field_set_int(json_t *object, const char *key, gint64 value);
void field_set_flag(json_t *object, const char *key, bool value);
/* Shares the fields of `from` that the NULL-terminated keys name, where they are present and not null. */
void field_copy(json_t *to, const json_t *from, ...) G_GNUC_NULL_TERMINATED;
/* Copies a stored time, if `from` has it, as clock_format spells it. The two objects may be the same. */
void field_copy_time(json_t *to, const json_t *from, const char *key);

/* A string for display: NUL and bytes that are not UTF-8 become U+FFFD. */
json_t *json_from_bytes(const void *bytes, size_t size);
json_t *json_from_strv(const char *const *texts);
GStrv json_to_strv(const json_t *array);
bool json_has_text(const json_t *array, const char *text);
/* Each appends a string for display; the last only if the array does not have it. */
void json_add_text(json_t *array, const char *text);
void json_add_format(json_t *array, const char *format, ...) G_GNUC_PRINTF(2, 3);
void json_add_once(json_t *array, const char *text);

/* Compact text of any value. */
char *json_encode(const json_t *value);
void json_encode_to(GString *out, const json_t *value);
/* The same with sorted keys, for comparing and hashing. */
char *json_encode_sorted(const json_t *value);
/* Refuses repeated keys and \u0000. Fails with JISR_ERROR_INVALID. */
json_t *json_decode(const void *bytes, size_t size, GError **error);
/* The same for what a client sends. Parsed, a value can take a hundred times the room of its text, so their number
 * is checked first; a list or an object counts twice. */
#define JSON_VALUES_LIMIT 500000
json_t *json_decode_bounded(const void *bytes, size_t size, GError **error);

/* An error as {"code": word, "message": text}, and back; the latter yields false. */
json_t *json_from_error(const GError *error);
bool json_to_error(const json_t *object, GError **error);

/* json_decref as a GDestroyNotify. */
void json_release(void *value);
