#include "gateway/tools/redis/state.h"

#include "base/mask.h"

/* An expiry is the sum of two readings, between which the server may do other work. */
#define EXPIRY_SLACK_MS 2000
/* The format's version and a checksum. */
#define DUMP_TRAILER_BYTES 10
#define HOLDS_BYTES 200

/* Any other type is known by its dump. */
static const struct Reading {
    const char *type, *command;
    size_t width; /* replies to an element */
    bool ordered;
} readings[] = {
    { "string", "GET %", 1, true },
    { "list", "LRANGE % 0 -1", 1, true },
    { "zset", "ZRANGE % 0 -1 WITHSCORES", 2, true },
    { "hash", "HGETALL %", 2, false },
    { "set", "SMEMBERS %", 1, false },
};

static const struct Reading *reading_of(const char *type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(readings); i++)
        if (g_strcmp0(readings[i].type, type) == 0)
            return &readings[i];
    return NULL;
}

State *state_new(void)
{
    return g_rc_box_new0(State);
}

static void state_clear(void *data)
{
    State *state = data;
    g_bytes_unref(state->dump);
    g_free(state->holds);
}

void state_unref(void *state)
{
    if (state)
        g_rc_box_release_full(state, state_clear);
}

static int compare_digests(const void *a, const void *b)
{
    return strcmp(((const Digest *)a)->hex, ((const Digest *)b)->hex);
}

static Digest print_of(const struct Reading *reading, const json_t *content, const json_t *dump)
{
    if (!reading)
        return digest_of(json_string_value(dump),
                         MAX(json_string_length(dump), DUMP_TRAILER_BYTES) - DUMP_TRAILER_BYTES);
    if (json_is_string(content))
        return digest_of(json_string_value(content), json_string_length(content));
    g_autoptr(GArray) elements = g_array_new(false, false, sizeof(Digest));
    for (size_t i = 0; i < json_array_size(content); i += reading->width) {
        g_autoptr(Digester) digester = digester_new();
        for (size_t part = i; part < i + reading->width; part++) {
            guint64 size = GUINT64_TO_LE(json_string_length(json_array_get(content, part)));
            digester_add(digester, &size, sizeof size);
            digester_add(digester, redis_word(content, part), GUINT64_FROM_LE(size));
        }
        Digest digest = digester_finish(digester);
        g_array_append_val(elements, digest);
    }
    if (!reading->ordered)
        g_array_sort(elements, compare_digests);
    return digest_of(elements->data, elements->len * sizeof(Digest));
}

void state_queue(Redis *redis, gint64 db, const json_t *key, const char *type)
{
    redis_queuef(redis, "SELECT #", db);
    redis_queuef(redis, "TIME");
    redis_queuef(redis, "PTTL %", key);
    redis_queuef(redis, "DUMP %", key);
    redis_queuef(redis, reading_of(type) ? reading_of(type)->command : "TYPE %", key);
}

/* A write that holds the marker is refused, and a value's own text must not keep it from being saved. */
static bool is_short_text(const json_t *value)
{
    const char *text = json_string_value(value);
    size_t size = json_string_length(value);
    return text && size <= HOLDS_BYTES && g_utf8_validate_len(text, size, NULL) && !strstr(text, MASK_MARKER);
}

State *state_from(const json_t *replies, size_t first, const char *type, GError **error)
{
    json_t *time = json_array_get(replies, first + 1), *dump = json_array_get(replies, first + 3),
           *content = json_array_get(replies, first + 4);
    gint64 left = json_integer_value(json_array_get(replies, first + 2));
    for (size_t i = 0; i < STATE_REPLIES - 1; i++)
        if (!redis_check(json_array_get(replies, first + i), error))
            return NULL;
    State *state = state_new();
    if (!json_is_string(dump))
        return state;
    const struct Reading *reading = field_text(content, "error") ? NULL : reading_of(type);
    state->print = print_of(reading, content, dump);
    g_strlcpy(state->type, type, sizeof state->type);
    state->expires_at = left >= 0 ? (gint64)((guint64)redis_time(time) + left) : 0;
    state->dump =
        g_bytes_new_with_free_func(json_string_value(dump), json_string_length(dump), json_release, json_incref(dump));
    if (reading && json_is_array(content))
        state->holds = g_strdup_printf("%zu elements", json_array_size(content) / reading->width);
    else if (reading && is_short_text(content))
        state->holds = g_strdup(json_string_value(content));
    else if (reading)
        state->holds = g_strdup_printf("%zu bytes", json_string_length(content));
    return state;
}

bool state_is_expected(const State *state, const State *expected, gint64 now)
{
    if (!expected || state_is_absent(expected))
        return state_is_absent(state);
    gint64 expiry = state->expires_at, due = expected->expires_at;
    if (state_is_absent(state))
        return due && due <= now;
    return g_str_equal(state->print.hex, expected->print.hex) && g_str_equal(state->type, expected->type) &&
           (guint64)MAX(expiry, due) - (guint64)MIN(expiry, due) <= EXPIRY_SLACK_MS;
}
