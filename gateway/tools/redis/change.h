/* A change to Redis keys: their images go to the target's store, and then one MULTI makes it, unless a key was touched
 * since it was saved. Undo is such a change too. */
#pragma once
#include "gateway/tools/change/kind.h"
#include "gateway/tools/redis/saved.h"

/* Fails unless the chain's scope covers the key. */
bool redis_needs_key(Call *call, const json_t *key, GError **error);

/* Makes captured images durable as the call's change, and opens a MULTI. Give each an `after` if that is known. */
bool redis_change_begin(Call *call, RedisServer *server, const Images *images, json_t *undoes, GError **error);

/* Returns the replies to what was queued since. Fails with JISR_ERROR_OUTCOME_UNKNOWN if no answer came. */
json_t *redis_change_commit(RedisServer *server, GError **error);

/* Adds "keys", which tells what the first images held before and after. */
void redis_change_describe(const Call *call, const Images *images, json_t *result);

extern const ChangeKind change_kind_redis;
