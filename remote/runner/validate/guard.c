#include "remote/runner/validate/guard.h"

#include "remote/runner/validate/files.h"
#include "remote/runner/validate/validator.h"
#include "remote/runner/write/report.h"

#define NOTES_BYTES 6000

/* A configuration that can only be judged once the change is in place. */
typedef struct {
    const Validator *validator;
    char *main;
    bool was_invalid;
} Whole;

typedef struct {
    Transaction *transaction;
    Scene scene;
    GArray *wholes;
} Guard;

static void whole_clear(void *whole)
{
    g_free(((Whole *)whole)->main);
}

static void report(const Guard *guard, bool validated, const char *preface, const char *message)
{
    json_t *reply = guard->transaction->reply;
    field_set_flag(reply, "validated", validated && !json_is_false(json_object_get(reply, "validated")));
    const char *earlier = field_text_or(reply, "validation", "");
    if (message && !strstr(earlier, message) && strlen(earlier) < NOTES_BYTES)
        field_set_format(reply, "validation", "%s%s%s%s", earlier, *earlier ? "\n" : "", preface, message);
}

static bool weigh(const Guard *guard, const Validator *validator, const Verdict *verdict, bool was_invalid,
                  GError **error)
{
    if (verdict->kind == VERDICT_LATE)
        return fail(error, JISR_ERROR_TIMEOUT, "The change could not be checked. %s Nothing was changed. Call again.",
                    verdict->message);
    if (verdict->kind == VERDICT_INVALID && !was_invalid)
        return fail(error, JISR_ERROR_CHECK_FAILED,
                    "The %s check refuses this change:\n%s\nNothing was changed: every file holds what it held before. "
                    "Correct the change and call again.",
                    validator->kind, verdict->message);
    report(guard, verdict->kind == VERDICT_VALID,
           verdict->kind == VERDICT_INVALID ? "It was invalid before this change, and still is: " : "",
           verdict->message);
    return true;
}

/* What the path will hold, if it will be a file or lead to one. */
static GBytes *content_after(const Entry *entry)
{
    if (entry->new_bytes)
        return g_bytes_ref(entry->new_bytes);
    g_autofree char *folder = g_path_get_dirname(entry->path);
    g_autofree char *target = entry->after.target ? g_canonicalize_filename(entry->after.target, folder) : NULL;
    const char *source = target ?: entry->from;
    return source ? file_content(source, VALIDATE_BYTES_MAX) : NULL;
}

static bool check_alone(Guard *guard, const Validator *validator, const Entry *entry, GError **error)
{
    /* A file that only moves is as valid as it was. */
    if (entry->from && validator_serves(validator, entry->from))
        return true;
    g_autoptr(GBytes) content = content_after(entry);
    if (!content)
        return true;
    if (MAX(g_bytes_get_size(content), entry->before.size) > VALIDATE_BYTES_MAX) {
        g_autofree char *why = g_strdup_printf(
            " is too large to be checked, at over %zu MiB. Check it with shell_read.", VALIDATE_BYTES_MAX >> 20);
        report(guard, false, entry->path, why);
        return true;
    }
    const View *view = guard->scene.view;
    bool hidden =
        entry->before.mode ? state_hidden(view, entry->path, &entry->before) : view_hides(view, entry->path, NULL);
    Subject subject = { &guard->scene, entry->path, content, entry->old_bytes, hidden };
    g_auto(Verdict) verdict = validator->check(&subject);
    if (verdict.kind != VERDICT_INVALID || !entry->old_bytes)
        return weigh(guard, validator, &verdict, false, error);

    subject.content = entry->old_bytes;
    g_auto(Verdict) before = validator->check(&subject);
    return weigh(guard, validator, &verdict, before.kind == VERDICT_INVALID, error);
}

static Verdict judge_whole(Guard *guard, const Whole *whole)
{
    Subject subject = { &guard->scene, whole->main, .hidden = file_is_hidden(guard->scene.view, whole->main) };
    return whole->validator->check(&subject);
}

static void note_whole(Guard *guard, const Validator *validator, const char *path)
{
    g_autofree char *main = path && validator_serves(validator, path) ? validator->whole(&guard->scene, path) : NULL;
    for (guint i = 0; main && i < guard->wholes->len; i++) {
        const Whole *known = &g_array_index(guard->wholes, Whole, i);
        if (known->validator == validator && g_str_equal(known->main, main))
            return;
    }
    Whole whole = { validator, g_steal_pointer(&main) };
    if (whole.main)
        g_array_append_val(guard->wholes, whole);
}

static bool check_installed(G_GNUC_UNUSED const Record *record, void *data, GError **error)
{
    Guard *guard = data;
    for (guint i = 0; i < guard->wholes->len; i++) {
        const Whole *whole = &g_array_index(guard->wholes, Whole, i);
        g_auto(Verdict) verdict = judge_whole(guard, whole);
        if (!weigh(guard, whole->validator, &verdict, whole->was_invalid, error))
            return false;
    }
    return true;
}

static bool check_entry(Guard *guard, const Entry *entry, GError **error)
{
    for (const Validator *validator = validators; validator->kind; validator++) {
        if (validator->whole) {
            note_whole(guard, validator, entry->path);
            note_whole(guard, validator, entry->from);
        } else if (validator_serves(validator, entry->path) && !check_alone(guard, validator, entry, error)) {
            return false;
        }
    }
    bool is_site = entry->new_bytes && path_matches(entry->path, WORDS("*/nginx/sites-available/*"));
    g_autofree char *main = is_site ? whole_of_nginx(&guard->scene, entry->path) : NULL;
    if (is_site && !main)
        report(guard, false, entry->path, " is not loaded by this host's nginx. It is checked when it is enabled.");
    return true;
}

static bool check_planned(const Record *record, void *data, GError **error)
{
    Guard *guard = data;
    for (guint i = 0; i < record->entries->len; i++) {
        const Entry *entry = record->entries->pdata[i];
        if ((entry->from || !state_same_content(&entry->before, &entry->after)) && !check_entry(guard, entry, error))
            return false;
    }
    if (guard->wholes->len == 0 || guard->transaction->request->permit->dry_run)
        return true;
    for (guint i = 0; i < guard->wholes->len; i++) {
        Whole *whole = &g_array_index(guard->wholes, Whole, i);
        g_auto(Verdict) before = judge_whole(guard, whole);
        if (before.kind == VERDICT_LATE)
            return weigh(guard, whole->validator, &before, false, error);
        whole->was_invalid = before.kind == VERDICT_INVALID;
    }
    /* Only now, because a change with such a check costs more to make durable. */
    guard->transaction->installed = (Check){ check_installed, guard };
    return true;
}

json_t *guard_commit(Transaction *transaction, GError **error)
{
    Request *request = transaction->request;
    g_autoptr(GArray) wholes = g_array_new(false, false, sizeof(Whole));
    g_array_set_clear_func(wholes, whole_clear);
    Guard guard = { transaction, { request->runner, transaction->view, &request->deadline }, wholes };
    transaction->planned = (Check){ check_planned, &guard };
    json_t *reply = transaction_commit(transaction, error);
    transaction->planned = transaction->installed = (Check){ 0 };
    scene_clear(&guard.scene);
    return reply;
}
