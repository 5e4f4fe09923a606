#include "remote/runner/dump/dump.h"

#include "base/text.h"
#include "remote/runner/job/job.h"
#include "remote/runner/process/exec.h"
#include "remote/runner/store/blob.h"
#include "remote/runner/store/record.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

/* The disk is looked at each time that this much has been compressed. */
#define STRIDE_BYTES ((guint64)2 << 20)
/* The fastest level, since a server's snapshot stays open until we have read it all. */
#define GZIP_MODE "wb1"
#define DAY_SECONDS 86400

struct Sink {
    StoreWork *work;
    gzFile file;
    guint64 unchecked;
};

static volatile sig_atomic_t stopped;

bool dump_check_room(const StoreWork *work, guint64 bytes, GError **error)
{
    return store_check_room(work, bytes, NULL) || fail(error, JISR_ERROR_BACKUP_FAILED,
                                                       "The dump would fill the disk of %s, so it was given up and "
                                                       "removed. Free some space, or dump one table.",
                                                       work->path);
}

bool sink_add(Sink *sink, const void *bytes, size_t size, GError **error)
{
    sink->unchecked += size;
    if (sink->unchecked >= STRIDE_BYTES) {
        sink->unchecked = 0;
        if (!dump_check_room(sink->work, STRIDE_BYTES, error))
            return false;
    }
    return deadline_check(sink->work->deadline, error) &&
           (gzfwrite(bytes, 1, size, sink->file) == size || store_fail(sink->work, error));
}

typedef struct {
    const json_t *order, *argv;
    json_t *flags;
} Attempt;

static bool produce(StoreWork *work, int fd, void *data, GError **error)
{
    const Attempt *attempt = data;
    Sink sink = { work, gzdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), GZIP_MODE) };
    if (!sink.file)
        return store_fail(work, error);
    bool made = attempt->argv ? dump_by_tool(attempt->order, attempt->argv, &sink, attempt->flags, error)
                              : dump_sqlite(attempt->order, work, &sink, error);
    bool closed = gzclose(sink.file) == Z_OK;
    return made && (closed || store_fail(work, error));
}

static bool save(StoreWork *work, const json_t *order, json_t *flags, Content *ret_content, GError **error)
{
    g_autoptr(GError) problem = NULL;
    Attempt attempt = { order, json_object_get(order, "argv"), flags };
    if (blob_save_made(work, produce, &attempt, ret_content, &problem))
        return true;
    attempt.argv = json_object_get(order, "plain_argv");
    if (!attempt.argv || !error_is(problem, JISR_ERROR_DENIED))
        return fail_with(error, &problem);
    json_array_append_new(flags, json_string("routines and events are left out, since the account may not read them"));
    return blob_save_made(work, produce, &attempt, ret_content, error);
}

static bool is_stopped(G_GNUC_UNUSED void *data)
{
    return stopped;
}

static void note_stop(G_GNUC_UNUSED int number)
{
    stopped = true;
}

static json_t *make(Runner *runner, const json_t *order, const Deadline *deadline, GError **error)
{
    g_autoptr(StoreWork) work = store_open(runner->store, deadline, error);
    json_auto_t *flags = json_array();
    Content content;
    if (!work || !save(work, order, flags, &content, error))
        return NULL;
    const json_t *permit = json_object_get(order, "permit");
    g_autoptr(Record) record = record_new(&(Permit){ field_text(permit, "change_id"), field_text(permit, "chain_id") });
    json_object_update(record->facts, json_object_get(order, "facts"));
    field_set_text(record->facts, "dump", content.digest.hex);
    field_set_format(record->facts, "location", "%s/v1/blobs/%s", work->path, content.digest.hex);
    field_set_int(record->facts, "size", (gint64)content.size);
    if (json_array_size(flags))
        json_object_set(record->facts, "flags", flags);
    return record_add(work, record, error) ? json_incref(record->facts) : NULL;
}

bool dump_main(G_GNUC_UNUSED char **args, GError **error)
{
    /* A dump that is stopped removes what it has written. */
    sigaction(SIGTERM, &(struct sigaction){ .sa_handler = note_stop }, NULL);
    Deadline deadline = deadline_in(DAY_SECONDS);
    deadline.cancelled = is_stopped;
    g_autoptr(GBytes) input = fd_read_all(STDIN_FILENO, MESSAGE_HEAD_LIMIT);
    json_auto_t *order = input ? json_decode(g_bytes_get_data(input, NULL), g_bytes_get_size(input), error) : NULL;
    Runner *runner = order ? runner_new(json_object_get(order, "hello"), error) : NULL;
    json_auto_t *facts = runner ? make(runner, order, &deadline, error) : NULL;
    if (facts)
        store_tidy(runner->store, json_object_get(order, "live_chains"), &deadline);
    g_clear_pointer(&runner, runner_free);
    json_auto_t *answer = facts    ? json_incref(facts)
                          : *error ? json_pack("{s:o}", "error", json_from_error(*error))
                                   : json_object();
    g_autofree char *text = json_encode(answer);
    puts(text);
    return facts != NULL;
}

static json_t *dump(Request *request, GError **error)
{
    json_auto_t *plan = request->permit->dry_run
                            ? fail_null(error, JISR_ERROR_INVALID, "A dump cannot be previewed.")
                            : job_plan(request, field_text_or(request->args, "title", "dump"), NULL, error);
    if (!plan)
        return NULL;
    json_auto_t *order = json_copy((json_t *)request->args);
    json_t *hello = json_copy(request->runner->hello);
    field_set_flag(hello, "in_keeper", true);
    field_set_text(hello, "store", request->runner->store_path);
    json_object_set_new(order, "hello", hello);
    char *text = json_encode(order);
    g_autoptr(GBytes) input = g_bytes_new_take(text, strlen(text));
    Command command = {
        .argv = WORDS("/proc/self/exe", "dump"),
        .cwd = "/",
        .input = input,
        .confinement = CONFINE_NONE,
        .job = plan,
    };
    g_auto(Outcome) outcome = { 0 };
    return command_run(request->runner, &command, &request->deadline, &outcome, error) ? exec_reply(request, &outcome)
                                                                                       : NULL;
}

const Op dump_ops[] = {
    { "dump", dump, .writes = true },
    { 0 },
};
