#include "remote/runner/job/job.h"

#include "base/fd.h"
#include "base/text.h"
#include "remote/runner/job/folder.h"
#include "remote/runner/job/notice.h"
#include "remote/runner/process/command.h"
#include "remote/runner/process/tape.h"

#include <fcntl.h>
#include <unistd.h>

#define COMMAND_SHOWN 500
#define LOOK_EVERY_SECONDS 0.05

json_t *job_plan(const Request *request, const char *command, const json_t *finisher, GError **error)
{
    const json_t *terms = json_object_get(request->args, "job");
    g_autofree char *folder = job_folder_path(request->runner, field_text(terms, "job_id"));
    if (!folder)
        return fail_null(error, JISR_ERROR_INVALID, "The request names no valid job.");
    json_t *plan = json_pack("{s:I, s:b, s:O*}", "started", (json_int_t)clock_now(), "from_start",
                             request->permit != NULL, "finisher", finisher);
    g_autofree char *shown = text_shorten(command, COMMAND_SHOWN);
    field_copy(plan, terms, "job_id", "after_ms", "timeout_ms", NULL);
    field_set_text(plan, "command", shown);
    field_set_text(plan, "folder", folder);
    if (finisher)
        json_object_set(plan, "hello", request->runner->hello);
    return plan;
}

static int open_job(const Runner *runner, const char *id)
{
    g_autofree char *path = job_folder_path(runner, id);
    return path ? job_folder_open(path) : -1;
}

json_t *job_status(const Runner *runner, const char *id)
{
    auto_fd int folder = open_job(runner, id);
    return folder < 0 ? NULL : job_folder_status(folder);
}

static Tape open_log(int folder)
{
    Tape log;
    if (!tape_load(&log, openat(folder, JOB_LOG, O_RDONLY | O_NOFOLLOW | O_CLOEXEC))) {
        tape_clear(&log);
        log = (Tape){ -1 };
    }
    return log;
}

static bool has_output_from(int folder, gint64 offset)
{
    g_auto(Tape) log = open_log(folder);
    return log.at.size > (guint64)offset;
}

/* Returns the status once the command or the job has ended, there is output from `offset` on, or the time is up. */
static json_t *await_news(int folder, gint64 offset, const Deadline *deadline)
{
    auto_fd int control = job_folder_control(folder);
    json_t *status = job_folder_status(folder);
    bool exited = json_object_get(status, "exit_code");
    while (job_is_live(status) && exited == (json_object_get(status, "exit_code") != NULL) &&
           !(offset >= 0 && has_output_from(folder, offset)) && deadline_check(deadline, NULL)) {
        Deadline moment = deadline_within(deadline, LOOK_EVERY_SECONDS);
        deadline_poll(&moment, control, 0, NULL);
        json_decref(status);
        status = job_folder_status(folder);
    }
    return status;
}

static void read_page(Tape *log, guint64 asked, size_t limit, json_t *result, GString *page)
{
    guint64 offset = MIN(asked, log->at.size);
    tape_read(log, &offset, limit, page);
    if (offset + page->len < log->at.size)
        g_string_truncate(page, tape_cut(page->str, page->len));
    if (offset > asked)
        field_set_int(result, "omitted", (gint64)(offset - asked));
    field_set_int(result, "offset", (gint64)offset);
    field_set_int(result, "next_offset", (gint64)(offset + page->len));
}

static json_t *job_read(Request *request, GError **error)
{
    const char *id = field_text_or(request->args, "job_id", "");
    gint64 offset = field_int(request->args, "offset", -1);
    size_t limit = CLAMP((size_t)field_int(request->args, "limit", 0), COMMAND_OUTPUT_DEFAULT, COMMAND_OUTPUT_LIMIT);
    Deadline wait = command_patience(&request->deadline, field_int(request->args, "wait_ms", 0));
    auto_fd int folder = open_job(request->runner, id);
    json_t *result = folder < 0 ? NULL : await_news(folder, offset, &wait);
    if (!result)
        return fail_null(error, JISR_ERROR_NOT_FOUND,
                         "The host has no record of job %s. It keeps the last %d jobs, for %d days.", id, JOBS_KEPT,
                         JOBS_KEPT_DAYS);

    g_auto(Tape) log = open_log(folder);
    GString *page = g_string_new(NULL);
    if (offset >= 0) {
        read_page(&log, offset, limit, result, page);
    } else {
        field_set_int(result, "next_offset", (gint64)log.at.size);
        field_set_int(result, "omitted", (gint64)tape_summarise(&log, limit, page));
    }
    field_set_int(result, "size", (gint64)log.at.size);
    field_set_flag(result, "lost", log.at.lost > 0 || (log.fd < 0 && !job_is_live(result)));
    /* A later page tells only of itself, so that paging through a long log does not scan it each time. */
    g_autoptr(GString) whole = g_string_new(NULL);
    if (offset <= 0)
        tape_summarise(&log, log.at.head + log.at.tail, whole);
    const GString *examined = offset <= 0 ? whole : page;
    notice(result, examined->str, examined->len);
    request->reply_body = g_string_free_to_bytes(page);
    return result;
}

static void fence(const Runner *runner, const char *id)
{
    g_autofree char *path = job_folder_path(runner, id);
    json_auto_t *status = json_pack("{s:s, s:s}", "job_id", id, "state", "void");
    auto_fd int control = -1;
    auto_fd int folder = path && access(path, F_OK) < 0 ? job_folder_create(path, status, &control) : -1;
}

static void send_wish(const Runner *runner, const json_t *job)
{
    const char *word = field_text(job, "wish");
    auto_fd int folder = word ? open_job(runner, field_text(job, "job_id")) : -1;
    auto_fd int control = folder < 0 ? -1 : job_folder_control(folder);
    char wish = field_is(job, "wish", "stop") ? WISH_STOP : field_is(job, "wish", "pause") ? WISH_PAUSE : WISH_RESUME;
    if (control >= 0)
        fd_write_all(control, &wish, 1);
}

static json_t *job_steer(Request *request, GError **error G_GNUC_UNUSED)
{
    const json_t *jobs = json_object_get(request->args, "jobs");
    FOR_JSON(job, jobs) {
        if (field_flag(job, "fence"))
            fence(request->runner, field_text_or(job, "job_id", ""));
        send_wish(request->runner, job);
    }
    Deadline wait = command_patience(&request->deadline, field_flag(request->args, "wait") ? G_MAXINT32 : 0);
    json_t *statuses = json_array();
    FOR_JSON(job, jobs) {
        auto_fd int folder = open_job(request->runner, field_text(job, "job_id"));
        auto_fd int control = folder >= 0 && field_is(job, "wish", "stop") ? job_folder_control(folder) : -1;
        if (control >= 0)
            deadline_poll(&wait, control, 0, NULL);
        json_t *status = folder < 0 ? NULL : job_folder_status(folder);
        if (!field_flag(job, "after"))
            json_object_del(status, "after");
        json_array_append_new(statuses, status);
    }
    return json_pack("{s:o}", "jobs", statuses);
}

const Op job_ops[] = {
    { "job_read", job_read },
    { "job_steer", job_steer },
    { 0 },
};
