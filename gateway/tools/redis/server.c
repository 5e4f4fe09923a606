#include "gateway/tools/redis/server.h"

#include "gateway/tools/db/discover.h"

#define TIME_REPLY_BYTES 4096

static char *place_of(const Endpoint *endpoint)
{
    if (endpoint->container)
        return g_strconcat("container ", endpoint->container, NULL);
    return g_strdup(endpoint->socket) ?: g_strdup_printf("%s:%d", endpoint->host, endpoint->port);
}

/* A host with no application's settings may still have a Redis in the usual place, or in the container named. */
static Endpoint *find(Call *call, GError **error)
{
    g_autoptr(GError) problem = NULL;
    Endpoint *endpoint = endpoint_discover(call, ENDPOINT_REDIS, &problem);
    const HostSettings *settings = call->host->settings;
    if (error_is(problem, JISR_ERROR_NOT_FOUND) && !settings->app_env && !settings->db_keys[0]) {
        g_autoptr(AppEnv) nothing = app_env_parse("/", settings->app_dialect, "", 0);
        return endpoint_from_env(nothing, ENDPOINT_REDIS, NULL, error);
    }
    if (problem)
        g_propagate_error(error, g_steal_pointer(&problem));
    return endpoint;
}

bool redis_server_is_named(Call *call)
{
    return call->host->settings->redis_container || !endpoint_is_unnamed(call, ENDPOINT_REDIS);
}

bool redis_server_open(Call *call, const char *container, RedisServer *ret_server, GError **error)
{
    g_autoptr(Endpoint) endpoint = find(call, error);
    if (!endpoint || !endpoint_reach(call, endpoint, container, error))
        return false;
    gint64 db = 0;
    if (endpoint->database && !g_ascii_string_to_signed(endpoint->database, 10, 0, G_MAXINT32, &db, NULL))
        return fail(error, JISR_ERROR_INVALID, "The Redis database in %s is not a number.", endpoint->source);
    Redis *redis = redis_open(call->host->remote, endpoint, call->change_id, &call->deadline, error);
    if (redis)
        *ret_server = (RedisServer){ redis, arg_int(call, "db", db), g_strdup(container), place_of(endpoint) };
    return redis != NULL;
}

void redis_server_clear(RedisServer *server)
{
    g_clear_pointer(&server->redis, redis_close);
    g_clear_pointer(&server->container, g_free);
    g_clear_pointer(&server->place, g_free);
}

json_t *redis_server_ask(RedisServer *server, size_t limit, GError **error)
{
    json_auto_t *replies = redis_exchange(server->redis, limit, error);
    FOR_JSON(reply, replies)
        if (!redis_check(reply, error))
            return NULL;
    return g_steal_pointer(&replies);
}

bool redis_server_time(RedisServer *server, gint64 *ret_now, GError **error)
{
    redis_queuef(server->redis, "TIME");
    json_auto_t *replies = redis_server_ask(server, TIME_REPLY_BYTES, error);
    if (replies)
        *ret_now = redis_time(json_array_get(replies, 0));
    return replies != NULL;
}
