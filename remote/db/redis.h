/* A pipelined connection to Redis, through the runner's relay. hiredis formats and parses; the waiting is ours, so that
 * it ends by the deadline and no reply can outgrow its limit.
 *
 * Commands and replies are JSON whose strings hold any bytes, and so must not be encoded or shown as they are. A status
 * is a string, and an error is {"error": text}. */
#pragma once
#include "remote/db/endpoint.h"
#include "remote/remote.h"

typedef struct Redis Redis;

/* Costs no round trip without TLS: the login goes out with the first commands. `name`, which may be NULL, is shown by
 * CLIENT LIST. `deadline` is borrowed. */
Redis *redis_open(Remote *remote, const Endpoint *endpoint, const char *name, const Deadline *deadline, GError **error);
void redis_close(Redis *redis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Redis, redis_close)

void redis_queue(Redis *redis, const json_t *words);

/* The same for words that blanks separate. "%" stands for the next argument, a string; "#" for the next, a gint64. */
void redis_queuef(Redis *redis, const char *pattern, ...);

size_t redis_queued_bytes(const Redis *redis);

/* Sends what is queued and returns a reply for each command, in one round trip. Fails with JISR_ERROR_TOO_LARGE past
 * `limit` bytes. After any failure the connection is of no more use. */
json_t *redis_exchange(Redis *redis, size_t limit, GError **error);

/* Fails with the server's own words if `reply` is an error. */
bool redis_check(const json_t *reply, GError **error);

/* Milliseconds, from the reply to TIME. */
gint64 redis_time(const json_t *reply);

static inline json_t *redis_bytes(const void *bytes, size_t size)
{
    return json_stringn_nocheck(size ? bytes : "", size);
}

/* An integer reply, or a string that spells one. */
static inline gint64 redis_number(const json_t *reply)
{
    return json_is_string(reply) ? g_ascii_strtoll(json_string_value(reply), NULL, 10) : json_integer_value(reply);
}

/* The string at `index`, or "". */
static inline const char *redis_word(const json_t *words, size_t index)
{
    return json_string_value(json_array_get(words, index)) ?: "";
}
