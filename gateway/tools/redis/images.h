/* What keys hold, in enough detail to put it back and to tell whether it has changed.
 *
 * An image is {"db", "key": base64, "before": a state, "after"?: a state}. A state is {} for a key that is absent, or
 * {"type", "print", "expires_at"?: a time on the server's clock, "dump"?: base64 of what DUMP gave, "holds"?}.
 * The print is a hash of the content rather than of the dump, whose order changes when a table is rehashed or loaded.
 */
#pragma once
#include "gateway/tools/redis/server.h"

/* Of one change. */
#define IMAGES_KEYS_LIMIT 20000
#define IMAGES_BYTES_LIMIT ((size_t)16 << 20)
/* Each key is read twice, and the protocol adds to short elements. */
#define IMAGES_TRAFFIC_LIMIT (4 * IMAGES_BYTES_LIMIT)

/* A set of images is an object, so that each key is in it once. Returns the key's image, which it adds if need be. */
json_t *images_add(json_t *images, gint64 db, const json_t *key);
json_t *image_key(const json_t *image);

#define FOR_IMAGES(image, images)                                                                                 \
    for (json_t *image##_at = json_object_iter(images), *(image); ((image) = json_object_iter_value(image##_at)); \
         image##_at = json_object_iter_next(images, image##_at))

/* Fails with JISR_ERROR_TOO_LARGE. */
bool images_check_count(size_t count, GError **error);

/* Watches the keys, so that a later EXEC fails if anyone touches one, and sets each image's "before" to what it holds
 * now. Two round trips, and more for thousands of keys. */
bool images_capture(RedisServer *server, json_t *images, GError **error);

/* Queues the reading of a key that is expected to be absent or of this type, and makes a state of the replies. */
#define STATE_REPLIES 5
void state_queue(Redis *redis, const json_t *image, const char *type);
json_t *state_from(const json_t *replies, size_t first, const char *type, GError **error);

/* A key that has run out by itself, by the server's time `now`, is as expected. */
bool state_is_expected(const json_t *state, const json_t *expected, gint64 now);

/* From the reply to TIME. */
gint64 redis_time(const json_t *reply);
