#include "gateway/exposed.h"
#include "gateway/setup/finding.h"
#include "gateway/tools/call.h"
#include "gateway/tools/db/discover.h"
#include "gateway/tools/dispatch.h"
#include "gateway/tools/redis/server.h"

#define NONE_NAMED "The application's settings name none."

/* Each probe returns what it found, or fails with the fix. */

static char *probe_link(Call *call, GError **error)
{
    json_auto_t *reply = call_read(call, "resolve", NULL, NULL, NULL, error);
    json_auto_t *status = remote_status(call->host->remote);
    const json_t *runner = json_object_get(status, "runner");
    if (!reply)
        return NULL;
    return g_strdup_printf("Runner %s runs as %s on %s (%s, Linux %s).", field_text_or(runner, "version", "?"),
                           field_text_or(runner, "user", "?"), field_text_or(runner, "hostname", "?"),
                           field_text_or(runner, "arch", "?"), field_text_or(runner, "kernel", "?"));
}

static char *probe_roots(Call *call, GError **error)
{
    const HostSettings *settings = call->host->settings;
    if (!settings->roots[0])
        return fail_null(error, JISR_ERROR_UNSUPPORTED, "Nothing is writable. Set %s_ROOTS to the site's folder.",
                         settings->prefix);
    json_auto_t *reply = call_read(call, "check_roots", NULL, NULL, NULL, error);
    return reply ? g_strjoinv(", ", settings->roots) : NULL;
}

static char *probe_sandbox(Call *call, GError **error)
{
    json_auto_t *state = call_read(call, "sandbox", NULL, NULL, NULL, error);
    if (!state)
        return NULL;
    if (!field_flag(state, "available"))
        return fail_null(error, JISR_ERROR_FAILED,
                         "Commands will be refused. %s Boot Linux 5.13 or later, with landlock in its lsm= list.",
                         field_text_or(state, "reason", ""));
    return g_strdup_printf("A confined write was refused (Landlock ABI %d).", (int)field_int(state, "landlock_abi", 0));
}

static char *probe_store(Call *call, GError **error)
{
    json_auto_t *reply = call_read(call, "check_store", NULL, NULL, NULL, error);
    return reply ? g_strdup_printf("Backups go to %s, which has room.", field_text_or(reply, "path", "?")) : NULL;
}

static char *probe_data(Call *call, GError **error)
{
    json_auto_t *exposed = exposed_files(call->host, &call->deadline, error);
    g_autofree char *text = exposed ? exposed_text(exposed) : NULL;
    if (text)
        return fail_null(error, JISR_ERROR_FAILED, "%s", g_strchomp(text));
    return exposed ? g_strdup("No readable file looks like an export, a dump or a database.") : NULL;
}

/* Takes `args`. */
static char *probe_server(Call *call, const char *tool, json_t *args, GError **error)
{
    json_auto_t *all = args;
    field_set_text(all, "host", call->host->name);
    json_auto_t *result = dispatch(call->gateway, call->who, tool, all, &call->deadline, error);
    return result ? g_strdup("It answers.") : NULL;
}

static char *probe_database(Call *call, GError **error)
{
    if (endpoint_is_unnamed(call, ENDPOINT_DATABASE_READER))
        return g_strdup(NONE_NAMED);
    return probe_server(call, "db_query", json_pack("{s:s}", "sql", "SELECT 1"), error);
}

static char *probe_redis(Call *call, GError **error)
{
    if (!redis_server_is_named(call))
        return g_strdup(NONE_NAMED);
    return probe_server(call, "redis_read", json_pack("{s:[s]}", "args", "PING"), error);
}

static const struct {
    const char *subject;
    char *(*run)(Call *call, GError **error);
    bool essential; /* the rest cannot be tried without it */
    bool optional;  /* its failure is only a warning */
} probes[] = {
    { "link", probe_link, .essential = true },
    { "roots", probe_roots },
    { "backups", probe_store },
    { "sandbox", probe_sandbox },
    { "data", probe_data, .optional = true },
    { "database", probe_database },
    /* Frameworks ship with Redis settings that most sites never use. */
    { "redis", probe_redis, .optional = true },
};

void examine_host(Gateway *gateway, const char *name, json_t *findings)
{
    g_autoptr(GError) unusable = NULL;
    Call call = {
        .gateway = gateway,
        .who = &(Principal){ .grant = "owner", .name = "doctor", .owner = true },
        .host = gateway_host(gateway, name, &unusable),
    };
    if (unusable)
        finding_add(findings, name, FINDING_FAILED, "%s", unusable->message);

    for (size_t i = 0; call.host && i < G_N_ELEMENTS(probes); i++) {
        call.deadline = deadline_in(CALL_SECONDS);
        g_autoptr(GError) error = NULL;
        g_autofree char *found = probes[i].run(&call, &error);
        g_autofree char *subject = g_strjoin(" ", name, probes[i].subject, NULL);
        bool mild = probes[i].optional || (!probes[i].essential && error_is(error, JISR_ERROR_UNSUPPORTED));
        finding_add(findings, subject,
                    found  ? FINDING_OK
                    : mild ? FINDING_WARNING
                           : FINDING_FAILED,
                    "%s", found ?: error->message);
        if (!found && probes[i].essential)
            return;
    }
}
