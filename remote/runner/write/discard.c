#include "base/text.h"
#include "remote/runner/process/command.h"
#include "remote/runner/write/manage.h"
#include "remote/runner/write/report.h"
#include "remote/runner/write/transaction.h"

#include <fcntl.h>
#include <unistd.h>

#define SCOPE_PREFIX "discard:"

static bool check_scope(const Permit *permit, const char *path, GError **error)
{
    FOR_TEXT(entry, permit->scope)
        if (g_str_has_prefix(entry, SCOPE_PREFIX "/") && path_within(path, entry + strlen(SCOPE_PREFIX)))
            return true;
    return !permit->chain_id ||
           fail(error, JISR_ERROR_OUT_OF_SCOPE,
                "A discard cannot be undone, so it needs \"" SCOPE_PREFIX
                "%s\" in the chain's scope. Call chain_return "
                "with action \"replan\" and add it, or use action \"delete\", which keeps a backup.",
                path);
}

/* Fails only if the id is fenced: a store that is full or broken must not stand in the way of freeing space. */
static bool try_recording(StoreWork *work, const Record *record, bool *ret_recorded, GError **error)
{
    g_autoptr(GError) problem = NULL;
    *ret_recorded =
        work && (record_add(work, record, NULL) || (store_spend_reserve(work) && record_add(work, record, NULL)));
    if (*ret_recorded || !work || record_check_unused(work, field_text(record->facts, "change_id"), &problem) ||
        !error_is(problem, JISR_ERROR_CONFLICT))
        return true;
    return fail_with(error, &problem);
}

json_t *manage_discard(Request *request, GError **error)
{
    const Permit *permit = request->permit;
    const char *how = field_text_or(request->args, "value", "delete");
    bool empty = g_str_equal(how, "empty");
    if (!empty && !g_str_equal(how, "delete"))
        return fail_null(error, JISR_ERROR_INVALID, "For a discard, `value` is \"delete\" (the default) or \"empty\".");
    g_autoptr(View) view = view_open(request->runner->rules, error);
    const char *path = field_text(request->args, "path");
    g_autoptr(Place) place = view ? place_find(view, path, PLACE_MISSING_FOLDERS, error) : NULL;
    if (!place || !view_check_root(view, place->path, error) || !check_scope(permit, place->path, error))
        return NULL;
    auto_fd int fd = place_open(place, empty ? O_WRONLY : O_PATH, error);
    if (fd < 0)
        return NULL;

    json_auto_t *reply = json_pack("{s:o}", "files", report_one(place->path, empty ? "emptied" : "discarded"));
    if (permit->dry_run)
        return g_steal_pointer(&reply);
    g_autoptr(Record) record = record_new(permit);
    json_object_update(record->facts, reply);
    g_autoptr(StoreWork) work = store_open(request->runner->store, &request->deadline, NULL);
    bool recorded = false;
    if (!try_recording(work, record, &recorded, error))
        return NULL;
    if ((empty ? ftruncate(fd, 0) : unlinkat(place->folder, place->name, 0)) < 0) {
        error_set_errno(error, "Cannot discard %s", place->path);
        if (recorded)
            unlinkat(work->journal, permit->change_id, 0);
        return NULL;
    }
    fd_clear(&fd);
    if (!empty)
        command_let_go(request->runner);
    if (work && !recorded)
        record_add(work, record, NULL);
    field_set_int(reply, "size", place->status.st_size);
    if (!empty)
        field_set_text(reply, "note", "If a process has the file open, the space is freed only when it closes it.");
    return g_steal_pointer(&reply);
}
