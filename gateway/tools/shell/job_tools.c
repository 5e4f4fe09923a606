#include "gateway/tools/shell/job_tools.h"

#include "chain/ledger.h"
#include "gateway/tools/shell/hints.h"
#include "gateway/tools/shell/job.h"

#define PAGE_BYTES 28000
#define LISTED_LIMIT 100
#define WAIT_SECONDS_LIMIT 45

/* The caller's own job, on whose host the call then works. Another grant's is as unknown as one that never was. */
static json_t *find_job(Call *call, GError **error)
{
    const char *id = arg_text(call, "job_id");
    json_auto_t *row = db_row(call->gateway->db, error, "SELECT * FROM jobs WHERE job_id = ? AND (? OR grant_id = ?)",
                              id, call->who->owner, call->who->grant);
    if (json_is_null(row))
        return fail_null(error, JISR_ERROR_NOT_FOUND,
                         "This connection has no job \"%.80s\". Call job_read without job_id to list its jobs.", id);
    Host *host = row ? gateway_host(call->gateway, field_text(row, "host"), error) : NULL;
    if (!host)
        return NULL;
    call->host = host;
    return g_steal_pointer(&row);
}

static json_t *describe(const json_t *status)
{
    json_t *job = json_object();
    field_copy(job, status, "job_id", "state", "exit_code", "signal", "command", "ms", NULL);
    if (field_flag(status, "started"))
        field_copy_time(job, status, "started");
    return job;
}

static json_t *list_jobs(Call *call, GError **error)
{
    json_auto_t *rows = db_rows(call->gateway->db, error,
                                "SELECT job_id FROM jobs WHERE host = ? AND (? OR grant_id = ?)"
                                " ORDER BY live DESC, seq DESC LIMIT ?",
                                call->host->name, call->who->owner, call->who->grant, LISTED_LIMIT);
    json_auto_t *statuses = json_array_size(rows) == 0
                                ? json_incref(rows)
                                : jobs_steer(call->gateway, call->host, rows, false, &call->deadline, error);
    json_t *jobs = statuses ? json_array() : NULL;
    FOR_JSON(status, statuses)
        json_array_append_new(jobs, describe(status));
    return jobs ? json_pack("{s:o}", "jobs", jobs) : NULL;
}

static const char *explain(const json_t *reply)
{
    if (field_is(reply, "state", "void"))
        return "The command never started, and now never will. It is safe to send it again.";
    if (field_is(reply, "state", "lost"))
        return "The host restarted, or the process that watched over this job was killed. How it ended is not known.";
    if (field_is(reply, "state", "paused"))
        return "The owner has paused Jisr. The job goes on when the owner resumes it.";
    if (job_is_running(reply) && json_object_get(reply, "exit_code"))
        return "The command has exited, but processes that it started still run. They end with the chain, or job_stop.";
    if (field_flag(reply, "lost"))
        return "Some of the output was lost, because the host's disk was full.";
    return field_text(reply, "note");
}

static void tell_the_way_on(json_t *result, const json_t *reply)
{
    const char *id = field_text(result, "job_id");
    gint64 next = field_int(reply, "next_offset", 0);
    if (!json_object_get(reply, "offset") && field_flag(reply, "omitted"))
        field_set_format(result, "more", "For the part left out call job_read {\"job_id\":\"%s\",\"offset\":0}.", id);
    else if (next < field_int(reply, "size", 0) || job_is_running(reply))
        field_set_format(result, "more",
                         "For what follows call job_read {\"job_id\":\"%s\",\"offset\":%" G_GINT64_FORMAT "}.%s", id,
                         next, job_is_running(reply) ? " To wait for the end, give wait_s in place of offset." : "");
}

static void add_change(const Call *call, const json_t *row, json_t *result)
{
    const char *change_id = field_text(row, "change_id");
    json_auto_t *change = change_id ? ledger_get(call->gateway->db, change_id, NULL) : NULL;
    field_copy(result, change, "change_id", "files", "flags", NULL);
    g_autofree char *hint = change_id ? NULL : hints_for(field_text_or(result, "command", ""), result);
    field_set_text(result, "sandbox", hint);
}

static json_t *read_job(Call *call, const json_t *row, GError **error)
{
    json_auto_t *args = json_pack("{s:s, s:i, s:I}", "job_id", field_text(row, "job_id"), "limit", PAGE_BYTES,
                                  "wait_ms", (json_int_t)MIN(arg_int(call, "wait_s", 0), WAIT_SECONDS_LIMIT) * 1000);
    field_copy(args, call->args, "offset", NULL);
    g_autoptr(GBytes) body = NULL;
    json_auto_t *reply = call_read(call, "job_read", args, NULL, &body, error);
    if (!reply)
        return NULL;
    field_copy(reply, row, "job_id", NULL);
    job_note(call->gateway, call->host, reply, &call->deadline);

    json_t *result = describe(reply);
    field_copy(result, reply, "size", "offset", "next_offset", "problems", "urls", NULL);
    if (field_flag(reply, "omitted"))
        field_copy(result, reply, "omitted", NULL);
    json_object_set_new(result, "output", json_from_bytes(g_bytes_get_data(body, NULL) ?: "", g_bytes_get_size(body)));
    field_set_text(result, "note", explain(reply));
    add_change(call, row, result);
    tell_the_way_on(result, reply);
    return result;
}

static json_t *job_read(Call *call, GError **error)
{
    if (!arg_text(call, "job_id"))
        return list_jobs(call, error);
    json_auto_t *row = find_job(call, error);
    return row ? read_job(call, row, error) : NULL;
}

const Tool tool_job_read = {
    .name = "job_read",
    .title = "Read a job",
    .summary = "A job's state, exit code, output, error lines and URLs. `wait_s` waits for its end; `offset` pages. "
               "Without job_id, lists your jobs.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST | TOOL_SLOW,
    .params = PARAMS({ "job_id", PARAM_TEXT, OPTIONAL, "From the command's result." },
                     { "offset", PARAM_INT, OPTIONAL, "The output from this byte on, in place of its head and tail." },
                     { "wait_s", PARAM_INT, OPTIONAL,
                       "Wait up to this long (at most 45) for the end or, with `offset`, for output from there on." }),
    .run = job_read,
};

static bool check_job(Call *call, GError **error)
{
    const Host *host = call->host;
    json_auto_t *row = find_job(call, error);
    const char *chain_id = field_text(row, "chain_id");
    if (row && call->chain && (call->host != host || (chain_id && !g_str_equal(chain_id, call->chain->id))))
        return fail(error, JISR_ERROR_OUT_OF_SCOPE,
                    "That job belongs to %s %s. Call job_stop with a chain_id to match.", chain_id ? "chain" : "host",
                    chain_id ?: call->host->name);
    return row != NULL;
}

static bool is_own_job(Call *call)
{
    Host *host = call->host;
    bool own = check_job(call, NULL);
    call->host = host;
    return own;
}

static json_t *job_stop(Call *call, GError **error)
{
    json_auto_t *row = find_job(call, error);
    json_auto_t *jobs = json_pack("[{s:s, s:s}]", "job_id", arg_text(call, "job_id"), "wish", "stop");
    json_auto_t *statuses = row ? jobs_steer(call->gateway, call->host, jobs, true, &call->deadline, error) : NULL;
    json_t *result = statuses ? read_job(call, row, error) : NULL;
    /* A result with "job_id" would leave this call pending in the ledger, and the files are the job's own change. */
    json_object_set(result, "job", json_object_get(result, "job_id"));
    json_object_set(result, "job_change_id", json_object_get(result, "change_id"));
    json_object_set(result, "job_files", json_object_get(result, "files"));
    static const char *const renamed[] = { "job_id", "change_id", "files", "flags" };
    for (size_t i = 0; i < G_N_ELEMENTS(renamed); i++)
        json_object_del(result, renamed[i]);
    return result;
}

const ChangeKind change_kind_job_stop = {
    .name = "job_stop",
    .why_not = "only ended a job. Undo that job's own change instead",
    .inert = true,
};

const Tool tool_job_stop = {
    .name = "job_stop",
    .title = "End a job",
    .summary = "End a job with all the processes that it started. Works at any stage of the chain.",
    .effect = EFFECT_WRITE,
    .flags = TOOL_SLOW,
    .params = PARAMS({ "job_id", PARAM_TEXT, REQUIRED, "From the command's result." }),
    .needs = check_job,
    .takes_back = is_own_job,
    .change_kind = "job_stop",
    .run = job_stop,
};
