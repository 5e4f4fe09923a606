/* A change to Redis keys: their images go to the target's store, and then one MULTI makes it, unless a key was touched
 * since it was saved. Undo is such a change too. */
#pragma once
#include "gateway/tools/change/kind.h"
#include "gateway/tools/redis/images.h"

/* Fails unless the chain's scope covers the key. */
bool redis_needs_key(Call *call, const json_t *key, GError **error);

/* Makes captured images durable as the call's change, and queues MULTI. Give each an "after" if that is known. */
bool redis_change_begin(Call *call, RedisServer *server, json_t *images, json_t *undoes, GError **error);

/* Returns the replies to what was queued since. Fails with JISR_ERROR_OUTCOME_UNKNOWN if no answer came. */
json_t *redis_change_commit(RedisServer *server, GError **error);

/* Adds "keys", which tells what the first images held before and after. */
void redis_change_describe(const Call *call, json_t *images, json_t *result);

/* Sets an "after" that the store does not have, so that it is kept in the ledger with `result`. */
void redis_change_note(json_t *result, size_t index, json_t *image, const json_t *after);

extern const ChangeKind change_kind_redis;
