#include "remote/runner/write/apply.h"

#include "remote/runner/store/blob.h"
#include "remote/runner/write/step.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* New files are made this many at a time, so that they share a flush and appear together. */
#define WINDOW 64

typedef struct {
    StoreWork *work;
    Record *record;
    char *name;    /* in open/ */
    int log;       /* that file */
    guint reached; /* the entries before this one may have been applied */
    bool crashed;  /* so others may have changed the files since */
} Run;

static void run_clear(Run *run)
{
    g_free(run->name);
    fd_clear(&run->log);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static Entry *entry_at(const Run *run, guint index)
{
    return run->record->entries->pdata[index];
}

static const char *id_of(const Run *run)
{
    return field_text_or(run->record->facts, "change_id", "");
}

static bool needs_mark(const Entry *entry)
{
    return entry->from || entry->in_place;
}

/* Whether the change is one rename, which needs no rollback: the file itself tells whether it happened. */
static bool is_atomic(const Run *run)
{
    guint count = run->record->entries->len;
    return count == 0 || (count == 1 && !needs_mark(entry_at(run, 0)) && !field_flag(run->record->facts, "checked"));
}

/* Call it before working on an entry, in either direction. */
static bool mark(Run *run, guint index)
{
    Record *record = run->record;
    if (index != record->at && (needs_mark(entry_at(run, index)) || needs_mark(entry_at(run, record->at)))) {
        if (!flush_run(run->work->flush) || !record_mark(run->log, index))
            return false;
    }
    record->at = index;
    return true;
}

static bool save_before(StoreWork *work, const Entry *entry, GError **error)
{
    const State *before = &entry->before;
    if (!S_ISREG(before->mode) || state_same_content(before, &entry->after))
        return true;
    if (entry->old_bytes)
        return blob_save_bytes(work, entry->old_bytes, &before->digest, error);
    if (blob_keep(work, &before->digest))
        return true;
    g_auto(State) saved = { 0 };
    if (!state_read(work, entry->source ?: entry->path, STATE_SAVED, &saved, error))
        return false;
    return g_str_equal(saved.digest.hex, before->digest.hex) ||
           fail(error, JISR_ERROR_CONFLICT, "%s changed while it was being saved. Nothing was changed. Call again.",
                entry->path);
}

static Step step_forward(const Run *run, const Entry *entry)
{
    return (Step){ .work = run->work,
                   .change_id = id_of(run),
                   .path = entry->path,
                   .origin = entry->from,
                   .from = entry->from ? &entry->after : &entry->before,
                   .to = &entry->after,
                   .bytes = entry->new_bytes,
                   .in_place = entry->in_place,
                   .staged = -1 };
}

/* Applies the next few entries. A move ends the window, since what follows it may lie in the moved folder. */
static bool apply_window(Run *run, GError **error)
{
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(Step));
    g_array_set_clear_func(steps, (GDestroyNotify)step_clear);
    guint first = run->reached;
    for (guint i = first; i < run->record->entries->len && steps->len < WINDOW; i++) {
        Step step = step_forward(run, entry_at(run, i));
        bool staged = step_stage(&step, error);
        g_array_append_val(steps, step);
        if (!staged)
            return false;
        if (step.origin)
            break;
    }
    if (!store_sync(run->work, error) || (first == 0 && !deadline_check(run->work->deadline, error)))
        return false;
    for (guint i = 0; i < steps->len; i++) {
        Step *step = &g_array_index(steps, Step, i);
        bool taken = (mark(run, first + i) || store_fail(run->work, error)) && step_take(step, error);
        run->reached += taken || step->touched;
        if (!taken)
            return false;
    }
    return true;
}

/* A file that was being written in place may be torn, or may have been repaired by hand since. Nothing tells which,
 * so what it holds gets a record of its own before it is overwritten. A rollback can be cut short too, hence the count.
 */
static bool keep_displaced(Run *run, const Entry *entry, GError **error)
{
    g_autofree char *id = g_strconcat(id_of(run), "-displaced", NULL);
    for (unsigned count = 2; faccessat(run->work->journal, id, F_OK, 0) == 0; count++) {
        g_free(id);
        id = g_strdup_printf("%s-displaced-%u", id_of(run), count);
    }
    g_autoptr(Record) record = record_new(&(Permit){ .change_id = id });
    Entry *displaced = entry_new(entry->path, NULL, &entry->before);
    g_ptr_array_add(record->entries, displaced);
    return state_read(run->work, entry->path, STATE_SAVED, &displaced->before, error) &&
           record_add(run->work, record, error);
}

/* Whether `present` is what the entry's step leaves behind, at its end or part of the way. */
static bool is_our_doing(const Entry *entry, const State *present)
{
    bool in_two_parts = S_ISDIR(entry->before.mode) != S_ISDIR(entry->after.mode);
    return state_same_content(present, &entry->after) || (in_two_parts && !present->mode);
}

static bool move_back(Run *run, const Entry *entry, GError **error)
{
    g_auto(State) origin = { 0 };
    g_auto(State) moved = { 0 };
    if (!state_read(NULL, entry->from, STATE_METADATA, &origin, error) ||
        !state_read(NULL, entry->path, STATE_METADATA, &moved, error))
        return false;
    Step step = { run->work, id_of(run), entry->from, entry->path, &moved, &moved, .staged = -1 };
    return origin.mode || !moved.mode || step_take(&step, error);
}

/* Leaves alone a path that someone else has changed since. Of the entry that was `under_way` that cannot be told, if it
 * is written in place. */
static bool put_back(Run *run, const Entry *entry, bool under_way, GError **error)
{
    if (entry->from)
        return move_back(run, entry, error);
    if (run->crashed)
        step_sweep(id_of(run), entry->path);
    g_auto(State) present = { 0 };
    bool hashed = *entry->before.digest.hex || *entry->after.digest.hex;
    if (!state_read(NULL, entry->path, hashed ? STATE_HASHED : STATE_METADATA, &present, error))
        return false;
    bool in_place = entry->in_place && S_ISREG(present.mode);
    bool ours = is_our_doing(entry, &present);
    if (state_same(&present, &entry->before) || !(ours || (in_place && under_way)))
        return true;
    if (run->crashed && !ours && !keep_displaced(run, entry, error))
        return false;

    g_auto(Step) step = { run->work, id_of(run), entry->path, NULL, &present, &entry->before, NULL, in_place, -1 };
    g_autoptr(GError) problem = NULL;
    if (step_take(&step, &problem) || error_is(problem, JISR_ERROR_CONFLICT))
        return true;
    return fail_with(error, &problem);
}

static bool put_all_back(Run *run, GError **error)
{
    for (; run->reached > 0; run->reached--) {
        guint index = run->reached - 1;
        bool under_way = index == run->record->at;
        if (!(mark(run, index) || store_fail(run->work, error)) ||
            !put_back(run, entry_at(run, index), under_way, error))
            return false;
    }
    return store_sync(run->work, error);
}

static bool roll_back(Run *run, GError **error)
{
    /* A full disk needs its room. */
    fd_clear(&run->work->replaced);
    if (!put_all_back(run, NULL)) {
        store_spend_reserve(run->work);
        if (!put_all_back(run, error))
            return false;
    }
    return (unlinkat(run->work->open, run->name, 0) == 0 && fsync(run->work->open) == 0) ||
           store_fail(run->work, error);
}

/* The name in open/ is the gateway's id and the change's, which are also its path among the journals. */
static bool close_record(Run *run, GError **error)
{
    StoreWork *work = run->work;
    g_autofree char *path = g_strdelimit(g_strconcat("journals/", run->name, NULL), ".", '/');
    if (renameat(work->open, run->name, work->top, path) < 0)
        return store_fail(work, error);
    work->recorded |= !run->crashed;
    if (is_atomic(run) || (fsync(work->journal) == 0 && fsync(work->open) == 0))
        return true;
    store_fail(work, error);
    renameat(work->top, path, work->open, run->name);
    return false;
}

static bool apply_all(Run *run, const Check *installed, GError **error)
{
    while (run->reached < run->record->entries->len)
        if (!apply_window(run, error))
            return false;
    if (!flush_run(run->work->flush))
        return fail_errno(error, "The disk did not take the change");
    return (!installed->run || installed->run(run->record, installed->data, error)) && close_record(run, error);
}

bool apply_record(StoreWork *work, Record *record, const Check *installed, GError **error)
{
    for (guint i = 0; i < record->entries->len; i++)
        if (!deadline_check(work->deadline, error) || !save_before(work, record->entries->pdata[i], error))
            return false;
    if (installed->run)
        field_set_flag(record->facts, "checked", true);
    g_auto(Run) run = { work, record, store_change_name(work, field_text(record->facts, "change_id")) };
    run.log = record_begin(work, run.name, record, error);
    if (run.log < 0)
        return false;

    g_autoptr(GError) failure = NULL;
    g_autoptr(GError) stuck = NULL;
    if (apply_all(&run, installed, &failure))
        return true;
    if (!roll_back(&run, &stuck))
        return fail(error, JISR_ERROR_OUTCOME_UNKNOWN,
                    "%s Putting the files back failed too: %s The originals are saved, and the next write tries again.",
                    failure->message, stuck->message);
    return fail(error, error_code(failure), "%s%s", failure->message,
                strstr(failure->message, "Nothing was changed") ? "" : " Nothing was changed.");
}

/* Whether an atomic change, found open, took place. */
static bool took_place(const Run *run)
{
    if (run->record->entries->len == 0)
        return true;
    const Entry *entry = entry_at(run, 0);
    g_auto(State) present = { 0 };
    step_sweep(id_of(run), entry->path);
    return state_read(NULL, entry->path, *entry->after.digest.hex ? STATE_HASHED : STATE_METADATA, &present, NULL) &&
           state_same(&present, &entry->after);
}

/* Whether an atomic change, found open, has since been overwritten by someone else. After a power cut it may be one
 * that was reported done, so its backup must stay. */
static bool was_overtaken(const Run *run)
{
    const Entry *entry = entry_at(run, 0);
    g_auto(State) present = { 0 };
    return S_ISREG(entry->before.mode) && state_read(NULL, entry->path, STATE_HASHED, &present, NULL) &&
           !state_same_content(&present, &entry->before) && !is_our_doing(entry, &present);
}

static bool recover(StoreWork *work, const char *name, GError **error)
{
    g_autoptr(GBytes) text = record_text(work->open, name);
    if (!text)
        return store_fail(work, error);
    g_autoptr(Record) record = record_parse(text);
    /* Nothing is touched until the record is whole. */
    if (!record)
        return unlinkat(work->open, name, 0) == 0 || store_fail(work, error);

    g_auto(Run) run = { work, record, g_strdup(name), openat(work->open, name, O_WRONLY | O_APPEND | O_CLOEXEC),
                        .crashed = true };
    if (is_atomic(&run) && (took_place(&run) || was_overtaken(&run)))
        return close_record(&run, error);
    guint count = record->entries->len;
    record->at = MIN(record->at, count - 1);
    run.reached = record->at + 1;
    while (run.reached < count && !needs_mark(entry_at(&run, record->at)) && !needs_mark(entry_at(&run, run.reached)))
        run.reached++;
    return roll_back(&run, error);
}

bool apply_recover(StoreWork *work, GError **error)
{
    g_auto(GStrv) names = disk_list(work->open, ".");
    if (!names)
        return store_fail(work, error);
    for (char **name = names; *name; name++) {
        g_autoptr(GError) problem = NULL;
        if (!recover(work, *name, &problem))
            return fail(error, JISR_ERROR_BACKUP_FAILED,
                        "An interrupted change cannot be rolled back, so no other may start. %s Remove that cause and "
                        "call again. The change is listed in %s/v1/open/%s, which the owner may move away instead.",
                        problem->message, work->path, *name);
    }
    return true;
}

bool apply_is_stuck(const StoreWork *work, const char *change_id)
{
    g_autofree char *name = store_change_name(work, change_id);
    return faccessat(work->open, name, F_OK, 0) == 0;
}
