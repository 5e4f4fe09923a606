/* Built from libyaml's events rather than its documents, so that a limit stops the parser at once. */
#include "chain/bundle/yaml.h"

#include <yaml.h>

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    json_t *anchors; /* name: [value, its expanded size] */
    size_t expanded;
} Reader;

static json_t *read_value(Reader *reader, unsigned depth, GError **error);

static bool next_event(Reader *reader, GError **error)
{
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return true;
    reader->event.start_mark = reader->parser.problem_mark;
    return fail(error, JISR_ERROR_INVALID, "%s", reader->parser.problem ?: "out of memory");
}

static json_t *read_scalar(Reader *reader)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    size_t size = reader->event.data.scalar.length;
    reader->expanded += size;
    if (reader->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return json_from_bytes(text, size);
    if (size == 0 || g_str_equal(text, "~") || g_ascii_strcasecmp(text, "null") == 0)
        return json_null();
    if (g_ascii_strcasecmp(text, "true") == 0 || g_ascii_strcasecmp(text, "false") == 0)
        return json_boolean(g_ascii_tolower(*text) == 't');
    json_t *number = g_ascii_isdigit(*text) || *text == '-' ? json_decode(text, size, NULL) : NULL;
    return number ?: json_from_bytes(text, size);
}

static json_t *read_sequence(Reader *reader, unsigned depth, GError **error)
{
    json_auto_t *array = json_array();
    while (next_event(reader, error)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return g_steal_pointer(&array);
        json_t *value = read_value(reader, depth + 1, error);
        if (!value)
            return NULL;
        json_array_append_new(array, value);
    }
    return NULL;
}

static json_t *read_mapping(Reader *reader, unsigned depth, GError **error)
{
    json_auto_t *object = json_object();
    while (next_event(reader, error)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return g_steal_pointer(&object);
        if (reader->event.type != YAML_SCALAR_EVENT)
            return fail_null(error, JISR_ERROR_INVALID, "a key is not text");
        g_autofree char *key = g_strdup((const char *)reader->event.data.scalar.value);
        if (json_object_get(object, key))
            return fail_null(error, JISR_ERROR_INVALID, "`%s` is given twice", key);
        reader->expanded += strlen(key);
        json_t *value = next_event(reader, error) ? read_value(reader, depth + 1, error) : NULL;
        if (!value)
            return NULL;
        json_object_set_new(object, key, value);
    }
    return NULL;
}

static json_t *read_alias(Reader *reader, GError **error)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const json_t *anchor = json_object_get(reader->anchors, name);
    if (!anchor)
        return fail_null(error, JISR_ERROR_INVALID, "*%s names no anchor", name);
    reader->expanded += json_integer_value(json_array_get(anchor, 1));
    if (reader->expanded > YAML_EXPANDED_LIMIT)
        return fail_null(error, JISR_ERROR_TOO_LARGE, "aliases expand to more than %zu KiB", YAML_EXPANDED_LIMIT >> 10);
    return json_deep_copy(json_array_get(anchor, 0));
}

/* Reads the value that the present event begins. */
static json_t *read_value(Reader *reader, unsigned depth, GError **error)
{
    if (depth > YAML_DEPTH_LIMIT)
        return fail_null(error, JISR_ERROR_TOO_LARGE, "values are nested more than %d deep", YAML_DEPTH_LIMIT);

    const yaml_event_t *event = &reader->event;
    size_t before = reader->expanded++;
    g_autofree char *anchor = NULL;
    json_t *value = NULL;
    switch (event->type) {
    case YAML_ALIAS_EVENT:
        return read_alias(reader, error);
    case YAML_SCALAR_EVENT:
        anchor = g_strdup((const char *)event->data.scalar.anchor);
        value = read_scalar(reader);
        break;
    case YAML_SEQUENCE_START_EVENT:
        anchor = g_strdup((const char *)event->data.sequence_start.anchor);
        value = read_sequence(reader, depth, error);
        break;
    case YAML_MAPPING_START_EVENT:
        anchor = g_strdup((const char *)event->data.mapping_start.anchor);
        value = read_mapping(reader, depth, error);
        break;
    default:
        return json_null();
    }
    if (value && anchor)
        json_object_set_new(reader->anchors, anchor,
                            json_pack("[O,I]", value, (json_int_t)(reader->expanded - before)));
    return value;
}

static json_t *read_document(Reader *reader, GError **error)
{
    do {
        if (!next_event(reader, error))
            return NULL;
    } while (reader->event.type == YAML_STREAM_START_EVENT || reader->event.type == YAML_DOCUMENT_START_EVENT);
    json_auto_t *value = read_value(reader, 0, error);
    /* Stray text after the value is noticed only at the event that follows the document's end. */
    if (!value || !next_event(reader, error) || !next_event(reader, error))
        return NULL;
    return g_steal_pointer(&value);
}

json_t *yaml_to_json(const char *text, size_t size, unsigned *ret_line, GError **error)
{
    json_auto_t *anchors = json_object();
    Reader reader = { .anchors = anchors };
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, size);
    json_t *value = read_document(&reader, error);
    *ret_line = reader.event.start_mark.line + 1;
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return value;
}
