#include "gateway/tools/host/probes.h"

#include "gateway/tools/db/discover.h"
#include "gateway/tools/db/work.h"
#include "gateway/tools/redis/server.h"
#include "gateway/tools/web/probe.h"

#define REDIS_REPLY_LIMIT 4096

typedef struct Probe Probe;
struct Probe {
    const char *name;
    json_t *(*run)(Call *call, const Probe *probe, GError **error);
    const char *target, *key, *value; /* an op or a tool, and its one argument */
};

typedef struct {
    Probe probe;
    Call call;
    GThread *thread;
} Flight;

static json_t *ask_runner(Call *call, const Probe *probe, GError **error)
{
    return call_read(call, probe->target, NULL, NULL, NULL, error);
}

static json_t *use_tool(Call *call, const Probe *probe, GError **error)
{
    call->tool = tool_find(probe->target);
    field_set_text(call->args, probe->key, probe->value);
    return call->tool->run(call, error);
}

static json_t *ask_database(Call *call, const Probe *probe G_GNUC_UNUSED, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(DbWork) work = db_work_begin(call, ACCESS_READ, PROBE_SECONDS / 2.0, NULL, NULL, &problem);
    if (work)
        return json_pack("{s:s}", "engine", engine_names[work->engine]);
    if (error_is(problem, JISR_ERROR_NOT_FOUND) && endpoint_is_unnamed(call, ENDPOINT_DATABASE_READER))
        return json_object();
    g_propagate_error(error, g_steal_pointer(&problem));
    return NULL;
}

static json_t *ask_redis(Call *call, const Probe *probe G_GNUC_UNUSED, GError **error)
{
    if (!redis_server_is_named(call))
        return json_object();
    g_auto(RedisServer) server = { 0 };
    if (!redis_server_open(call, NULL, &server, error))
        return NULL;
    redis_queuef(server.redis, "PING");
    json_auto_t *replies = redis_server_ask(&server, REDIS_REPLY_LIMIT, error);
    return replies ? json_pack("{s:s}", "engine", engine_names[ENGINE_REDIS]) : NULL;
}

static json_t *visit_site(Call *call, const Probe *probe, GError **error G_GNUC_UNUSED)
{
    return site_probe(call, probe->target, &call->deadline);
}

static const Probe probes[] = {
    { "facts", ask_runner, "host_facts" },
    { "project", ask_runner, "host_project" },
    { "sandbox", ask_runner, "sandbox" },
    { "units", use_tool, "service_read", "action", "list" },
    { "containers", use_tool, "docker_read", "action", "ps" },
    { "nginx", use_tool, "config_check", "kind", "nginx" },
    { "database", ask_database },
    { "redis", ask_redis },
};

static void *fly(void *data)
{
    Flight *flight = data;
    gint64 started = g_get_monotonic_time();
    g_autoptr(GError) error = NULL;
    json_auto_t *args = flight->call.args = json_object();
    json_t *found = flight->probe.run(&flight->call, &flight->probe, &error) ?: json_object();
    field_set_text(found, "error", error ? error->message : NULL);
    field_set_text(found, "code", error ? error_word(error) : NULL);
    if (flight->probe.name)
        field_set_int(found, "ms", (g_get_monotonic_time() - started) / G_TIME_SPAN_MILLISECOND);
    return found;
}

json_t *probes_run(const Call *call)
{
    GStrv urls = call->host->settings->sites;
    size_t fixed = G_N_ELEMENTS(probes), count = fixed + g_strv_length(urls);
    g_autofree Flight *flights = g_new(Flight, count);
    for (size_t i = 0; i < count; i++) {
        flights[i] = (Flight){ i < fixed ? probes[i] : (Probe){ NULL, visit_site, urls[i - fixed] }, *call };
        flights[i].call.deadline = deadline_within(&call->deadline, PROBE_SECONDS);
        flights[i].thread = g_thread_new("probe", fly, &flights[i]);
    }
    json_t *sites = json_array();
    json_t *found = json_pack("{s:o}", "sites", sites);
    for (size_t i = 0; i < count; i++)
        if (i < fixed)
            json_object_set_new(found, probes[i].name, g_thread_join(flights[i].thread));
        else
            json_array_append_new(sites, g_thread_join(flights[i].thread));
    return found;
}
