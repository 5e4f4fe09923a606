/* Finds an endpoint's container in what docker inspect says. */
#include "base/text.h"
#include "remote/db/endpoint.h"

static const char *name_of(const json_t *container)
{
    const char *name = field_text_or(container, "Name", "");
    return name + (*name == '/');
}

static const char *compose_label(const json_t *container, const char *label)
{
    g_autofree char *key = g_strconcat("com.docker.compose.", label, NULL);
    return field_text(json_object_get(json_object_get(container, "Config"), "Labels"), key);
}

static json_t *network_part(const json_t *container, const char *part)
{
    return json_object_get(json_object_get(container, "NetworkSettings"), part);
}

static int host_port(const json_t *binding)
{
    return (int)g_ascii_strtoll(field_text_or(binding, "HostPort", ""), NULL, 10);
}

static bool answers_to(const json_t *container, const char *name)
{
    const char *key;
    json_t *network;
    json_object_foreach(network_part(container, "Networks"), key, network)
        if (json_has_text(json_object_get(network, "Aliases"), name))
            return true;
    return g_str_equal(name_of(container), name) || g_strcmp0(compose_label(container, "service"), name) == 0;
}

/* The container's own port behind a published one, or 0. */
static int port_behind(const json_t *container, int published)
{
    const char *inner;
    json_t *bindings;
    json_object_foreach(network_part(container, "Ports"), inner, bindings)
        FOR_JSON(binding, bindings)
            if (host_port(binding) == published)
                return (int)g_ascii_strtoll(inner, NULL, 10);
    return 0;
}

static bool is_loopback(const Endpoint *endpoint)
{
    return g_str_equal(endpoint->host, "localhost") || g_str_has_prefix(endpoint->host, "127.") ||
           g_str_equal(endpoint->host, "::1");
}

bool endpoint_names_service(const Endpoint *endpoint)
{
    return endpoint->host && !endpoint->socket && !is_loopback(endpoint) && !strpbrk(endpoint->host, ".:");
}

/* A published port comes first, because the host cannot reach the addresses of rootless Docker. */
static void set_address(Endpoint *endpoint, const json_t *container)
{
    endpoint->container = g_strdup(name_of(container));
    if (is_loopback(endpoint))
        endpoint->port = port_behind(container, endpoint->port) ?: endpoint->port;
    g_autofree char *inner = g_strdup_printf("%d/tcp", endpoint->port);
    const json_t *binding = json_array_get(json_object_get(network_part(container, "Ports"), inner), 0);
    const char *address = field_text_or(binding, "HostIp", ""), *key;
    json_t *network, *networks = binding ? NULL : network_part(container, "Networks");
    json_object_foreach(networks, key, network)
        address = *address ? address : field_text_or(network, "IPAddress", "");
    bool any = !*address || g_str_equal(address, "0.0.0.0") || g_str_equal(address, "::");
    endpoint->address = g_strdup(any ? "127.0.0.1" : address);
    endpoint->address_port = binding ? host_port(binding) : endpoint->port;
}

/* 0 if it is not the one. An exact name beats a service of the application's own Compose project, which beats others.
 */
static int rank(const Endpoint *endpoint, const json_t *container, const char *name)
{
    if (!name)
        return !endpoint->socket && is_loopback(endpoint) && port_behind(container, endpoint->port);
    if (!answers_to(container, name))
        return 0;
    const char *project = compose_label(container, "project.working_dir");
    return g_str_equal(name_of(container), name)                                  ? 3
           : project && *project == '/' && path_within(endpoint->source, project) ? 2
                                                                                  : 1;
}

bool endpoint_place(Endpoint *endpoint, const json_t *containers, const char *name, GError **error)
{
    const char *sought = name ?: endpoint_names_service(endpoint) ? endpoint->host : NULL;
    const json_t *best = NULL, *rival = NULL;
    int best_rank = 0;
    FOR_JSON(container, containers) {
        int its_rank = rank(endpoint, container, sought);
        if (its_rank && its_rank >= best_rank) {
            rival = its_rank == best_rank ? best : NULL;
            best = container;
            best_rank = its_rank;
        }
    }
    if (rival)
        return fail(error, JISR_ERROR_CONFLICT,
                    "Both %s and %s could be the container that %s means. The owner must name one in the host's "
                    "%s_CONTAINER setting.",
                    name_of(rival), name_of(best), endpoint->source, endpoint->engine == ENGINE_REDIS ? "REDIS" : "DB");
    if (best)
        set_address(endpoint, best);
    return best || !name ||
           fail(error, JISR_ERROR_UNREACHABLE,
                "No container named %s is running, or this account may not ask Docker. Call docker_read to list them.",
                name);
}
