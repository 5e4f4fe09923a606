#include "remote/runner/service/container.h"

#include "base/mask.h"
#include "remote/runner/read/stamp.h"
#include "remote/runner/secrets/extract.h"
#include "remote/runner/service/client.h"

#define ID_DIGITS_LEAST 12
/* "2027-01-02T11:55:19.123456789Z", which Docker pads so that it sorts as text. */
#define STAMP_SIZE 30
#define STAMP_SECONDS_SIZE 19
/* What follows an option with a secret's name, and the -p of the database clients. */
#define SECRET_OPTION                                                                                          \
    "(?i:(?:^|\\s)(?:--?[\\w.-]*(?:pass|secret|token|key)[\\w.-]*[= ]|\\w*(?:pass|secret|token|key)\\w*=))\\K" \
    "(?:\"[^\"]*\"|'[^']*'|\\S+)|(?:\\b(?:mysql|mariadb)\\S* (?:.* )?-p|\\bredis-cli (?:.* )?-a )\\K\\S+"

static const json_t *part(const json_t *container, const char *outer, const char *inner)
{
    return json_object_get(json_object_get(container, outer), inner);
}

static const char *name_of(const json_t *container)
{
    const char *name = field_text_or(container, "Name", "");
    return name + (*name == '/');
}

json_t *container_inspect(const Request *request, const char *name, GError **error)
{
    if (!client_check_name("container", name, CONTAINER_NAME_OTHERS, error))
        return NULL;
    g_autofree char *text = client_output(request, WORDS("docker", "container", "inspect", "--", name), NULL, error);
    if (!text)
        return NULL;
    /* A parser's complaint would quote the environment, and limits may be beyond 64 bits. */
    json_auto_t *all = json_loads(text, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    json_t *container = json_array_get(all, 0);
    const char *id = field_text(container, "Id");
    if (!id)
        return fail_null(error, JISR_ERROR_FAILED, "What docker inspect said of %s cannot be read.", name);
    if (g_str_equal(name_of(container), name) || (strlen(name) >= ID_DIGITS_LEAST && g_str_has_prefix(id, name)))
        return json_incref(container);
    return fail_null(error, JISR_ERROR_NOT_FOUND,
                     "No container is named %s. docker_read {\"action\":\"ps\"} lists the containers.", name);
}

const char *container_label(const json_t *container, const char *name)
{
    const char *value = field_text(part(container, "Config", "Labels"), name);
    return value && *value ? value : NULL;
}

static Mask *mask_of(const json_t *container)
{
    json_auto_t *found = json_object();
    FOR_TEXT(setting, part(container, "Config", "Env")) {
        extract_settings(found, ".env", setting);
        /* The value is taken as it is, though an env file would end it at a space or a #. */
        const char *value = strchr(setting, '=');
        g_autofree char *probe =
            value ? g_strdup_printf("%.*s='%s'", (int)(value - setting), setting, value + 1) : NULL;
        if (probe)
            extract_settings(found, ".env", probe);
    }
    json_auto_t *values = json_array();
    for (void *at = json_object_iter(found); at; at = json_object_iter_next(found, at))
        json_array_append_new(values, json_string(json_object_iter_key(at)));
    return mask_new(values);
}

static void set_number(json_t *result, const char *key, const json_t *number)
{
    field_set_int(result, key, (gint64)CLAMP(json_number_value(number), -1e18, 1e18));
}

static void set_filled(json_t *result, const char *key, const char *text)
{
    field_set_text(result, key, text && *text ? text : NULL);
}

json_t *container_state(const json_t *container)
{
    const json_t *state = json_object_get(container, "State");
    json_t *result = json_object();
    field_set_text(result, "container", name_of(container));
    field_set_text(result, "state", field_text(state, "Status"));
    field_set_text(result, "health", field_text(json_object_get(state, "Health"), "Status"));
    set_number(result, "exit_code", json_object_get(state, "ExitCode"));
    field_set_flag(result, "oom_killed", field_flag(state, "OOMKilled"));
    set_filled(result, "error", field_text(state, "Error"));
    set_number(result, "restarts", json_object_get(container, "RestartCount"));
    field_set_text(result, "started", field_text(state, "StartedAt"));
    field_set_text(result, "finished", field_flag(state, "Running") ? NULL : field_text(state, "FinishedAt"));
    return result;
}

static void set_command(json_t *result, const char *key, const char *program, const json_t *arguments)
{
    g_autoptr(GString) line = g_string_new(program);
    FOR_TEXT(word, arguments)
        g_string_append_printf(line, "%s%s", line->len ? " " : "", word);
    g_autoptr(GRegex) secret = g_regex_new(SECRET_OPTION, G_REGEX_RAW, 0, NULL);
    g_autofree char *shown = g_regex_replace_literal(secret, line->str, -1, 0, MASK_MARKER, 0, NULL);
    set_filled(result, key, shown);
}

static json_t *ports_of(const json_t *container)
{
    json_t *ports = json_array();
    json_t *bindings = (json_t *)part(container, "HostConfig", "PortBindings");
    for (void *at = json_object_iter(bindings); at; at = json_object_iter_next(bindings, at))
        FOR_JSON(binding, json_object_iter_value(at))
            json_array_append_new(ports,
                                  json_sprintf("%s:%s->%s", field_text_or(binding, "HostIp", ""),
                                               field_text_or(binding, "HostPort", ""), json_object_iter_key(at)));
    return ports;
}

static json_t *networks_of(const json_t *container)
{
    json_t *list = json_array();
    json_t *networks = (json_t *)part(container, "NetworkSettings", "Networks");
    for (void *at = json_object_iter(networks); at; at = json_object_iter_next(networks, at))
        json_array_append_new(list, json_pack("{s:s, s:s*}", "name", json_object_iter_key(at), "address",
                                              field_text(json_object_iter_value(at), "IPAddress")));
    return list;
}

static json_t *mounts_of(const json_t *container)
{
    json_t *mounts = json_array();
    FOR_JSON(mount, json_object_get(container, "Mounts"))
        json_array_append_new(mounts, json_pack("{s:s*, s:s*, s:s*, s:b}", "type", field_text(mount, "Type"), "source",
                                                field_text(mount, "Source"), "target", field_text(mount, "Destination"),
                                                "writable", field_flag(mount, "RW")));
    return mounts;
}

static json_t *environment_of(const json_t *container)
{
    json_t *environment = json_array();
    FOR_TEXT(setting, part(container, "Config", "Env")) {
        int size = (int)strcspn(setting, "=");
        json_array_append_new(
            environment, json_sprintf("%.*s=%s", size, setting, setting[size] && setting[size + 1] ? MASK_MARKER : ""));
    }
    return environment;
}

json_t *container_describe(const json_t *container)
{
    json_auto_t *result = container_state(container);
    const json_t *config = json_object_get(container, "Config");
    const json_t *probes = json_object_get(part(container, "State", "Health"), "Log");
    field_set_format(result, "id", "%.*s", ID_DIGITS_LEAST, field_text(container, "Id"));
    field_set_text(result, "image", field_text(config, "Image"));
    set_command(result, "command", field_text(container, "Path"), json_object_get(container, "Args"));
    set_filled(result, "user", field_text(config, "User"));
    set_filled(result, "working_folder", field_text(config, "WorkingDir"));
    set_command(result, "health_check", NULL, part(config, "Healthcheck", "Test"));
    set_filled(result, "health_output", field_text(json_array_get(probes, json_array_size(probes) - 1), "Output"));
    set_filled(result, "restart_policy", field_text(part(container, "HostConfig", "RestartPolicy"), "Name"));
    if (json_number_value(part(container, "HostConfig", "Memory")) > 0)
        set_number(result, "memory_limit", part(container, "HostConfig", "Memory"));
    field_set_text(result, "compose_project", container_label(container, COMPOSE_LABEL "project"));
    field_set_text(result, "compose_service", container_label(container, COMPOSE_LABEL "service"));
    field_set_text(result, "compose_files", container_label(container, COMPOSE_LABEL "project.config_files"));
    json_object_set_new(result, "ports", ports_of(container));
    json_object_set_new(result, "networks", networks_of(container));
    json_object_set_new(result, "mounts", mounts_of(container));
    json_object_set_new(result, "environment", environment_of(container));
    g_autoptr(Mask) mask = mask_of(container);
    return mask_json(mask, MASK_ALL, result);
}

/* Appends the first line of `*rest`, with its time cut to seconds. */
static void take_line(GString *text, const char **rest, const char *end)
{
    const char *line = *rest;
    const char *stop = memchr(line, '\n', end - line) ?: end;
    *rest = stop + (stop < end);
    if (stop - line >= STAMP_SIZE && line[STAMP_SECONDS_SIZE] == '.' && line[STAMP_SIZE - 1] == 'Z') {
        g_string_append_len(text, line, STAMP_SECONDS_SIZE);
        line += STAMP_SIZE - 1;
    }
    g_string_append_c(g_string_append_len(text, line, stop - line), '\n');
}

static GString *merge_streams(const GString *out, const GString *err)
{
    GString *text = g_string_sized_new(out->len + err->len);
    const char *rest[] = { out->str, err->str };
    const char *end[] = { out->str + out->len, err->str + err->len };
    while (rest[0] < end[0] || rest[1] < end[1]) {
        bool second = rest[0] == end[0] || (rest[1] < end[1] && strncmp(rest[1], rest[0], STAMP_SIZE) < 0);
        take_line(text, &rest[second], end[second]);
    }
    return text;
}

GString *container_log(const Request *request, const json_t *container, gint64 lines, gint64 since, GError **error)
{
    g_autofree char *tail = g_strdup_printf("--tail=%" G_GINT64_FORMAT, lines);
    g_autofree char *from = g_strdup_printf("--since=%" G_GINT64_FORMAT, MAX(since, 0));
    g_auto(Outcome) outcome = { 0 };
    if (!client_run(request, WORDS("docker", "logs", "--timestamps", tail, from, "--", field_text(container, "Id")),
                    NULL, &outcome, error))
        return NULL;
    g_autoptr(Mask) mask = mask_of(container);
    mask_blank(mask, outcome.out->str, outcome.out->len);
    mask_blank(mask, outcome.err->str, outcome.err->len);
    if (!client_check("docker", &outcome, error))
        return NULL;
    g_autoptr(GString) merged = merge_streams(outcome.out, outcome.err);
    GString *text = g_string_sized_new(merged->len);
    mask_append_blanked(text, merged->str, merged->len);
    return text;
}
