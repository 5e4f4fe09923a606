/* The keys of one change, each with its state before and after. */
#pragma once
#include "gateway/tools/redis/server.h"
#include "gateway/tools/redis/state.h"

/* Of one change. */
#define IMAGES_KEYS_LIMIT 20000
#define IMAGES_BYTES_LIMIT ((size_t)16 << 20)
/* Each key is read twice, and the protocol adds to short elements. */
#define IMAGES_TRAFFIC_LIMIT (4 * IMAGES_BYTES_LIMIT)

typedef struct {
    size_t index;
    gint64 db;
    json_t *key;           /* bytes, as in remote/db/redis.h */
    State *before, *after; /* NULL while it is not known */
} Image;

/* Each key is in it once, in the order in which they were added. */
typedef struct Images Images;
Images *images_new(void);
void images_free(Images *images);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Images, images_free)

/* Returns the key's image, which it adds if need be. */
Image *images_add(Images *images, gint64 db, json_t *key);
size_t images_count(const Images *images);
/* NULL past the end, and if `images` is. */
Image *images_at(const Images *images, size_t index);

#define FOR_IMAGES(image, images) \
    for (Image * (image) = images_at(images, 0); (image); (image) = images_at(images, (image)->index + 1))

/* Takes `after`. */
void image_set_after(Image *image, State *after);

/* Fails with JISR_ERROR_TOO_LARGE. */
bool images_check_count(size_t count, GError **error);

/* Watches the keys, so that a later EXEC fails if anyone touches one, and sets each image's `before` to what it holds
 * now. Two round trips, and more for thousands of keys. */
bool images_capture(RedisServer *server, Images *images, GError **error);
