#include "remote/runner/write/transaction.h"

#include "remote/runner/snapshot/claim.h"
#include "remote/runner/store/blob.h"
#include "remote/runner/write/mounts.h"
#include "remote/runner/write/report.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

Transaction *transaction_begin(Request *request, GError **error)
{
    const Permit *permit = request->permit;
    Store *store = request->runner->store;
    if (!permit->dry_run)
        store_tidy(store, json_object_get(request->args, "live_chains"), &request->deadline);

    g_autoptr(Transaction) transaction = g_new0(Transaction, 1);
    transaction->request = request;
    transaction->reply = json_object();
    transaction->view = view_open(request->runner->rules, error);
    StoreWork *work = transaction->work = transaction->view ? store_open(store, &request->deadline, error) : NULL;
    if (!work || !store_lock(work, error) || !apply_recover(work, error) ||
        !(permit->dry_run || record_check_unused(work, permit->change_id, error)))
        return NULL;
    /* Under the lock, so that its time places it before or after each command's snapshot. */
    transaction->record = record_new(permit);
    return g_steal_pointer(&transaction);
}

void transaction_free(Transaction *transaction)
{
    if (!transaction)
        return;
    g_clear_pointer(&transaction->view, view_free);
    store_close(transaction->work);
    record_free(transaction->record);
    json_decref(transaction->reply);
    g_free(transaction);
}

Place *transaction_place(const Transaction *transaction, const char *path, PlaceFlags flags, GError **error)
{
    return place_find_writable(transaction->view, transaction->request->permit, path, flags, error);
}

Entry *transaction_add(Transaction *transaction, const char *path, const State *before, const State *after)
{
    Entry *entry = entry_new(path, before, after);
    g_ptr_array_add(transaction->record->entries, entry);
    return entry;
}

static Entry *find_entry(const Transaction *transaction, const char *path)
{
    const GPtrArray *entries = transaction->record->entries;
    for (guint i = 0; i < entries->len; i++)
        if (g_str_equal(((Entry *)entries->pdata[i])->path, path))
            return entries->pdata[i];
    return NULL;
}

static void inherit(const State *folder, mode_t type, State *state)
{
    bool root = geteuid() == 0;
    mode_t rights = type == S_IFLNK   ? ACCESSPERMS
                    : type == S_IFDIR ? S_IRWXU | (folder->mode & (S_ISGID | S_IRWXG | S_IROTH | S_IXOTH))
                                      : S_IRUSR | S_IWUSR | (folder->mode & (S_IRGRP | S_IWGRP | S_IROTH));
    state_assign(state, &(State){ .mode = type | rights,
                                  .uid = root ? folder->uid : geteuid(),
                                  .gid = root || (folder->mode & S_ISGID) ? folder->gid : getegid(),
                                  .xattrs = XATTRS_INHERITED });
}

bool transaction_make_room(Transaction *transaction, const char *path, mode_t type, State *state, GError **error)
{
    g_autofree char *above = g_path_get_dirname(path);
    g_auto(State) folder = { 0 };
    if (!state_read(NULL, above, STATE_METADATA, &folder, error))
        return false;
    if (!folder.mode) {
        /* A scope that names a file covers the folders that it needs. */
        if (!place_check_writable(transaction->view, &(Permit){ 0 }, above, error) ||
            !transaction_make_room(transaction, above, S_IFDIR, &folder, error))
            return false;
        transaction_add(transaction, above, NULL, &folder);
    }
    if (!S_ISDIR(folder.mode))
        return fail(error, JISR_ERROR_CONFLICT, "%s is not a folder, so it cannot hold %s.", above, path);
    inherit(&folder, type, state);
    return true;
}

static bool read_file(const Place *place, Entry *entry, GError **error)
{
    auto_fd int fd = place_open(place, O_RDONLY, error);
    State *before = &entry->before;
    if (fd < 0 || !state_describe(fd, place->path, before, error))
        return false;
    Content content;
    if (before->size <= EDITABLE_BYTES_MAX && (entry->old_bytes = fd_read_all(fd, EDITABLE_BYTES_MAX))) {
        content.size = g_bytes_get_size(entry->old_bytes);
        content.digest = digest_of(g_bytes_get_data(entry->old_bytes, NULL), content.size);
    } else if (!disk_copy(fd, -1, false, &content)) {
        return fail_errno(error, "Cannot read %s", place->path);
    }
    before->digest = content.digest;
    before->size = content.size;
    state_assign(&entry->after, before);
    return true;
}

Entry *transaction_file(Transaction *transaction, const Place *place, GError **error)
{
    Entry *known = find_entry(transaction, place->path);
    if (known)
        return known;
    g_autoptr(Entry) entry = entry_new(place->path, NULL, NULL);
    if (!(place->exists ? read_file(place, entry, error)
                        : transaction_make_room(transaction, place->path, S_IFREG, &entry->after, error)))
        return NULL;
    g_ptr_array_add(transaction->record->entries, entry);
    return g_steal_pointer(&entry);
}

void entry_set_content(Entry *entry, GBytes *content)
{
    GBytes *previous = entry->new_bytes;
    entry->new_bytes = g_bytes_ref(content);
    g_bytes_unref(previous);
    entry->after.size = g_bytes_get_size(content);
    entry->after.digest = digest_of(g_bytes_get_data(content, NULL), entry->after.size);
}

bool parse_mode(const char *text, mode_t *mode, GError **error)
{
    guint64 rights = 0;
    if (!text || strlen(text) < 3 || !g_ascii_string_to_unsigned(text, 8, 0, ALLPERMS, &rights, NULL))
        return fail(error, JISR_ERROR_INVALID,
                    "\"%.40s\" is not a mode. Give it in octal, such as \"644\" or \"2775\".", text ?: "");
    *mode = (*mode & S_IFMT) | rights;
    return true;
}

static bool can_create_as(const State *state)
{
    return geteuid() == 0 || (state->uid == geteuid() && (state->gid == getegid() || group_member(state->gid)));
}

static bool can_write_folder_of(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return geteuid() == 0 || faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) == 0 || errno != EACCES;
}

/* Why a file must keep its inode; NULL if a rename will do. */
static const char *reason_to_stay(const Entry *entry)
{
    const char *path = entry->source ?: entry->path;
    if (entry->before.shared_inode && entry->before.shared_inode == entry->after.shared_inode)
        return "it has other hard links";
    if (mounts_involve(path))
        return "it is bind-mounted";
    if (!can_create_as(&entry->after))
        return "this account could not give a new file its owner";
    return can_write_folder_of(path) ? NULL : "its folder is not writable";
}

static bool choose_method(Transaction *transaction, Entry *entry, GError **error)
{
    const State *before = &entry->before, *after = &entry->after;
    if (entry->from || !before->mode || state_same_content(before, after))
        return true;
    const char *reason = S_ISREG(before->mode) && S_ISREG(after->mode) ? reason_to_stay(entry) : NULL;
    entry->in_place = reason != NULL;
    if (reason)
        field_set_format(transaction->reply, "method", "in place, keeping the inode of %s: %s", entry->path, reason);
    else if (S_ISREG(after->mode) && !json_object_get(transaction->reply, "method"))
        field_set_text(transaction->reply, "method", "atomic rename");

    /* A write by another account clears setuid and setgid bits, which only the owner can set again. */
    if (reason ? can_create_as(before) || !(before->mode & (S_ISUID | S_ISGID))
               : can_create_as(before) || (before->uid == geteuid() && !(before->mode & S_ISGID)))
        return true;
    return fail(error, JISR_ERROR_REFUSED,
                "%s belongs to %u:%u with mode %04o, which this account (%u) could not restore. Nothing was changed. "
                "The owner can have Jisr work as that account, with the host's RUN_AS setting.",
                entry->path, before->uid, before->gid, before->mode & ALLPERMS, geteuid());
}

/* A command that is running may change these files again, and its undo then needs what we wrote. */
static bool save_for_commands(StoreWork *work, const GPtrArray *entries, GError **error)
{
    json_auto_t *claims = claims_list(work, NULL);
    for (guint i = 0; i < entries->len && json_array_size(claims); i++) {
        const Entry *entry = entries->pdata[i];
        if (entry->new_bytes && !blob_save_bytes(work, entry->new_bytes, &entry->after.digest, error))
            return false;
    }
    return true;
}

json_t *transaction_commit(Transaction *transaction, GError **error)
{
    Record *record = transaction->record;
    GPtrArray *entries = record->entries;
    for (guint i = entries->len; i-- > 0;) {
        Entry *entry = entries->pdata[i];
        if (state_same(&entry->before, &entry->after))
            g_ptr_array_remove_index(entries, i);
        else if (!choose_method(transaction, entry, error))
            return NULL;
    }
    const Check *planned = &transaction->planned;
    if (planned->run && !planned->run(record, planned->data, error))
        return NULL;

    Request *request = transaction->request;
    report_files(transaction->reply, transaction->view, entries);
    field_copy(transaction->reply, record->facts, "undoes", "left", NULL);
    if (!transaction->discreet)
        request->reply_body = report_windows(transaction->reply, transaction->work, transaction->view, entries);
    if (!request->permit->dry_run && !(save_for_commands(transaction->work, entries, error) &&
                                       apply_record(transaction->work, record, &transaction->installed, error)))
        return NULL;
    if (request->spent && *request->spent < 0)
        *request->spent = g_steal_fd(&transaction->work->replaced);
    return json_incref(transaction->reply);
}
