#include "remote/runner/process/exec.h"

#include "remote/runner/job/job.h"

json_t *exec_reply(Request *request, Outcome *outcome)
{
    field_set_int(outcome->facts, "stdout_size", (gint64)outcome->out->len);
    g_string_append_len(outcome->out, outcome->err->str, (gssize)outcome->err->len);
    request->reply_body = g_string_free_to_bytes(g_steal_pointer(&outcome->out));
    return g_steal_pointer(&outcome->facts);
}

/* A read is sent again after a cut link, and may have become a job the first time. */
static json_t *find_earlier(const Request *request, const json_t *plan)
{
    json_t *status = plan ? job_status(request->runner, field_text(plan, "job_id")) : NULL;
    json_object_del(status, "exit_code");
    return status;
}

static json_t *exec(Request *request, GError **error)
{
    const json_t *args = request->args;
    json_auto_t *plan = NULL;
    if (json_object_get(args, "job") && !(plan = job_plan(request, field_text_or(args, "script", ""), NULL, error)))
        return NULL;
    json_t *earlier = find_earlier(request, plan);
    if (earlier)
        return earlier;

    g_auto(GStrv) argv = json_to_strv(json_object_get(args, "argv"));
    Command command = {
        .argv = (const char *const *)argv,
        .script = field_text(args, "script"),
        .cwd = field_text(args, "cwd"),
        .limit = field_int(args, "limit", 0),
        .confinement = field_flag(args, "unconfined") ? CONFINE_NONE : CONFINE_READ_ONLY,
        .job = plan,
    };
    Deadline deadline = plan ? request->deadline : command_patience(&request->deadline, G_MAXINT32);
    g_auto(Outcome) outcome = { 0 };
    return command_run(request->runner, &command, &deadline, &outcome, error) ? exec_reply(request, &outcome) : NULL;
}

static json_t *sandbox(Request *request, GError **error G_GNUC_UNUSED)
{
    return command_sandbox_state(request->runner);
}

const Op exec_ops[] = {
    { "exec", exec },
    { "sandbox", sandbox },
    { 0 },
};
