#include "gateway/tools/redis/images.h"

#include <malloc.h>

/* The replies take more memory than the states that are made of them. */
#define KEYS_TO_A_READING 2500
/* The server's measure of a key is an estimate, which dumps may pass by this much. */
#define DUMP_BYTES_MAX (IMAGES_BYTES_LIMIT * 3 / 2)
/* So many leave the heap with small holes, which malloc does not give back unasked. */
#define KEYS_WORTH_A_TRIM 1000

struct Images {
    GPtrArray *list;
    GHashTable *set;
};

static guint image_hash(const void *data)
{
    const Image *image = data;
    g_autoptr(GBytes) key = g_bytes_new_static(json_string_value(image->key), json_string_length(image->key));
    return g_bytes_hash(key) + (guint)image->db;
}

static gboolean image_equal(const void *first, const void *second)
{
    const Image *one = first, *other = second;
    return one->db == other->db && json_equal(one->key, other->key);
}

static void image_free(void *data)
{
    Image *image = data;
    json_decref(image->key);
    state_unref(image->before);
    state_unref(image->after);
    g_free(image);
}

Images *images_new(void)
{
    Images *images = g_new(Images, 1);
    *images = (Images){ g_ptr_array_new_with_free_func(image_free), g_hash_table_new(image_hash, image_equal) };
    return images;
}

void images_free(Images *images)
{
    bool many = images_count(images) > KEYS_WORTH_A_TRIM;
    g_hash_table_unref(images->set);
    g_ptr_array_unref(images->list);
    g_free(images);
    if (many)
        malloc_trim(0);
}

Image *images_add(Images *images, gint64 db, json_t *key)
{
    Image *image = g_hash_table_lookup(images->set, &(Image){ .db = db, .key = key });
    if (image)
        return image;
    image = g_new(Image, 1);
    *image = (Image){ images_count(images), db, json_incref(key) };
    g_ptr_array_add(images->list, image);
    g_hash_table_add(images->set, image);
    return image;
}

size_t images_count(const Images *images)
{
    return images->list->len;
}

Image *images_at(const Images *images, size_t index)
{
    return images && index < images_count(images) ? images->list->pdata[index] : NULL;
}

void image_set_after(Image *image, State *after)
{
    state_unref(image->after);
    image->after = after;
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

/* Returns the replies, four to a key, of which the third is its type. */
static json_t *watch_and_measure(RedisServer *server, const Images *images, GError **error)
{
    FOR_IMAGES(image, images) {
        redis_queuef(server->redis, "SELECT #", image->db);
        redis_queuef(server->redis, "WATCH %", image->key);
        redis_queuef(server->redis, "TYPE %", image->key);
        redis_queuef(server->redis, "MEMORY USAGE %", image->key);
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

/* Sets the `before` of the images from `first` on, as many as one reading takes, and adds their dumps to *bytes. */
static bool read_some(RedisServer *server, Images *images, size_t first, const json_t *facts, size_t *bytes,
                      GError **error)
{
    size_t end = MIN(first + KEYS_TO_A_READING, images_count(images));
    for (size_t at = first; at < end; at++)
        state_queue(server->redis, images_at(images, at)->db, images_at(images, at)->key,
                    redis_word(facts, 4 * at + 2));
    g_autoptr(GError) problem = NULL;
    json_auto_t *replies = redis_exchange(server->redis, IMAGES_TRAFFIC_LIMIT, &problem);
    if (!replies)
        return error_is(problem, JISR_ERROR_TOO_LARGE) ? refuse_large(error) : fail_with(error, &problem);
    for (size_t at = first; at < end; at++) {
        State *state = state_from(replies, STATE_REPLIES * (at - first), redis_word(facts, 4 * at + 2), error);
        if (!state)
            return false;
        images_at(images, at)->before = state;
        *bytes += state->dump ? g_bytes_get_size(state->dump) : 0;
    }
    return *bytes <= DUMP_BYTES_MAX || refuse_large(error);
}

bool images_capture(RedisServer *server, Images *images, GError **error)
{
    if (images_count(images) == 0)
        return true;
    json_auto_t *facts =
        images_check_count(images_count(images), error) ? watch_and_measure(server, images, error) : NULL;
    size_t bytes = 0;
    for (size_t first = 0; facts && first < images_count(images); first += KEYS_TO_A_READING)
        if (!read_some(server, images, first, facts, &bytes, error))
            return false;
    return facts != NULL;
}
