/* What is kept of a change to Redis keys.
 *
 * The target's store has {"place", "container"?, "undoes"?, "images": {"DB KEY": {"db", "key", "before", "after"?}}},
 * with keys in base64. A state is {} or {"type", "print", "expires_at"?, "holds"?, "dump"?: base64}. An "after" that
 * was learned only later is in the ledger's "recovery", as {"index", "type", "print", "expires_at"?}. */
#pragma once
#include "gateway/tools/redis/images.h"

typedef struct {
    json_t *head; /* all but the images */
    Images *images;
} Saved;

void saved_clear(Saved *saved);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Saved, saved_clear)

/* Makes captured images durable as the call's change. `undoes` may be NULL. */
bool saved_write(Call *call, const RedisServer *server, const Images *images, json_t *undoes, GError **error);

/* Gives the image an `after`, which it takes, that the store does not have; it is kept in the ledger with `result`. */
void saved_note(json_t *result, Image *image, State *after);

/* Fills an empty `saved`, given a row of the ledger. Fails as stored_load does. */
bool saved_load(Call *call, const json_t *change, Saved *saved, GError **error);

/* Opens the server that the change was made to. */
bool saved_reopen(Call *call, const Saved *saved, RedisServer *ret_server, GError **error);
