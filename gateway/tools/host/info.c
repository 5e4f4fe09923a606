/* host_info. Every field but `problems` is an object or a table, which keeps the problems first in the text form. */
#include "gateway/tools/host/probes.h"
#include "gateway/tools/host/problems.h"

#define ROWS_MAX 30
#define SECONDS_A_DAY 86400

/* GLib would also take the path of any file. */
static GTimeZone *zone_named(const char *name, GError **error)
{
    GTimeZone *zone = *name == '/' || strchr(name, '.') ? NULL : g_time_zone_new_identifier(name);
    return zone
               ?: fail_null(error, JISR_ERROR_INVALID,
                            "\"%.80s\" is no time zone that the gateway knows. Give one such as Asia/Riyadh, UTC or "
                            "+03:00. Names need the package tzdata there.",
                            name);
}

static void set_time(json_t *object, const char *key, gint64 now, GTimeZone *zone, const char *name)
{
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(now / 1000);
    g_autoptr(GDateTime) local = utc ? g_date_time_to_timezone(utc, zone) : NULL;
    g_autofree char *text = local ? g_date_time_format(local, "%a %Y-%m-%dT%H:%M:%S%:z") : NULL;
    if (text)
        field_set_format(object, key, "%s %s", text, name);
}

static json_t *describe_host(const Call *call, const json_t *found)
{
    const json_t *project = json_object_get(found, "project");
    json_t *host = json_object(), *names = json_array();
    for (guint i = 0; i < call->gateway->hosts->len; i++)
        json_array_append_new(names, json_string(((Host *)call->gateway->hosts->pdata[i])->name));
    field_set_text(host, "name", call->host->name);
    json_object_set_new(host, "hosts", names);
    json_auto_t *link = remote_status(call->host->remote);
    field_copy(host, json_object_get(link, "runner"), "hostname", "user", "kernel", NULL);
    field_copy(host, json_object_get(found, "facts"), "os", NULL);
    json_object_set_new(host, "roots", json_from_strv((const char *const *)call->host->settings->roots));
    field_set_text(host, "cwd", field_text_or(project, "cwd", call->host->settings->cwd));
    field_set_text(host, "project", field_text(project, "kind"));
    field_copy(host, project, "git", NULL);
    return host;
}

static json_t *describe_system(const Call *call, const json_t *facts, GTimeZone *asked)
{
    json_t *system = json_object();
    gint64 now = field_int(facts, "now", clock_now());
    gint64 offset = CLAMP(field_int(facts, "utc_offset", 0), 1 - SECONDS_A_DAY, SECONDS_A_DAY - 1);
    g_autoptr(GTimeZone) own = g_time_zone_new_offset((gint32)offset);
    set_time(system, "time", now, own, field_text_or(facts, "zone", "UTC, by the gateway's clock"));
    if (asked)
        set_time(system, "time_in_zone", now, asked, arg_text(call, "timezone"));
    field_copy(system, facts, "uptime_s", "cores", "load", "memory_mb", NULL);
    if (field_flag(facts, "reboot_required"))
        field_set_flag(system, "reboot_required", true);
    return system;
}

static void describe_server(json_t *services, const json_t *found, const char *name)
{
    const json_t *probe = json_object_get(found, name);
    if (field_text(probe, "engine"))
        field_set_format(services, name, "%s answers", field_text(probe, "engine"));
    else
        field_set_text(services, name, field_text_or(probe, "code", "none in the application's settings"));
}

static json_t *describe_services(const json_t *found)
{
    json_t *services = json_object();
    const json_t *units = json_object_get(found, "units"), *containers = json_object_get(found, "containers");
    const json_t *valid = json_object_get(json_object_get(found, "nginx"), "ok");
    const char *nginx = field_text(json_object_get(found, "facts"), "nginx");
    const char *verdict = json_is_true(valid) ? "valid" : valid ? "invalid" : "not checked";
    if (nginx)
        field_set_format(services, "nginx", "%s; configuration %s", nginx, verdict);
    describe_server(services, found, "database");
    describe_server(services, found, "redis");
    json_auto_t *failed = json_array();
    FOR_JSON(unit, json_object_get(units, "units"))
        if (field_is(unit, "state", "failed") && json_array_size(failed) < ROWS_MAX)
            json_array_append(failed, json_object_get(unit, "unit"));
    if (field_text(units, "code"))
        field_set_text(services, "systemd",
                       field_is(units, "code", "unsupported") ? "none" : field_text(units, "code"));
    else
        json_object_set(services, "failed_units", failed);
    field_set_text(services, "docker",
                   field_is(containers, "code", "unsupported") ? "none" : field_text_or(containers, "code", "answers"));
    field_set_text(services, "sandbox",
                   field_flag(json_object_get(found, "sandbox"), "available") ? "works" : "unavailable");
    return services;
}

static void add_table(json_t *result, const json_t *from, const char *key)
{
    json_auto_t *rows = json_array();
    const json_t *all = json_object_get(from, key);
    for (size_t i = 0; i < MIN(json_array_size(all), ROWS_MAX); i++)
        json_array_append(rows, json_array_get(all, i));
    if (json_array_size(all) > ROWS_MAX)
        json_array_append_new(rows, json_pack("{s:I}", "omitted", (json_int_t)json_array_size(all) - ROWS_MAX));
    if (json_array_size(rows))
        json_object_set(result, key, rows);
}

static json_t *slowest_of(json_t *found)
{
    json_t *slowest = json_object(), *probe;
    const char *name;
    json_object_foreach(found, name, probe)
        if (field_int(probe, "ms", -1) > field_int(slowest, "ms", -1)) {
            field_set_text(slowest, "probe", name);
            field_copy(slowest, probe, "ms", NULL);
        }
    return slowest;
}

static json_t *host_info(Call *call, GError **error)
{
    const char *zone_name = arg_text(call, "timezone");
    g_autoptr(GTimeZone) zone = zone_name ? zone_named(zone_name, error) : NULL;
    if (zone_name && !zone)
        return NULL;
    json_auto_t *found = probes_run(call);
    const json_t *facts = json_object_get(found, "facts");
    json_t *result = json_pack("{s:o, s:o, s:o}", "problems", problems_of(found), "host", describe_host(call, found),
                               "system", describe_system(call, facts, zone));
    if (!host_is_silent(found))
        json_object_set_new(result, "services", describe_services(found));
    add_table(result, found, "sites");
    add_table(result, facts, "disks");
    add_table(result, facts, "processes");
    add_table(result, facts, "ports");
    add_table(result, json_object_get(found, "containers"), "containers");
    json_object_set_new(result, "slowest", slowest_of(found));
    return result;
}

const Tool tool_host_info = {
    .name = "host_info",
    .title = "Look at a host",
    .summary = "Start here. Problems first; then hosts, roots, time, load, disks, ports, services, sites.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST,
    .params = PARAMS({ "timezone", PARAM_TEXT, OPTIONAL, "Also tell the time there: Asia/Riyadh, UTC or +03:00." }),
    .run = host_info,
};
