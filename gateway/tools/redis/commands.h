/* The Redis commands that the tools offer. The list is fixed, because the server's own flags are a poor guide: KEYS and
 * EVAL_RO are "readonly", INFO is not, and SHUTDOWN is no "write". */
#pragma once
#include "base/json.h"

/* Elements, or keys, in one read. */
#define REDIS_ITEMS_LIMIT 5000

/* Which words are keys. They start after the command's name. */
typedef enum { KEYS_NONE, KEYS_ONE, KEYS_TWO, KEYS_ALL, KEYS_PAIRED } KeyLayout;

typedef enum {
    REDIS_WRITES = 1 << 0,
    REDIS_DELETES = 1 << 1, /* none of its keys is left */
    REDIS_FLUSHES = 1 << 2,
    REDIS_BLIND = 1 << 3,  /* neither shows nor sets a value, so a hidden key may be given */
    REDIS_RANGED = 1 << 4, /* the two words after the key are positions */
} RedisFlags;

/* What in a reply may be secret. */
typedef enum { SHOWS_DATA, SHOWS_KEYS, SHOWS_PAIRS, SHOWS_SCANNED_PAIRS, SHOWS_FIELDS, SHOWS_COMMANDS } RedisShows;

typedef struct {
    const char *name; /* with its subcommand, if it has one */
    KeyLayout keys;
    RedisFlags flags;
    const char *type;    /* of its keys after a write; NULL if that is the type that its first key had */
    const char *measure; /* the command that gives the size of what a read would return whole */
    const char *instead; /* the way to read a key that is too large */
    RedisShows shows;
} RedisCommand;

typedef struct {
    const RedisCommand *command;
    json_t *words, *keys; /* of bytes, as in remote/db/redis.h */
} RedisRequest;

/* `texts` are the caller's words, with \xNN and \\ in them if `escaped`. Refuses a command that is not listed, or is
 * the other tool's. */
bool redis_request_parse(const json_t *texts, bool escaped, bool writes, RedisRequest *ret_request, GError **error);
void redis_request_clear(RedisRequest *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RedisRequest, redis_request_clear)

/* The position of an option such as "COUNT" among the words from `first` on, the last if it is repeated; or 0. */
size_t redis_request_option(const RedisRequest *request, size_t first, const char *option);
