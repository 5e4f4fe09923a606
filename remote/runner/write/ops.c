/* The ops that change files. Each also takes "live_chains", for retention. */
#include "remote/runner/validate/guard.h"
#include "remote/runner/write/edit.h"
#include "remote/runner/write/history.h"
#include "remote/runner/write/manage.h"
#include "remote/runner/write/undo.h"

static bool check_expected(const Entry *entry, const char *expected, GError **error)
{
    if (!expected || !*expected || g_ascii_strcasecmp(expected, entry->before.digest.hex) == 0)
        return true;
    return fail(error, JISR_ERROR_CONFLICT,
                "%s %s since you read it. Nothing was changed. Call file_read again, and redo the change on what it "
                "holds now.",
                entry->path, entry->before.mode ? "has changed" : "has gone");
}

/* {path, expected_sha256?, mode?, text?: the body came as text} and the content as the body. */
static json_t *file_write(Request *request, GError **error)
{
    const json_t *args = request->args;
    const char *path = field_text(args, "path");
    if (path && g_str_has_suffix(path, "/"))
        return fail_null(error, JISR_ERROR_INVALID, "%s names a folder. file_manage with action \"mkdir\" makes one.",
                         path);
    g_autoptr(Transaction) transaction = transaction_begin(request, error);
    g_autoptr(Place) place = transaction ? transaction_place(transaction, path, PLACE_MISSING_FOLDERS, error) : NULL;
    Entry *entry = place ? transaction_file(transaction, place, error) : NULL;
    if (!entry || !check_expected(entry, field_text(args, "expected_sha256"), error))
        return NULL;
    if (field_text(args, "mode") && !parse_mode(field_text(args, "mode"), &entry->after.mode, error))
        return NULL;
    g_autoptr(GBytes) content = request->body ? g_bytes_ref(request->body) : g_bytes_new_static("", 0);
    if (entry->old_bytes && field_flag(args, "text") &&
        !edit_check_lossless(entry->old_bytes, g_bytes_get_data(content, NULL), g_bytes_get_size(content), entry->path,
                             error))
        return NULL;
    entry_set_content(entry, content);
    field_set_text(transaction->reply, "sha256", entry->after.digest.hex);
    return guard_commit(transaction, error);
}

static bool add_edit(Transaction *transaction, const json_t *given, GError **error)
{
    g_autoptr(Place) place = transaction_place(transaction, field_text(given, "path"), 0, error);
    if (place && (size_t)place->status.st_size > EDITABLE_BYTES_MAX)
        return fail(error, JISR_ERROR_TOO_LARGE, "%s is over %zu MiB, too large to edit. Use shell_run with sed.",
                    place->path, EDITABLE_BYTES_MAX >> 20);
    Entry *entry = place ? transaction_file(transaction, place, error) : NULL;
    if (!entry)
        return false;
    if (!entry->old_bytes)
        return fail(error, JISR_ERROR_CONFLICT, "%s grew while it was being read. Call again.", entry->path);
    Edit edit = { entry->path, field_text_or(given, "old", ""), field_text_or(given, "new", ""),
                  field_flag(given, "all") };
    g_autoptr(GBytes) edited = edit_apply(entry->new_bytes ?: entry->old_bytes, &edit, error);
    if (edited)
        entry_set_content(entry, edited);
    return edited != NULL;
}

/* {edits: [{path, old, new, all?}]}. Edits to one file apply in order, each to the result of the last. */
static json_t *file_edit(Request *request, GError **error)
{
    g_autoptr(Transaction) transaction = transaction_begin(request, error);
    if (!transaction)
        return NULL;
    const json_t *edits = json_object_get(request->args, "edits");
    for (size_t i = 0; i < json_array_size(edits); i++) {
        if (deadline_check(&request->deadline, error) && add_edit(transaction, json_array_get(edits, i), error))
            continue;
        if (json_array_size(edits) > 1)
            g_prefix_error(error, "Edit %zu of %zu failed, so none was made. ", i + 1, json_array_size(edits));
        return NULL;
    }
    return guard_commit(transaction, error);
}

/* {changes: [ids, newest first], undoes: [ids for the ledger], skip?[]} */
static json_t *change_undo(Request *request, GError **error)
{
    g_autoptr(Transaction) transaction = transaction_begin(request, error);
    const json_t *args = request->args;
    if (!transaction || !undo_plan(transaction, json_object_get(args, "changes"), json_object_get(args, "skip"), error))
        return NULL;
    field_copy(transaction->record->facts, args, "undoes", NULL);
    return transaction_commit(transaction, error);
}

/* clang-format off */
const Op write_ops[] = {
    { "file_write", file_write, .writes = true },
    { "file_edit", file_edit, .writes = true },
    { "file_manage", manage_run, .writes = true },
    { "file_discard", manage_discard, .writes = true },
    { "backup_files", manage_backup, .writes = true },
    { "change_undo", change_undo, .writes = true },
    { "change_settle", history_settle },
    { "change_show", history_show },
    { 0 },
};
/* clang-format on */
