/* The Redis that a call means. */
#pragma once
#include "gateway/tools/call.h"
#include "remote/db/redis.h"

/* The parameters that both tools take. */
#define REDIS_PARAMS                                                                                             \
    { "args", PARAM_TEXTS, REQUIRED, "The command, one word to an item." },                                      \
        { "db", PARAM_INT, OPTIONAL, "The database's number (the application's, or 0)." },                       \
        { "container", PARAM_TEXT, OPTIONAL, "The container that Redis runs in, if the settings do not tell." }, \
    {                                                                                                            \
        "escaped", PARAM_FLAG, OPTIONAL, "`args` spell bytes as \\xNN and \\\\, as binary replies do."           \
    }

typedef struct {
    Redis *redis;
    gint64 db;       /* that the call or the application names; the connection starts in 0 */
    char *container; /* as it was asked for, or NULL */
    char *place;     /* tells this server from another */
} RedisServer;

/* A health check leaves alone a Redis that neither the application nor the owner names. */
bool redis_server_is_named(Call *call);

/* The connection is named after the call's change, if it has one. */
bool redis_server_open(Call *call, const char *container, RedisServer *ret_server, GError **error);
void redis_server_clear(RedisServer *server);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RedisServer, redis_server_clear)

/* Runs what is queued, and fails if any reply is an error. */
json_t *redis_server_ask(RedisServer *server, size_t limit, GError **error);

/* The server's clock, in milliseconds. Nothing else may be queued. */
bool redis_server_time(RedisServer *server, gint64 *ret_now, GError **error);
