#include "gateway/tools/db/discover.h"

#include "remote/wire/appenv.h"

#define INSPECT_BYTES_MAX (8 << 20)

static EnvDialect dialect_of(const HostSettings *settings, const json_t *found)
{
    for (EnvDialect dialect = ENV_PHP; !settings->app_dialect && env_dialect_names[dialect]; dialect++)
        if (field_is(found, "dialect", env_dialect_names[dialect]))
            return dialect;
    return settings->app_dialect;
}

static const char *configured_container(const Call *call, const Endpoint *endpoint)
{
    return endpoint->engine == ENGINE_REDIS ? call->host->settings->redis_container
                                            : call->host->settings->db_container;
}

Endpoint *endpoint_discover(Call *call, EndpointRole role, GError **error)
{
    Digest unused;
    return endpoint_discover_with_print(call, role, &unused, error);
}

Endpoint *endpoint_discover_with_print(Call *call, EndpointRole role, Digest *ret_print, GError **error)
{
    const HostSettings *settings = call->host->settings;
    json_auto_t *args = json_pack("{s:s*}", "path", settings->app_env);
    g_autoptr(GBytes) text = NULL;
    json_auto_t *found = call_read(call, "app_env", args, NULL, &text, error);
    g_strlcpy(ret_print->hex, field_text_or(found, "print", APP_ENV_ABSENT), sizeof ret_print->hex);
    if (!found)
        return NULL;
    g_autofree char *path = g_canonicalize_filename(field_text_or(found, "path", "/"), "/");
    g_autoptr(AppEnv) env =
        app_env_parse(path, dialect_of(settings, found), g_bytes_get_data(text, NULL), g_bytes_get_size(text));
    Endpoint *endpoint = endpoint_from_env(env, role, (const char *const *)settings->db_keys, error);
    if (endpoint && endpoint->socket_first && !configured_container(call, endpoint))
        FOR_TEXT(socket, json_object_get(found, "sockets"))
            if (!endpoint->socket && strstr(socket, engine_names[endpoint->engine]))
                endpoint->socket = g_strdup(socket);
    return endpoint;
}

bool endpoint_locate(Call *call, Endpoint *endpoint, const char *container, GError **error)
{
    if (endpoint->engine == ENGINE_SQLITE || endpoint->container)
        return true;
    json_auto_t *args =
        json_pack("{s:s, s:b, s:i}", "script", "ids=$(docker ps -q) && [ -n \"$ids\" ] && docker inspect $ids",
                  "unconfined", true, "limit", INSPECT_BYTES_MAX);
    g_autoptr(GBytes) output = NULL;
    json_auto_t *outcome = call_read(call, "exec", args, NULL, &output, error);
    if (!outcome)
        return false;
    size_t size = MIN((size_t)field_int(outcome, "stdout_size", 0), g_bytes_get_size(output));
    json_auto_t *containers = size ? json_decode(g_bytes_get_data(output, NULL), size, NULL) : NULL;
    return endpoint_place(endpoint, containers, container ?: configured_container(call, endpoint), error);
}

bool endpoint_reach(Call *call, Endpoint *endpoint, const char *container, GError **error)
{
    bool needed = container || configured_container(call, endpoint) || endpoint_names_service(endpoint);
    return !needed || endpoint_locate(call, endpoint, container, error);
}

bool endpoint_is_unnamed(Call *call, EndpointRole role)
{
    g_autoptr(GError) problem = NULL;
    Digest print;
    g_autoptr(Endpoint) endpoint = endpoint_discover_with_print(call, role, &print, &problem);
    /* A file or a key that the owner named, and that is not there, is a fault. */
    const HostSettings *settings = call->host->settings;
    bool expected = g_str_equal(print.hex, APP_ENV_ABSENT) ? settings->app_env : settings->db_keys[0];
    return endpoint ? endpoint->assumed : error_is(problem, JISR_ERROR_NOT_FOUND) && !expected;
}
