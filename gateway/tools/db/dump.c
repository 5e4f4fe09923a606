#include "gateway/tools/db/dump.h"

#include "chain/ledger.h"
#include "chain/scope.h"
#include "gateway/tools/change/files.h"
#include "gateway/tools/db/discover.h"
#include "gateway/tools/dispatch.h"
#include "gateway/tools/shell/job.h"
#include "remote/db/dumper.h"
#include "remote/wire/appenv.h"

#define DUMP_SECONDS (6 * 3600)
/* A write is not begun with less of the call left than this. */
#define WRITE_SECONDS 25
#define FRESH_MS (15 * 60 * 1000)
/* The gateway's own dump takes its id from the write that it comes before. */
#define ASIDE_SUFFIX "-dump"

static json_t *result_of(json_t *facts)
{
    json_t *result = json_pack("{s:O}", "recovery", facts);
    field_copy(result, facts, "database", "table", "label", "location", "size", "flags", NULL);
    return result;
}

static json_t *read_answer(const json_t *outcome, GError **error)
{
    json_t *job = field_text(outcome, "job_id") ? json_object() : NULL;
    field_copy(job, outcome, "job_id", "state", "more", NULL);
    if (job)
        return job;
    const char *output = field_text_or(outcome, "stdout", "");
    json_auto_t *answer = json_decode(output, strlen(output), NULL);
    if (field_text(answer, "dump"))
        return result_of(answer);
    if (json_object_get(answer, "error"))
        json_to_error(json_object_get(answer, "error"), error);
    else
        error_set(error, JISR_ERROR_BACKUP_FAILED, "The dump was ended, with status %d. %.500s",
                  (int)field_int(outcome, "exit_code", -1), field_text_or(outcome, "stderr", ""));
    return NULL;
}

static json_t *dump(Call *call, Endpoint *endpoint, const char *table, const char *label, GError **error)
{
    json_auto_t *order = endpoint_locate(call, endpoint, NULL, error) ? dumper_order(endpoint, table, error) : NULL;
    if (!order)
        return NULL;
    g_autofree char *database = endpoint_describe(endpoint);
    json_t *facts = json_pack("{s:s*, s:s*}", "table", table, "label", label);
    field_set_text(facts, "database", database);
    if (call->dry_run)
        return facts;
    json_object_set_new(order, "facts", facts);
    field_set_format(order, "title", "Dump of the %s", database);
    files_allow_tidying(call, order);
    json_auto_t *outcome = job_run(call, "dump", order, NULL, &(JobTerms){ DUMP_SECONDS }, error);
    /* Only the dump itself may say that there is nothing to save, since a write then goes ahead without one. */
    if (!outcome && error_is(*error, JISR_ERROR_NOT_FOUND))
        (*error)->code = JISR_ERROR_BACKUP_FAILED;
    return outcome ? read_answer(outcome, error) : NULL;
}

json_t *dump_create(Call *call, const char *table, const char *label, GError **error)
{
    g_autoptr(Endpoint) endpoint = endpoint_discover(call, ENDPOINT_DATABASE, error);
    return endpoint ? dump(call, endpoint, table, label, error) : NULL;
}

/* The ledger lists the gateway's own dump after the write that it was taken for, although that ran later. */
static bool was_overtaken(const json_t *dump, const json_t *changes)
{
    const char *id = field_text(dump, "change_id");
    g_autofree char *write = g_strndup(id, strcspn(id, "-"));
    FOR_JSON(change, changes)
        if (change != dump && field_is(change, "change_id", write))
            return true;
    return false;
}

/* The latest dump of the chain's that meets the need or yet may, or JSON null. */
static json_t *find_earlier(const Call *call, DumpNeed need, GError **error)
{
    json_auto_t *changes = ledger_of_chain(call->gateway->db, call->chain->id, error);
    for (size_t i = json_array_size(changes); i-- > 0;) {
        const json_t *change = json_array_get(changes, i);
        const ChangeKind *kind = change_kind_find(field_text(change, "kind"));
        if (need == DUMP_FRESH && !kind->inert && !field_is(change, "change_id", call->change_id))
            break;
        if (kind != &change_kind_dump)
            continue;
        if (need == DUMP_FRESH && was_overtaken(change, changes))
            break;
        json_auto_t *whole = ledger_get(call->gateway->db, field_text(change, "change_id"), error);
        const json_t *facts = json_object_get(whole, "recovery");
        bool fresh = need == DUMP_ONCE || clock_now() - field_int(facts, "at", 0) < FRESH_MS;
        if (!whole || field_is(whole, "state", "pending") || (!field_text(facts, "table") && fresh))
            return g_steal_pointer(&whole);
    }
    return changes ? json_null() : NULL;
}

static json_t *dump_aside(const Call *call, Endpoint *endpoint, GError **error)
{
    Db *db = call->gateway->db;
    g_autofree char *id = g_strconcat(call->change_id, ASIDE_SUFFIX, NULL);
    g_autofree char *label = g_strconcat("before ", call->tool->name, NULL);
    g_autofree char *summary = g_strconcat("backup_create db, ", label, NULL);
    Call aside = *call;
    aside.change_id = id;
    Intent intent = { id, call->chain->id, call->host->name, "backup_create", change_kind_dump.name, summary };
    if (!ledger_begin(db, &intent, error))
        return NULL;
    g_autoptr(GError) problem = NULL;
    json_auto_t *result = dump(&aside, endpoint, NULL, label, &problem);
    if (!result) {
        if (!error_is(problem, JISR_ERROR_OUTCOME_UNKNOWN))
            ledger_withdraw(db, id, NULL);
        g_propagate_error(error, g_steal_pointer(&problem));
        return NULL;
    }
    if (!ledger_applied(db, id, result, error))
        return NULL;
    json_object_del(result, "recovery");
    field_set_text(result, "change_id", id);
    return g_steal_pointer(&result);
}

static json_t *refuse_early(const json_t *dump, GError **error)
{
    if (!field_text(dump, "job_id"))
        return fail_null(error, JISR_ERROR_CONFLICT,
                         "Nothing was run yet, because a dump of the database, %s, came first. Call again.",
                         field_text(dump, "change_id"));
    return fail_null(error, JISR_ERROR_CONFLICT,
                     "Nothing was run yet, because the database is being dumped first. Call job_read "
                     "{\"job_id\":\"%s\",\"wait_s\":45} until that has finished, and then make this call again.",
                     field_text(dump, "job_id"));
}

static GMutex no_database_lock;

static void note_no_database(Host *host, const Digest *print)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&no_database_lock);
    host->no_database = *print;
}

json_t *dump_waiver(const Call *call)
{
    const Host *host = call->host;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&no_database_lock);
    return *host->no_database.hex
               ? json_pack("{s:s*, s:s}", "path", host->settings->app_env, "print", host->no_database.hex)
               : NULL;
}

bool dump_waiver_lapsed(const Call *call, const GError *failure)
{
    bool lapsed = error_is(failure, JISR_ERROR_CONFLICT) && strstr(failure->message, APP_ENV_CHANGED);
    if (lapsed)
        note_no_database(call->host, &(Digest){ "" });
    return lapsed;
}

json_t *dump_before(Call *call, DumpNeed need, GError **error)
{
    if (!call->chain || call->dry_run || scope_covers(call->chain->scope, "db:skip-backup"))
        return json_null();
    json_auto_t *earlier = find_earlier(call, need, error);
    if (!json_is_null(earlier))
        return !earlier ? NULL : field_is(earlier, "state", "pending") ? refuse_early(earlier, error) : json_null();

    g_autoptr(GError) problem = NULL;
    Digest print;
    g_autoptr(Endpoint) endpoint = endpoint_discover_with_print(call, ENDPOINT_DATABASE, &print, &problem);
    json_auto_t *made = endpoint ? dump_aside(call, endpoint, &problem) : NULL;
    if (made)
        return field_text(made, "job_id") || deadline_seconds_left(&call->deadline) < WRITE_SECONDS
                   ? refuse_early(made, error)
                   : g_steal_pointer(&made);
    /* An owner who has named the keys has a database, though one of them is missing. */
    if (error_is(problem, JISR_ERROR_NOT_FOUND) && (endpoint || !call->host->settings->db_keys[0])) {
        if (!endpoint)
            note_no_database(call->host, &print);
        return json_null();
    }
    if (!endpoint && (error_is(problem, JISR_ERROR_UNREACHABLE) || error_is(problem, JISR_ERROR_TIMEOUT))) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return NULL;
    }
    if (error_is(problem, JISR_ERROR_OUTCOME_UNKNOWN))
        return fail_null(error, JISR_ERROR_UNREACHABLE,
                         "Nothing was run: the link was cut while the database was being dumped first. Call again.");
    return fail_null(error, JISR_ERROR_BACKUP_FAILED,
                     "Nothing was run, because the database could not be dumped first. %s To go ahead without a dump, "
                     "call chain_return with action \"replan\", and add db:skip-backup to the scope.",
                     problem->message);
}

static json_t *settle(Gateway *gateway, Host *host, const json_t *change, const Deadline *deadline, GError **error)
{
    const char *id = field_text(change, "change_id");
    json_auto_t *job = dispatch_is_running(gateway, id) ? json_null() : job_outcome(gateway, host, id, deadline, error);
    if (!json_is_object(job))
        return g_steal_pointer(&job);
    json_auto_t *recorded = files_settle(gateway, host, change, deadline, error);
    json_t *facts = json_object_get(recorded, "recovery");
    return facts ? result_of(facts) : g_steal_pointer(&recorded);
}

static bool show(G_GNUC_UNUSED Call *call, json_t *change, G_GNUC_UNUSED GError **error)
{
    field_copy(change, json_object_get(change, "recovery"), "database", "table", "location", "size", NULL);
    return true;
}

const ChangeKind change_kind_dump = {
    .name = "dump",
    .settle = settle,
    .show = show,
    .inert = true,
    .why_not =
        "is a dump, and loading one erases all that was written since, so that is left to the owner. change_read "
        "gives its location, and docs/databases.md the commands",
};
