#include "remote/runner/job/duty.h"

#include "base/fd.h"
#include "remote/runner/job/folder.h"
#include "remote/runner/process/hooks.h"
#include "remote/runner/process/tree.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

void duty_clear(Duty *duty)
{
    fd_clear(&duty->control);
    fd_clear(&duty->folder);
    if (duty->status)
        job_folder_prune(field_text(duty->plan, "folder"));
    g_clear_pointer(&duty->status, json_release);
}

bool duty_begin(Duty *duty, Run *run, GError **error)
{
    if (duty->status)
        return true;
    json_auto_t *status = json_pack("{s:s}", "state", "running");
    field_copy(status, duty->plan, "job_id", "command", "started", NULL);
    const char *path = field_text_or(duty->plan, "folder", "");
    duty->folder = job_folder_create(path, status, &duty->control);
    /* A job with no folder is taken never to have run, and what its Finisher would have recorded is thrown away. */
    if (duty->folder < 0 || (json_object_get(duty->plan, "finisher") && !job_folder_flush(duty->folder)))
        return fail_errno(error, "Cannot record the job in %s", path);
    duty->status = g_steal_pointer(&status);
    /* Without room for the log the command still runs, and its exit status is still kept. */
    if (!tape_move(&run->log, openat(duty->folder, JOB_LOG, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)))
        unlinkat(duty->folder, JOB_LOG, 0);
    return true;
}

/* On a full disk the log makes way for the status. */
static void publish(Duty *duty, const char *state, json_t *facts)
{
    json_object_update(duty->status, facts);
    field_set_text(duty->status, "state", state);
    if (job_folder_save(duty->folder, duty->status))
        return;
    auto_fd int log = openat(duty->folder, JOB_LOG, O_WRONLY | O_TRUNC | O_CLOEXEC);
    unlinkat(duty->folder, JOB_LOG, 0);
    job_folder_save(duty->folder, duty->status);
}

void duty_withdraw(Duty *duty)
{
    if (duty->status)
        publish(duty, "void", NULL);
}

static void set_paused(Duty *duty, bool paused)
{
    if (paused == (duty->paused_since != 0))
        return;
    if (paused) {
        tree_freeze();
        duty->paused_since = g_get_monotonic_time();
    } else {
        tree_signal(SIGCONT);
        duty->paused_for += g_get_monotonic_time() - duty->paused_since;
        duty->paused_since = 0;
    }
    publish(duty, paused ? "paused" : "running", NULL);
}

void duty_take_wishes(Duty *duty)
{
    for (char wish; read(duty->control, &wish, 1) == 1;)
        if (wish == WISH_STOP)
            duty->stop_wished = true;
        else
            set_paused(duty, wish == WISH_PAUSE);
}

void duty_report(Duty *duty, const Run *run)
{
    json_auto_t *facts = run->ended ? run_facts(run) : NULL;
    publish(duty, NULL, facts);
}

static json_t *finish(const json_t *plan, GError **error)
{
    const json_t *details = json_object_get(plan, "finisher");
    const Finisher *finisher = finisher_find(field_text(details, "name"));
    if (!finisher)
        return fail_null(error, JISR_ERROR_UNSUPPORTED, "This host's runner does not know how to finish that job.");
    Runner *runner = runner_new(json_object_get(plan, "hello"), error);
    if (!runner)
        return NULL;
    json_t *after = finisher->finish(runner, details, error);
    runner_free(runner);
    return after;
}

void duty_end(Duty *duty, const char *state, json_t *facts)
{
    if (json_object_get(duty->plan, "finisher")) {
        g_autoptr(GError) error = NULL;
        json_t *after = finish(duty->plan, &error);
        json_object_set_new(facts, after ? "after" : "after_error", after ?: json_from_error(error));
    }
    publish(duty, state, facts);
    fd_clear(&duty->control);
}
