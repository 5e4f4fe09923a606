#include "remote/runner/process/exec.h"

/* Ending a tree takes a moment, and the reply must still arrive before the gateway gives the call up. */
#define WIND_UP_SECONDS 3.0

json_t *exec_reply(Request *request, Outcome *outcome)
{
    field_set_int(outcome->facts, "stdout_size", (gint64)outcome->out->len);
    g_string_append_len(outcome->out, outcome->err->str, (gssize)outcome->err->len);
    request->reply_body = g_string_free_to_bytes(g_steal_pointer(&outcome->out));
    return g_steal_pointer(&outcome->facts);
}

static Deadline deadline_of(const Request *request)
{
    double left = deadline_seconds_left(&request->deadline);
    double wanted = (double)field_int(request->args, "timeout_ms", G_MAXINT32) / 1000;
    return deadline_from(&request->deadline, MIN(wanted, MAX(left - WIND_UP_SECONDS, left / 2)));
}

static json_t *exec(Request *request, GError **error)
{
    const json_t *args = request->args;
    if (request->permit && request->permit->dry_run)
        return fail_null(error, JISR_ERROR_INVALID, "A command cannot be previewed.");
    g_auto(GStrv) argv = json_to_strv(json_object_get(args, "argv"));
    g_auto(GStrv) readable = json_to_strv(json_object_get(args, "readable"));
    g_auto(GStrv) writable = json_to_strv(json_object_get(args, "writable"));
    Command command = {
        .argv = (const char *const *)argv,
        .script = field_text(args, "script"),
        .cwd = field_text(args, "cwd"),
        .input = request->body,
        .env = json_object_get(args, "env"),
        .user = field_text(args, "user"),
        .limit = field_int(args, "limit", 0),
        .confinement = field_flag(args, "unconfined") ? CONFINE_NONE : CONFINE_READ_ONLY,
        .exceptions = { (const char *const *)readable, (const char *const *)writable, field_flag(args, "sockets") },
    };
    Deadline deadline = deadline_of(request);
    g_auto(Outcome) outcome = { 0 };
    return command_run(request->runner, &command, &deadline, &outcome, error) ? exec_reply(request, &outcome) : NULL;
}

static json_t *sandbox(Request *request, GError **error G_GNUC_UNUSED)
{
    return command_sandbox_state(request->runner);
}

const Op exec_ops[] = {
    { "exec", exec },
    { "exec_write", exec, .writes = true },
    { "sandbox", sandbox },
    { 0 },
};
