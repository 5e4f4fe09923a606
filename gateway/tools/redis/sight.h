/* What of Redis may be seen, and the form in which it is shown. */
#pragma once
#include "gateway/tools/call.h"
#include "gateway/tools/redis/commands.h"

/* Sessions and tokens, whose very names let one log in; and what the host's HIDE and SHOW say as "redis:PREFIX". */
bool redis_hides(const Call *call, const json_t *key);

/* Fails with JISR_ERROR_HIDDEN. */
bool redis_check_visible(const Call *call, const RedisRequest *request, GError **error);

/* A reply as true JSON. A string that is not plain UTF-8 becomes {"escaped": text with \xNN and \\}, and an integer
 * that JavaScript would round becomes a string. */
json_t *redis_show(const Call *call, const json_t *reply);

/* The same, less what the command's reply must not give away. */
json_t *redis_show_reply(const Call *call, const RedisRequest *request, json_t *reply);

/* A key's name as text, for lists and messages. A hidden key has none. */
char *redis_show_key(const Call *call, const json_t *key);
