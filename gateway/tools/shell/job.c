#include "gateway/tools/shell/job.h"

#include "base/random.h"
#include "gateway/tools/change/settle.h"
#include "gateway/tools/secrets.h"
#include "gateway/tools/shell/exec.h"
#include "gateway/tools/shell/steward.h"

#define ROWS_KEPT 10000

static bool check_room(const Call *call, GError **error)
{
    json_auto_t *row =
        db_row(call->gateway->db, error, "SELECT count(*) AS n FROM jobs WHERE live AND host = ?", call->host->name);
    if (field_int(row, "n", 0) >= JOBS_LIVE_LIMIT)
        return fail(
            error, JISR_ERROR_TOO_LARGE,
            "%d jobs are already running on %s. List them with job_read, and wait for one or end it with job_stop.",
            JOBS_LIVE_LIMIT, call->host->name);
    return row != NULL;
}

static bool enrol(const Call *call, const char *id, bool live, GError **error)
{
    Db *db = call->gateway->db;
    const char *chain_id = call->chain && call->change_id ? call->chain->id : NULL;
    g_autoptr(DbTransaction) transaction = db_begin(db, DB_UNSYNCED, error);
    return transaction &&
           db_run(db, error, "DELETE FROM jobs WHERE NOT live AND seq < (SELECT max(seq) FROM jobs) - ?", ROWS_KEPT) &&
           db_run(db, error,
                  "INSERT INTO jobs (job_id, host, grant_id, chain_id, change_id, live) VALUES (?, ?, ?, ?, ?, ?)", id,
                  call->host->name, call->who->grant, chain_id, call->change_id, live) &&
           db_commit(transaction, error);
}

static void tell_the_way_on(json_t *result, const json_t *reply, const char *id)
{
    if (field_text(reply, "job_id")) {
        field_set_text(result, "job_id", id);
        field_copy(result, reply, "state", NULL);
        field_set_format(result, "more",
                         json_object_get(reply, "exit_code")
                             ? "The command has exited, but left processes running. They end with the chain, or with "
                               "job_stop. For their output call job_read {\"job_id\":\"%s\"}."
                             : "It goes on as a job. Call job_read {\"job_id\":\"%s\",\"wait_s\":45}.",
                         id);
    } else if (field_flag(reply, "logged")) {
        field_set_text(result, "log_id", id);
        field_set_format(result, "more", "For the part left out call job_read {\"job_id\":\"%s\",\"offset\":0}.", id);
    }
    if (field_flag(reply, "stdout_omitted") || field_flag(reply, "stderr_omitted"))
        field_set_flag(result, "truncated", true);
}

/* A write is enrolled first, so that no crash can leave a process that nobody will end. */
static json_t *send_write(Call *call, const char *op, json_t *head, GBytes *input, GBytes **ret_body, GError **error)
{
    Db *db = call->gateway->db;
    const char *id = field_text(json_object_get(head, "job"), "job_id");
    if (!check_room(call, error) || !enrol(call, id, true, error))
        return NULL;
    steward_watch(call->gateway, call->host);
    g_autoptr(GError) failure = NULL;
    json_t *reply = call_write(call, op, head, input, ret_body, &failure);
    if (error_is(failure, JISR_ERROR_OUTCOME_UNKNOWN))
        return fail_null(error, JISR_ERROR_OUTCOME_UNKNOWN,
                         "%s The command may be running, so do not send it again. Call job_read "
                         "{\"job_id\":\"%s\",\"wait_s\":45}.",
                         failure->message, id);
    if (!field_text(reply, "job_id"))
        db_run(db, NULL, "UPDATE jobs SET live = 0 WHERE job_id = ?", id);
    if (failure) {
        db_run(db, NULL, "DELETE FROM jobs WHERE job_id = ?", id);
        g_propagate_error(error, g_steal_pointer(&failure));
    }
    return reply;
}

static json_t *send_read(Call *call, const char *op, json_t *head, GBytes *input, GBytes **ret_body, GError **error)
{
    const char *id = field_text(json_object_get(head, "job"), "job_id");
    json_auto_t *reply = call_read(call, op, head, input, ret_body, error);
    bool live = field_text(reply, "job_id");
    if (live && !enrol(call, id, true, error))
        return NULL;
    if (live)
        steward_watch(call->gateway, call->host);
    else if (field_flag(reply, "logged") && !enrol(call, id, false, NULL))
        json_object_del(reply, "logged");
    return g_steal_pointer(&reply);
}

json_t *job_run(Call *call, const char *op, json_t *args, GBytes *input, const JobTerms *terms, GError **error)
{
    g_autofree char *id = random_id("job");
    gint64 after_ms = terms->background ? 0 : call->gateway->settings->job_after * 1000;
    json_auto_t *head = json_copy(args);
    json_object_set_new(head, "job",
                        json_pack("{s:s, s:I, s:I}", "job_id", id, "after_ms", (json_int_t)after_ms, "timeout_ms",
                                  (json_int_t)terms->timeout_s * 1000));
    g_autoptr(GBytes) body = NULL;
    json_auto_t *reply = (call->change_id ? send_write : send_read)(call, op, head, input, &body, error);
    if (!reply)
        return NULL;
    json_t *result = exec_result(reply, body);
    field_copy(result, reply, "after", "after_error", NULL);
    tell_the_way_on(result, reply, id);
    return result;
}

static json_t *steer(Host *host, json_t *jobs, bool wait, const Deadline *deadline, GError **error)
{
    json_auto_t *reply =
        host_ask(host, "job_steer", json_pack("{s:O, s:b}", "jobs", jobs, "wait", wait), deadline, error);
    return reply ? json_incref(json_object_get(reply, "jobs")) ?: json_array() : NULL;
}

json_t *job_outcome(Gateway *gateway, Host *host, const char *change_id, const Deadline *deadline, GError **error)
{
    json_auto_t *row = db_row(
        gateway->db, error,
        "SELECT jobs.job_id, changes.job_id AS reported FROM jobs JOIN changes USING (change_id) WHERE change_id = ?",
        change_id);
    if (!json_is_object(row))
        return row ? json_false() : NULL;
    json_auto_t *jobs =
        json_pack("[{s:s, s:b, s:b}]", "job_id", field_text(row, "job_id"), "after", true, "fence", true);
    json_auto_t *statuses = steer(host, jobs, false, deadline, error);
    if (!statuses)
        return NULL;
    json_t *status = json_array_get(statuses, 0);
    bool is_void = field_is(status, "state", "void");
    /* A job that was once reported as running did run, though the host has since forgotten it. */
    if (!status || (is_void && field_text(row, "reported")))
        return json_pack("{s:s}", "state", "lost");
    return job_is_running(status) ? json_null() : is_void ? json_false() : json_incref(status);
}

bool job_is_watched(Gateway *gateway, const char *id)
{
    json_auto_t *row = id ? db_row(gateway->db, NULL, "SELECT 1 FROM jobs WHERE job_id = ? AND live", id) : NULL;
    return json_is_object(row);
}

/* Returns whether that is news of a job with a change. */
static bool mark_ended(Gateway *gateway, const Host *host, const char *id)
{
    json_auto_t *row =
        db_row(gateway->db, NULL, "UPDATE jobs SET live = 0 WHERE job_id = ? AND host = ? RETURNING change_id", id,
               host->name);
    return field_text(row, "change_id");
}

void job_note(Gateway *gateway, Host *host, const json_t *status, const Deadline *deadline)
{
    if (!job_is_running(status) && mark_ended(gateway, host, field_text(status, "job_id")))
        changes_settle_unwatched(gateway, host, deadline, NULL);
}

json_t *jobs_steer(Gateway *gateway, Host *host, json_t *jobs, bool wait, const Deadline *deadline, GError **error)
{
    json_t *statuses = steer(host, jobs, wait, deadline, error);
    FOR_JSON(status, statuses)
        job_note(gateway, host, status, deadline);
    return statuses;
}
