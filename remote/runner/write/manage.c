#include "remote/runner/write/manage.h"

#include "base/text.h"
#include "remote/runner/roster.h"
#include "remote/runner/validate/guard.h"
#include "remote/runner/write/env.h"
#include "remote/runner/write/report.h"
#include "remote/runner/write/undo.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A larger file is moved unread, so its undo does not notice an edit since. */
#define MOVE_HASHED_MAX EDITABLE_BYTES_MAX

static const char *argument(const Transaction *transaction, const char *name)
{
    return field_text(transaction->request->args, name);
}

static bool check_spares_roots(const Transaction *transaction, const Place *place, GError **error)
{
    for (const char *const *root = view_roots(transaction->view); *root; root++)
        if (path_within(*root, place->path))
            return fail(error, JISR_ERROR_REFUSED, "%s is one of this host's roots, which cannot be moved or deleted.",
                        *root);
    return true;
}

static bool refuse_taken(const Place *place, GError **error)
{
    return fail(error, JISR_ERROR_CONFLICT,
                "%s exists already, and was left alone. Give the full new path, or move or delete what is there first.",
                place->path);
}

static bool plan_move(Transaction *transaction, const Place *place, GError **error)
{
    g_autoptr(Place) to =
        transaction_place(transaction, argument(transaction, "to"), PLACE_KEEP_LINK | PLACE_MISSING_FOLDERS, error);
    if (!to || !check_spares_roots(transaction, place, error))
        return false;
    if (to->exists)
        return refuse_taken(to, error);
    if (path_within(to->path, place->path))
        return fail(error, JISR_ERROR_INVALID, "%s cannot be moved into itself.", place->path);
    g_auto(State) moved = { 0 };
    StateDepth depth = (size_t)place->status.st_size <= MOVE_HASHED_MAX ? STATE_HASHED : STATE_METADATA;
    if (!transaction_make_room(transaction, to->path, S_IFREG, &moved, error) ||
        !state_read(NULL, place->path, depth, &moved, error) ||
        !move_check_hidden(transaction, place->path, to->path, error))
        return false;
    if (!moved.mode)
        return fail(error, JISR_ERROR_CONFLICT, "%s has just gone.", place->path);
    transaction_add(transaction, to->path, NULL, &moved)->from = g_strdup(place->path);
    return true;
}

static bool plan_delete(Transaction *transaction, const Place *place, GError **error)
{
    const char *names[] = { place->name, place->path, argument(transaction, "path"), NULL };
    if (!check_spares_roots(transaction, place, error))
        return false;
    if (S_ISDIR(place->status.st_mode) && !g_strv_contains(names, argument(transaction, "confirm") ?: ""))
        return fail(error, JISR_ERROR_REFUSED,
                    "%s is a folder. To delete it with all that it holds, call again with confirm \"%s\".", place->path,
                    place->name);
    GPtrArray *entries = transaction->record->entries;
    if (!entries_add_tree(entries, transaction->work, transaction->view, place->path, STATE_HASHED, error))
        return false;
    for (guint i = 0; i < entries->len; i++)
        state_clear(&((Entry *)entries->pdata[i])->after);
    g_ptr_array_sort(entries, entries_compare);
    return true;
}

static bool plan_mkdir(Transaction *transaction, const Place *place, GError **error)
{
    if (place->exists)
        return S_ISDIR(place->status.st_mode) || refuse_taken(place, error);
    g_auto(State) folder = { 0 };
    const char *mode = argument(transaction, "value");
    return transaction_make_room(transaction, place->path, S_IFDIR, &folder, error) &&
           (!mode || parse_mode(mode, &folder.mode, error)) && transaction_add(transaction, place->path, NULL, &folder);
}

/* An entry that leaves the place as it is, for the caller to alter. */
static Entry *add_present(Transaction *transaction, const Place *place, GError **error)
{
    g_auto(State) present = { 0 };
    if (!state_read_at(NULL, place->folder, place->name, place->path, STATE_METADATA, &present, error))
        return NULL;
    if (!present.mode || ((present.mode ^ place->status.st_mode) & S_IFMT))
        return fail_null(error, JISR_ERROR_CONFLICT, "%s was replaced just now. Call again.", place->path);
    return transaction_add(transaction, place->path, &present, &present);
}

static bool plan_chmod(Transaction *transaction, const Place *place, GError **error)
{
    Entry *entry = add_present(transaction, place, error);
    if (!entry || !parse_mode(argument(transaction, "value"), &entry->after.mode, error))
        return false;
    bool opens = entry->after.mode & ~entry->before.mode & S_IRWXO;
    if (place->hidden && opens)
        return fail(error, JISR_ERROR_HIDDEN, "%s is hidden, so only the owner may open it to other accounts.",
                    place->path);
    return true;
}

static bool find_account(const char *file, const char *name, unsigned *id, GError **error)
{
    if (!name || !*name || roster_parse_id(name, id))
        return true;
    g_autoptr(GArray) roster = roster_read(file);
    const RosterEntry *entry = roster_by_name(roster, name);
    if (entry)
        *id = entry->id;
    return entry ||
           fail(error, JISR_ERROR_NOT_FOUND,
                "\"%.80s\" is not in %s. Give `value` as USER, USER:GROUP or :GROUP, by name or number.", name, file);
}

static bool plan_chown(Transaction *transaction, const Place *place, GError **error)
{
    if (!*argument(transaction, "value"))
        return fail(error, JISR_ERROR_INVALID, "Give `value` as USER, USER:GROUP or :GROUP, by name or number.");
    g_auto(GStrv) names = g_strsplit(argument(transaction, "value"), ":", 2);
    Entry *entry = add_present(transaction, place, error);
    if (!entry || !find_account(ROSTER_USERS, names[0], &entry->after.uid, error) ||
        !find_account(ROSTER_GROUPS, names[1], &entry->after.gid, error))
        return false;
    /* As with chown(1), a program does not start running as its new owner. */
    if (S_ISREG(entry->after.mode) && !state_same(&entry->before, &entry->after))
        entry->after.mode &= ~(S_ISUID | S_ISGID);
    return true;
}

static bool plan_symlink(Transaction *transaction, const Place *place, GError **error)
{
    const char *target = argument(transaction, "to");
    g_autofree char *folder = g_path_get_dirname(place->path);
    /* A relative target starts at the link's folder. What is yet to be made of that holds no links. */
    g_autofree char *joined = place->folder < 0 && !g_path_is_absolute(target)
                                  ? g_canonicalize_filename(target, folder)
                                  : g_build_filename(g_path_is_absolute(target) ? "/" : folder, target, NULL);
    g_autoptr(Place) reached = place_find(transaction->view, *target ? joined : "", PLACE_MISSING_FOLDERS, error);
    if (!reached)
        return false;
    if (place->exists && !S_ISLNK(place->status.st_mode))
        return fail(error, JISR_ERROR_CONFLICT,
                    "%s exists, and is not a link. `path` is the link to make, and `to` is what it points at.",
                    place->path);
    g_auto(State) link = { 0 };
    if (!place->exists && !transaction_make_room(transaction, place->path, S_IFLNK, &link, error))
        return false;
    Entry *entry =
        place->exists ? add_present(transaction, place, error) : transaction_add(transaction, place->path, NULL, &link);
    if (!entry)
        return false;
    g_free(entry->after.target);
    entry->after.target = g_strdup(target);
    if (!reached->exists)
        field_set_format(transaction->reply, "warning", "The link points at %s, which does not exist.", reached->path);
    return true;
}

static bool plan_set_env(Transaction *transaction, const Place *place, GError **error)
{
    g_autofree char *given = g_strconcat("/", argument(transaction, "path"), NULL);
    if (!env_knows(place->path) && !env_knows(given) && (place->hidden || g_str_has_suffix(place->path, ".php")))
        return fail(error, place->hidden ? JISR_ERROR_HIDDEN : JISR_ERROR_INVALID,
                    "set_env changes dotenv files and wp-config.php, and %s is neither.", place->path);
    Entry *entry = transaction_file(transaction, place, error);
    if (!entry)
        return false;
    if (place->exists && !entry->old_bytes)
        return fail(error, JISR_ERROR_TOO_LARGE, "%s is too large to be a settings file.", place->path);
    const char *key = argument(transaction, "key");
    g_autoptr(GBytes) content = env_set(entry->old_bytes, place->path, key, argument(transaction, "value"), error);
    if (!content)
        return false;
    entry_set_content(entry, content);
    if (!place->exists)
        entry->after.mode &= ~(S_IRWXO | S_IWGRP);
    field_set_text(transaction->reply, "key", key);
    transaction->discreet = true;
    return true;
}

static const struct {
    const char *name;
    bool (*plan)(Transaction *transaction, const Place *place, GError **error);
    PlaceFlags flags;
    const char *required[3];
} actions[] = {
    { "move", plan_move, PLACE_KEEP_LINK, { "to" } },
    { "delete", plan_delete, PLACE_KEEP_LINK },
    { "mkdir", plan_mkdir, PLACE_MISSING_FOLDERS },
    { "chmod", plan_chmod, PLACE_HIDDEN, { "value" } },
    { "chown", plan_chown, PLACE_HIDDEN, { "value" } },
    { "symlink", plan_symlink, PLACE_KEEP_LINK | PLACE_MISSING_FOLDERS, { "to" } },
    { "set_env", plan_set_env, PLACE_HIDDEN | PLACE_MISSING, { "key", "value" } },
};

json_t *manage_run(Request *request, GError **error)
{
    const json_t *args = request->args;
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++) {
        if (!field_is(args, "action", actions[i].name))
            continue;
        for (const char *const *name = actions[i].required; *name; name++)
            if (!field_text(args, *name))
                return fail_null(error, JISR_ERROR_INVALID, "The action \"%s\" needs `%s`.", actions[i].name, *name);
        g_autoptr(Transaction) transaction = transaction_begin(request, error);
        g_autoptr(Place) place =
            transaction ? transaction_place(transaction, field_text(args, "path"), actions[i].flags, error) : NULL;
        return place && actions[i].plan(transaction, place, error) ? guard_commit(transaction, error) : NULL;
    }
    return fail_null(error, JISR_ERROR_INVALID, "There is no such action.");
}

json_t *manage_backup(Request *request, GError **error)
{
    const Permit *permit = request->permit;
    store_tidy(request->runner->store, json_object_get(request->args, "live_chains"), &request->deadline);
    g_autoptr(View) view = view_open(request->runner->rules, error);
    const char *path = field_text(request->args, "path");
    g_autoptr(Place) place = view ? place_find_writable(view, permit, path, PLACE_HIDDEN, error) : NULL;
    g_autoptr(StoreWork) work = place ? store_open(request->runner->store, &request->deadline, error) : NULL;
    g_autoptr(Record) record = record_new(permit);
    if (!work || !entries_add_tree(record->entries, work, view, place->path,
                                   permit->dry_run ? STATE_METADATA : STATE_SAVED, error))
        return NULL;

    gint64 size = 0;
    for (guint i = 0; i < record->entries->len; i++) {
        const State *state = &((Entry *)record->entries->pdata[i])->before;
        size += S_ISREG(state->mode) ? state->size : 0;
    }
    json_auto_t *reply = json_pack("{s:o}", "files", report_one(place->path, "saved"));
    field_copy(reply, request->args, "label", NULL);
    field_set_int(reply, "entries", record->entries->len);
    field_set_int(reply, "size", size);
    json_object_update(record->facts, reply);
    field_set_flag(record->facts, "backup", true);
    if (permit->dry_run)
        return g_steal_pointer(&reply);
    field_set_format(reply, "location", "%s/v1/journals/%s/%s", work->path, work->gateway_id, permit->change_id);
    return record_add(work, record, error) ? g_steal_pointer(&reply) : NULL;
}
