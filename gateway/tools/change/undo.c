/* change_undo: chooses the changes to take back, and hands each kind's to that kind. */
#include "base/random.h"
#include "chain/ledger.h"
#include "gateway/tools/change/kind.h"

static const ChangeKind *kind_of(const json_t *change)
{
    return change_kind_find(field_text(change, "kind"));
}

static const char *id_of(const json_t *change)
{
    return field_text(change, "change_id");
}

static bool is_own(const Call *call, const json_t *change)
{
    return call->chain && field_is(change, "chain_id", call->chain->id);
}

static json_t *named_change(const Call *call, GError **error)
{
    const char *one = arg_text(call, "change_id"), *to = arg_text(call, "to");
    if (!one == !to)
        return fail_null(error, JISR_ERROR_INVALID,
                         "Give `change_id` to undo one change, or `to` to go back to before that change. change_read "
                         "lists them.");
    json_auto_t *change = ledger_get(call->gateway->db, one ?: to, error);
    if (change && !field_is(change, "host", call->host->name))
        return fail_null(error, JISR_ERROR_OUT_OF_SCOPE, "%s is a change to host %s, and needs a chain for that host.",
                         id_of(change), field_text(change, "host"));
    return g_steal_pointer(&change);
}

/* The history to go back through, oldest first. A chain that goes back to a change of its own takes only its own. */
static json_t *history_of(const Call *call, GError **error)
{
    Db *db = call->gateway->db;
    if (arg_text(call, "chain"))
        return call->who->owner
                   ? ledger_of_chain(db, arg_text(call, "chain"), error)
                   : fail_null(error, JISR_ERROR_DENIED,
                               "Only the owner may give `chain`. Give `to` with the chain's first change.");
    json_auto_t *first = named_change(call, error);
    if (!first || arg_text(call, "change_id"))
        return first ? json_pack("[O]", first) : NULL;
    json_auto_t *all = ledger_since(db, call->host->name, id_of(first), error);
    json_t *history = all ? json_array() : NULL;
    FOR_JSON(change, all)
        if (!is_own(call, first) || is_own(call, change))
            json_array_append(history, change);
    return history;
}

static bool check_single(const json_t *change, GError **error)
{
    if (field_is(change, "state", "undone"))
        return fail(error, JISR_ERROR_CONFLICT, "%s was undone already, by %s. Undo that change to bring it back.",
                    id_of(change), field_text_or(change, "undone_by", "another"));
    return kind_of(change)->undo ||
           fail(error, JISR_ERROR_UNSUPPORTED, "%s %s. Nothing was changed.", id_of(change), kind_of(change)->why_not);
}

/* Returns {kind: [whole rows, newest first]}, and adds what cannot be undone to `left`. A change that was undone
 * within the history is gone through together with its undo; one undone from outside it is passed over. */
static json_t *choose(const Call *call, json_t *left, GError **error)
{
    json_auto_t *history = history_of(call, error);
    json_auto_t *by_kind = history ? json_object() : NULL;
    json_auto_t *chosen = json_object();
    bool single = arg_text(call, "change_id") && !arg_text(call, "chain");
    for (size_t i = json_array_size(history); i-- > 0;) {
        const json_t *change = json_array_get(history, i);
        const ChangeKind *kind = kind_of(change);
        if (g_strcmp0(id_of(change), call->change_id) == 0 || (kind->inert && !single))
            continue;
        if (single && !check_single(change, error))
            return NULL;
        if (!kind->undo) {
            json_array_append_new(left, json_pack("{s:s, s:s?, s:s}", "change_id", id_of(change), "summary",
                                                  field_text(change, "summary"), "why", kind->why_not));
            continue;
        }
        if (field_text(change, "undone_by") && !json_object_get(chosen, field_text(change, "undone_by")))
            continue;
        json_t *whole = ledger_get(call->gateway->db, id_of(change), error);
        if (!whole)
            return NULL;
        json_object_set_new(chosen, id_of(change), whole);
        const char *group = kind->undone_with ?: kind->name;
        if (!json_object_get(by_kind, group))
            json_object_set_new(by_kind, group, json_array());
        json_array_append(json_object_get(by_kind, group), whole);
    }
    return g_steal_pointer(&by_kind);
}

static const char *recorded_kind(const char *name)
{
    return change_kind_find(name)->undo_kind ?: change_kind_find(name)->name;
}

/* The kind whose undo is the call's own change. */
static const char *main_kind(json_t *by_kind)
{
    void *first = json_object_iter(by_kind);
    return !first || json_object_get(by_kind, "files") ? "files" : json_object_iter_key(first);
}

static bool check_needs(Call *call, json_t *by_kind, GError **error)
{
    const char *name;
    json_t *changes;
    json_object_foreach(by_kind, name, changes)
        FOR_JSON(change, changes)
            if (kind_of(change)->needs && (!is_own(call, change) || kind_of(change)->inert) &&
                !kind_of(change)->needs(call, change, error))
                return false;
    call->change_kind = recorded_kind(main_kind(by_kind));
    return true;
}

static bool needs(Call *call, GError **error)
{
    json_auto_t *left = json_array();
    json_auto_t *by_kind = choose(call, left, error);
    return by_kind && check_needs(call, by_kind, error);
}

/* Restoring a backup is new work, even if the chain made that backup. */
static bool takes_back(Call *call)
{
    json_auto_t *change = named_change(call, NULL);
    return is_own(call, change) && !(arg_text(call, "change_id") && kind_of(change)->inert) && needs(call, NULL);
}

static bool refuse_unfinished(const Call *call, const json_t *change, GError **error)
{
    const char *job_id = field_text(change, "job_id"), *chain_id = field_text_or(change, "chain_id", "");
    g_autofree char *way =
        !job_id ? g_strdup("Call again in a moment.")
        : call->who->owner
            ? g_strdup_printf("Wait for its job, or end that and its chain with `jisr abort %s`.", chain_id)
            : g_strdup_printf("Call job_read {\"job_id\":\"%s\",\"wait_s\":45} or job_stop "
                              "{\"chain_id\":\"%s\",\"job_id\":\"%s\"}, then undo again.",
                              job_id, chain_id, job_id);
    return fail(error, JISR_ERROR_CONFLICT, "%s (%s) has not finished, so nothing was undone. %s", id_of(change),
                field_text_or(change, "summary", ""), way);
}

static bool check_finished(const Call *call, json_t *by_kind, GError **error)
{
    const char *name;
    json_t *changes;
    json_object_foreach(by_kind, name, changes)
        FOR_JSON(change, changes)
            if (field_is(change, "state", "pending"))
                return refuse_unfinished(call, change, error);
    return true;
}

/* No transaction spans files and a database, so each further kind's undo is a change of its own. */
static json_t *undo_aside(const Call *call, const char *name, const json_t *changes, bool dry_run, GError **error)
{
    Db *db = call->gateway->db;
    g_autofree char *id = random_id("chg");
    Call aside = *call;
    aside.change_id = id;
    aside.change_kind = recorded_kind(name);
    aside.dry_run = dry_run;
    g_autofree char *summary = g_strdup_printf("change_undo of %s, with %s", name, call->change_id);
    Intent intent = {
        id, call->chain ? call->chain->id : NULL, call->host->name, call->tool->name, aside.change_kind, summary
    };
    if (!dry_run && !ledger_begin(db, &intent, error))
        return NULL;
    json_auto_t *result = change_kind_find(name)->undo(&aside, changes, error);
    if (result && !dry_run) {
        /* Only what holds no content is kept, since this record does not pass through masking. */
        json_auto_t *kept = json_object();
        field_copy(kept, result, "undoes", "recovery", NULL);
        ledger_applied(db, id, kept, NULL);
        field_set_text(result, "change_id", id);
    }
    json_object_del(result, "recovery");
    return g_steal_pointer(&result);
}

/* Tries every kind before it undoes any. Adds the results of all but the main kind to `also`. */
static bool undo_other_kinds(const Call *call, json_t *by_kind, json_t *also, GError **error)
{
    const char *name;
    json_t *changes;
    json_object_foreach(by_kind, name, changes) {
        json_auto_t *preview = call->dry_run ? json_null() : undo_aside(call, name, changes, true, error);
        if (!preview)
            return false;
    }
    json_object_foreach(by_kind, name, changes)
        if (!g_str_equal(name, main_kind(by_kind)) &&
            json_array_append_new(also, undo_aside(call, name, changes, call->dry_run, error)) < 0)
            return false;
    return true;
}

static json_t *change_undo(Call *call, GError **error)
{
    json_auto_t *left = json_array();
    json_auto_t *also = json_array();
    json_auto_t *by_kind = choose(call, left, error);
    if (!by_kind || !check_finished(call, by_kind, error))
        return NULL;
    const char *name = main_kind(by_kind);
    if (g_strcmp0(call->change_kind, recorded_kind(name)) != 0)
        return fail_null(error, JISR_ERROR_CONFLICT, "Another change was made meanwhile. Call again.");

    json_t *result = json_object_size(by_kind) < 2 || undo_other_kinds(call, by_kind, also, error)
                         ? change_kind_find(name)->undo(call, json_object_get(by_kind, name), error)
                         : NULL;
    if (!result) {
        FOR_JSON(done, call->dry_run ? NULL : also)
            g_prefix_error(error, "Part of the undo was done, as %s, but the rest failed. ", id_of(done));
        return NULL;
    }
    if (json_array_size(also))
        json_object_set(result, "also", also);
    if (json_array_size(left))
        json_object_set(result, "not_undone", left);
    return result;
}

const Tool tool_change_undo = {
    .name = "change_undo",
    .title = "Undo changes",
    .summary = "Undo one change or restore a backup (change_id), or go back to before the change `to`. Refuses if "
               "someone changed a path since; skip leaves paths alone.",
    .effect = EFFECT_WRITE,
    .flags = TOOL_HOST | TOOL_PREVIEWS,
    .params = PARAMS({ "change_id", PARAM_TEXT, OPTIONAL, "The change to undo, or the backup to restore." },
                     { "to", PARAM_TEXT, OPTIONAL, "Undo this change and all later ones, together." },
                     { "dry_run", PARAM_FLAG, OPTIONAL, "Show what would be done, and do nothing." },
                     { "skip", PARAM_TEXTS, OPTIONAL, "Files or folders to leave as they are." },
                     { "chain", PARAM_TEXT, OPTIONAL, "For the owner only: undo all changes of this chain." }),
    .needs = needs,
    .takes_back = takes_back,
    .change_kind = "files",
    .run = change_undo,
};
