#include "gateway/tools/redis/images.h"

#include "base/mask.h"

/* An expiry is the sum of two readings, between which the server may do other work. */
#define EXPIRY_SLACK_MS 2000
/* The format's version and a checksum. */
#define DUMP_TRAILER_BYTES 10
#define HOLDS_BYTES 200
/* The replies take more memory than the states that are made of them. */
#define KEYS_TO_A_READING 2500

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

static char *to_base64(const json_t *bytes)
{
    return g_base64_encode((const guchar *)json_string_value(bytes), json_string_length(bytes));
}

json_t *images_add(json_t *images, gint64 db, const json_t *key)
{
    g_autofree char *spelled = to_base64(key);
    g_autofree char *name = g_strdup_printf("%" G_GINT64_FORMAT " %s", db, spelled);
    if (!json_object_get(images, name))
        json_object_set_new(images, name, json_pack("{s:I, s:s}", "db", (json_int_t)db, "key", spelled));
    return json_object_get(images, name);
}

json_t *image_key(const json_t *image)
{
    size_t size = 0;
    g_autofree guchar *bytes = g_base64_decode(field_text_or(image, "key", ""), &size);
    return redis_bytes(bytes, size);
}

static bool refuse_large(GError **error)
{
    return fail(
        error, JISR_ERROR_TOO_LARGE,
        "One change can save at most %d keys or %zu MiB, and nothing is changed without being saved. Name fewer "
        "keys at a time. Or, with no way back, use the application's own command through shell_run.",
        IMAGES_KEYS_LIMIT, IMAGES_BYTES_LIMIT >> 20);
}

bool images_check_count(size_t count, GError **error)
{
    return count <= IMAGES_KEYS_LIMIT || refuse_large(error);
}

gint64 redis_time(const json_t *reply)
{
    return (gint64)((guint64)redis_number(json_array_get(reply, 0)) * 1000 +
                    (guint64)redis_number(json_array_get(reply, 1)) / 1000);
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

void state_queue(Redis *redis, const json_t *image, const char *type)
{
    json_auto_t *key = image_key(image);
    redis_queuef(redis, "SELECT #", field_int(image, "db", 0));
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

json_t *state_from(const json_t *replies, size_t first, const char *type, GError **error)
{
    const json_t *time = json_array_get(replies, first + 1), *dump = json_array_get(replies, first + 3),
                 *content = json_array_get(replies, first + 4);
    gint64 left = json_integer_value(json_array_get(replies, first + 2));
    for (size_t i = 0; i < STATE_REPLIES - 1; i++)
        if (!redis_check(json_array_get(replies, first + i), error))
            return NULL;
    if (!json_is_string(dump))
        return json_object();
    const struct Reading *reading = field_text(content, "error") ? NULL : reading_of(type);
    g_autofree char *spelled = to_base64(dump);
    json_t *state = json_pack("{s:s, s:s}", "print", print_of(reading, content, dump).hex, "dump", spelled);
    field_set_text(state, "type", type);
    if (left >= 0)
        field_set_int(state, "expires_at", (gint64)((guint64)redis_time(time) + left));
    if (reading && json_is_array(content))
        field_set_format(state, "holds", "%zu elements", json_array_size(content) / reading->width);
    else if (reading && is_short_text(content))
        field_set_text(state, "holds", json_string_value(content));
    else if (reading)
        field_set_format(state, "holds", "%zu bytes", json_string_length(content));
    return state;
}

/* Returns the replies, four to a key, of which the third is its type. */
static json_t *watch_and_measure(RedisServer *server, json_t *images, GError **error)
{
    FOR_IMAGES(image, images) {
        json_auto_t *key = image_key(image);
        redis_queuef(server->redis, "SELECT #", field_int(image, "db", 0));
        redis_queuef(server->redis, "WATCH %", key);
        redis_queuef(server->redis, "TYPE %", key);
        redis_queuef(server->redis, "MEMORY USAGE %", key);
    }
    json_auto_t *replies = redis_exchange(server->redis, IMAGES_BYTES_LIMIT, error);
    guint64 bytes = 0;
    /* Some hosted servers have no MEMORY. The limit on traffic holds there too. */
    FOR_JSON(reply, replies)
        if (reply_index % 4 == 3)
            bytes += MIN((guint64)json_integer_value(reply), G_MAXUINT32);
        else if (!redis_check(reply, error))
            return NULL;
    return bytes <= IMAGES_BYTES_LIMIT || refuse_large(error) ? g_steal_pointer(&replies) : NULL;
}

/* Sets the "before" of the images from `first` on, as many as one reading takes. `room` is in bytes of dumps. */
static bool read_some(RedisServer *server, const GPtrArray *images, size_t first, const json_t *facts, gint64 *room,
                      GError **error)
{
    size_t end = MIN(first + KEYS_TO_A_READING, images->len);
    for (size_t at = first; at < end; at++)
        state_queue(server->redis, images->pdata[at], redis_word(facts, 4 * at + 2));
    g_autoptr(GError) problem = NULL;
    json_auto_t *replies = redis_exchange(server->redis, IMAGES_TRAFFIC_LIMIT, &problem);
    if (!replies)
        return error_is(problem, JISR_ERROR_TOO_LARGE) ? refuse_large(error) : fail_with(error, &problem);
    for (size_t at = first; at < end; at++) {
        json_t *state = state_from(replies, STATE_REPLIES * (at - first), redis_word(facts, 4 * at + 2), error);
        if (json_object_set_new(images->pdata[at], "before", state) < 0)
            return false;
        *room -= (gint64)json_string_length(json_object_get(state, "dump"));
    }
    return *room >= 0 || refuse_large(error);
}

bool images_capture(RedisServer *server, json_t *images, GError **error)
{
    if (json_object_size(images) == 0)
        return true;
    json_auto_t *facts =
        images_check_count(json_object_size(images), error) ? watch_and_measure(server, images, error) : NULL;
    if (!facts)
        return false;
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    FOR_IMAGES(image, images)
        g_ptr_array_add(list, image);
    gint64 room = IMAGES_TRAFFIC_LIMIT / 2;
    for (size_t first = 0; first < list->len; first += KEYS_TO_A_READING)
        if (!read_some(server, list, first, facts, &room, error))
            return false;
    return true;
}

bool state_is_expected(const json_t *state, const json_t *expected, gint64 now)
{
    gint64 expiry = field_int(state, "expires_at", 0), due = field_int(expected, "expires_at", 0);
    if (!field_text(state, "print"))
        return !field_text(expected, "print") || (due && due <= now);
    return field_is(expected, "print", field_text(state, "print")) &&
           field_is(expected, "type", field_text_or(state, "type", "")) &&
           (guint64)MAX(expiry, due) - (guint64)MIN(expiry, due) <= EXPIRY_SLACK_MS;
}
