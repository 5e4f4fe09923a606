#include "remote/runner/write/undo.h"

#include "base/text.h"
#include "remote/runner/access/trail.h"
#include "remote/runner/write/report.h"

#define CONFLICTS_NAMED_MAX 30

/* Entries that may be applied in any order that suits their folders, followed by at most one move. */
typedef struct {
    GHashTable *entries; /* by path */
    Entry *move;
} Stretch;

typedef struct {
    Transaction *transaction;
    GPtrArray *stretches;
    GPtrArray *skip;
    GPtrArray *unsaved; /* paths that the changes altered without saving them */
    GHashTable *kept;   /* folders that stay for what they hold */
    GHashTable *covers; /* for an Entry: the ids of changes that fell within the command which it takes back */
    GPtrArray *conflicts;
    json_t *left;
    bool several;
} Plan;

static void stretch_free(void *data)
{
    Stretch *stretch = data;
    g_hash_table_unref(stretch->entries);
    entry_free(stretch->move);
    g_free(stretch);
}

static void plan_clear(Plan *plan)
{
    g_ptr_array_unref(plan->stretches);
    g_ptr_array_unref(plan->skip);
    g_ptr_array_unref(plan->unsaved);
    g_hash_table_unref(plan->kept);
    g_hash_table_unref(plan->covers);
    g_ptr_array_unref(plan->conflicts);
    json_decref(plan->left);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

static void open_stretch(Plan *plan)
{
    Stretch *stretch = g_new0(Stretch, 1);
    stretch->entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)entry_free);
    g_ptr_array_add(plan->stretches, stretch);
}

static Stretch *last_stretch(const Plan *plan)
{
    return plan->stretches->pdata[plan->stretches->len - 1];
}

/* A name that is not UTF-8 can be given only as it was shown. */
static bool is_under_any(const GPtrArray *folders, const char *path)
{
    g_autofree char *shown = folders->len ? g_utf8_make_valid(path, -1) : NULL;
    for (guint i = 0; i < folders->len; i++)
        if (path_within(path, folders->pdata[i]) || path_within(shown, folders->pdata[i]))
            return true;
    return false;
}

static void add_conflict(Plan *plan, const char *path)
{
    GPtrArray *conflicts = plan->conflicts;
    g_autofree char *name = conflicts->len <= CONFLICTS_NAMED_MAX ? report_name(plan->transaction->view, path) : NULL;
    if (name && !g_ptr_array_find_with_equal_func(conflicts, name, g_str_equal, NULL))
        g_ptr_array_add(conflicts, g_steal_pointer(&name));
}

static void add_left(Plan *plan, const char *path, const char *why)
{
    json_t *note = json_object();
    field_set_text(note, "path", path);
    field_set_text(note, "why", why);
    json_array_append_new(plan->left, note);
}

/* Where the entry that `path` will name after the plan so far is now; NULL if it is nowhere. */
static char *trace(const Plan *plan, const char *path, const Entry **ret_planned)
{
    g_autofree char *at = g_strdup(path);
    *ret_planned = NULL;
    for (guint i = plan->stretches->len; i-- > 0;) {
        const Stretch *stretch = plan->stretches->pdata[i];
        const Entry *move = stretch->move;
        if (move && path_within(at, move->from))
            return NULL;
        if (move && path_within(at, move->path)) {
            g_autofree char *moved = g_steal_pointer(&at);
            at = g_strconcat(move->from, moved + strlen(move->path), NULL);
        }
        *ret_planned = *ret_planned ?: g_hash_table_lookup(stretch->entries, at);
    }
    return g_steal_pointer(&at);
}

/* What `path` will hold after the plan so far. `ret_source` is optional. */
static bool foresee(const Plan *plan, const char *path, StateDepth depth, State *state, char **ret_source,
                    GError **error)
{
    const Entry *planned = NULL;
    g_autofree char *source = trace(plan, path, &planned);
    state_assign(state, planned ? &planned->after : NULL);
    if (!planned && source && !state_read(NULL, source, depth, state, error))
        return false;
    if (ret_source)
        *ret_source = g_steal_pointer(&source);
    return true;
}

/* A folder goes only if all that it holds goes too. It stays for what was skipped or never saved. */
static bool check_emptied(Plan *plan, Entry *entry, GError **error)
{
    auto_fd int above = entry->source ? disk_folder_of(entry->source) : -1;
    g_auto(GStrv) names = above < 0 ? NULL : disk_list(above, disk_name_of(entry->source));
    bool stays = false;
    for (char **name = names; name && *name; name++) {
        g_autofree char *child = g_build_filename(entry->path, *name, NULL);
        g_auto(State) state = { 0 };
        if (!foresee(plan, child, STATE_METADATA, &state, NULL, error))
            return false;
        if (!state.mode)
            continue;
        stays = true;
        if (entry->after.mode || !(g_hash_table_contains(plan->kept, child) || is_under_any(plan->skip, child) ||
                                   is_under_any(plan->unsaved, child)))
            add_conflict(plan, entry->after.mode ? entry->path : child);
    }
    if (stays) {
        state_assign(&entry->after, &entry->before);
        g_hash_table_add(plan->kept, g_strdup(entry->path));
        add_left(plan, entry->path, "it holds something that stays");
    }
    return true;
}

static bool check_has_folder(Plan *plan, const char *path, GError **error)
{
    g_autofree char *above = g_path_get_dirname(path);
    g_auto(State) folder = { 0 };
    if (!foresee(plan, above, STATE_METADATA, &folder, NULL, error))
        return false;
    if (!S_ISDIR(folder.mode))
        add_conflict(plan, above);
    return true;
}

static Entry *commit_to(Plan *plan, const Entry *planned)
{
    Entry *entry = transaction_add(plan->transaction, planned->path, &planned->before, &planned->after);
    entry->from = g_strdup(planned->from);
    entry->source = g_strdup(planned->source);
    return entry;
}

static bool close_stretch(Plan *plan, GError **error)
{
    g_autoptr(GPtrArray) ordered = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, last_stretch(plan)->entries);
    for (void *entry; g_hash_table_iter_next(&each, NULL, &entry);)
        g_ptr_array_add(ordered, entry);
    g_ptr_array_sort(ordered, entries_compare);
    for (guint i = 0; i < ordered->len; i++) {
        Entry *entry = ordered->pdata[i];
        if (S_ISDIR(entry->before.mode) && entry_removes(entry) && !check_emptied(plan, entry, error))
            return false;
        if (state_same(&entry->before, &entry->after))
            continue;
        if (!entry->before.mode && !check_has_folder(plan, entry->path, error))
            return false;
        commit_to(plan, entry);
    }
    return true;
}

bool move_check_hidden(const Transaction *transaction, const char *from, const char *to, GError **error)
{
    g_autoptr(GPtrArray) tree = entries_new();
    const View *view = transaction->view;
    if (!entries_add_tree(tree, transaction->work, view, from, STATE_METADATA, error))
        return false;
    for (guint i = 0; i < tree->len; i++) {
        const Entry *entry = tree->pdata[i];
        g_autofree char *moved = g_strconcat(to, entry->path + strlen(from), NULL);
        struct stat status;
        bool hidden =
            state_hidden(view, entry->path, &entry->before) ||
            (entry->before.shared_inode && lstat(entry->path, &status) == 0 && view_hides(view, entry->path, &status));
        if (view_forbids(view, moved) || (hidden && !state_hidden(view, moved, &entry->before)))
            return fail(error, JISR_ERROR_HIDDEN,
                        "%s holds something hidden that would not be hidden under %s, so it was not moved. Move the "
                        "other entries one by one, or ask the owner.",
                        from, to);
    }
    return true;
}

static bool reverse_move(Plan *plan, const Entry *done, GError **error)
{
    if (!close_stretch(plan, error))
        return false;
    g_autoptr(Entry) back = entry_new(done->from, NULL, NULL);
    back->from = g_strdup(done->path);
    g_auto(State) origin = { 0 };
    g_autofree char *source = NULL;
    StateDepth depth = *done->after.digest.hex ? STATE_HASHED : STATE_METADATA;
    if (!foresee(plan, done->path, depth, &back->after, &source, error) ||
        !foresee(plan, done->from, STATE_METADATA, &origin, NULL, error) || !check_has_folder(plan, done->from, error))
        return false;
    if (origin.mode || !state_same(&back->after, &done->after)) {
        add_conflict(plan, origin.mode ? done->from : done->path);
    } else {
        if (g_strcmp0(source, done->path) == 0 && g_file_test(source, G_FILE_TEST_IS_DIR) &&
            !move_check_hidden(plan->transaction, source, done->from, error))
            return false;
        commit_to(plan, back);
        last_stretch(plan)->move = g_steal_pointer(&back);
    }
    open_stretch(plan);
    return true;
}

static bool reverse_entry(Plan *plan, const Record *record, const Entry *done, GError **error)
{
    Entry *entry = g_hash_table_lookup(last_stretch(plan)->entries, done->path);
    if (!entry) {
        /* A change of mode or owner alone is undone without reading the content, which may be huge. */
        bool unread = S_ISREG(done->before.mode) && !*done->before.digest.hex && !plan->several;
        g_autoptr(Entry) fresh = entry_new(done->path, NULL, NULL);
        if (!foresee(plan, done->path, unread ? STATE_METADATA : STATE_HASHED, &fresh->before, &fresh->source, error))
            return false;
        state_assign(&fresh->after, &fresh->before);
        entry = g_steal_pointer(&fresh);
        g_hash_table_insert(last_stretch(plan)->entries, entry->path, entry);
    }
    if (state_same(&entry->after, &done->before))
        return true;
    if (!field_flag(record->facts, "backup") && !state_same(&entry->after, &done->after)) {
        if (!json_has_text(g_hash_table_lookup(plan->covers, entry), field_text_or(record->facts, "change_id", "")))
            add_conflict(plan, done->path);
        return true;
    }
    g_hash_table_insert(plan->covers, entry, json_incref(json_object_get(record->facts, "covers")));
    Content content = { entry->after.digest, entry->after.size };
    state_assign(&entry->after, &done->before);
    if (S_ISREG(done->before.mode) && !*done->before.digest.hex) {
        entry->after.digest = content.digest;
        entry->after.size = content.size;
    }
    return true;
}

/* A chain's own work was in its scope when it was done, and can be taken back whatever the scope has become. */
static bool check_allowed(const Plan *plan, const Record *record, const char *path, GError **error)
{
    const Permit *permit = plan->transaction->request->permit;
    bool own = permit->chain_id && field_is(record->facts, "chain_id", permit->chain_id) &&
               !field_flag(record->facts, "backup");
    return !path || place_check_writable(plan->transaction->view, own ? &(Permit){ 0 } : permit, path, error);
}

static bool reverse_record(Plan *plan, const Record *record, GError **error)
{
    if (field_flag(record->facts, "pending"))
        return fail(error, JISR_ERROR_CONFLICT, "%s has not finished. Wait for it with job_read, or call job_stop.",
                    field_text(record->facts, "change_id"));
    FOR_JSON(note, field_flag(record->facts, "undo") ? NULL : json_object_get(record->facts, "left")) {
        g_ptr_array_add(plan->unsaved, g_strdup(field_text_or(note, "path", "-")));
        json_array_append(plan->left, note);
    }
    for (guint i = record->entries->len; i-- > 0;) {
        const Entry *done = record->entries->pdata[i];
        if (is_under_any(plan->skip, done->path) || (done->from && is_under_any(plan->skip, done->from)))
            continue;
        if (!deadline_check(plan->transaction->work->deadline, error) ||
            !check_allowed(plan, record, done->path, error) || !check_allowed(plan, record, done->from, error) ||
            !(done->from ? reverse_move(plan, done, error) : reverse_entry(plan, record, done, error)))
            return false;
    }
    return true;
}

/* The last name is taken as it is, because a link may be the very thing to skip. */
static void add_skip(Plan *plan, const char *given)
{
    g_autofree char *absolute = g_canonicalize_filename(given, view_cwd(plan->transaction->view));
    g_autofree char *above = g_path_get_dirname(absolute);
    g_autofree char *folder = trail_physical(above);
    char *physical = g_build_filename(folder, strrchr(absolute, '/') + 1, NULL);
    g_ptr_array_add(plan->skip, physical);
    add_left(plan, physical, "skipped");
}

static bool refuse_conflicts(const Plan *plan, GError **error)
{
    json_auto_t *paths = json_array();
    for (guint i = 0; i < MIN(plan->conflicts->len, CONFLICTS_NAMED_MAX); i++)
        json_add_text(paths, plan->conflicts->pdata[i]);
    g_autofree char *list = json_encode(paths);
    return fail(error, JISR_ERROR_CONFLICT,
                "These paths have changed since, and the undo would destroy that: %s%s. Nothing was changed. If later "
                "changes did it, undo those too, with `to`; to leave the paths as they are, name them in `skip`.",
                list, plan->conflicts->len > CONFLICTS_NAMED_MAX ? " and more" : "");
}

/* The ledger has changes in the order of their calls, but a command may have waited its turn, or run on for long. */
static bool took_effect_later(const Record *a, const Record *b)
{
    gint64 x = field_int(a->facts, "effective", 0), y = field_int(b->facts, "effective", 0);
    return (x || y) && (x ?: field_int(a->facts, "at", 0)) > (y ?: field_int(b->facts, "at", 0));
}

static bool reverse_records(Plan *plan, const json_t *changes, GError **error)
{
    g_autoptr(GPtrArray) records = g_ptr_array_new_with_free_func((GDestroyNotify)record_free);
    FOR_TEXT(change_id, changes) {
        Record *record = record_load(plan->transaction->work, change_id, error);
        if (!record)
            return false;
        guint at = records->len;
        while (at > 0 && took_effect_later(record, records->pdata[at - 1]))
            at--;
        g_ptr_array_insert(records, (int)at, record);
    }
    for (guint i = 0; i < records->len; i++)
        if (!reverse_record(plan, records->pdata[i], error))
            return false;
    return true;
}

bool undo_plan(Transaction *transaction, const json_t *changes, const json_t *skip, GError **error)
{
    g_auto(Plan) plan = {
        .transaction = transaction,
        .stretches = g_ptr_array_new_with_free_func(stretch_free),
        .skip = g_ptr_array_new_with_free_func(g_free),
        .unsaved = g_ptr_array_new_with_free_func(g_free),
        .kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .covers = g_hash_table_new_full(NULL, NULL, NULL, json_release),
        .conflicts = g_ptr_array_new_with_free_func(g_free),
        .left = json_array(),
        .several = json_array_size(changes) > 1,
    };
    open_stretch(&plan);
    FOR_TEXT(path, skip)
        add_skip(&plan, path);
    if (!reverse_records(&plan, changes, error) || !close_stretch(&plan, error))
        return false;
    if (plan.conflicts->len)
        return refuse_conflicts(&plan, error);
    field_set_flag(transaction->record->facts, "undo", true);
    if (json_array_size(plan.left))
        json_object_set(transaction->record->facts, "left", plan.left);
    return true;
}
