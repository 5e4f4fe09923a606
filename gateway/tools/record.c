#include "gateway/tools/record.h"

#include "base/text.h"
#include "chain/ledger.h"
#include "gateway/audit.h"
#include "gateway/tools/bound.h"
#include "gateway/tools/listing.h"
#include "gateway/tools/params.h"
#include "gateway/tools/secrets.h"
#include "gateway/tools/shell/steward.h"

#define ARGUMENTS_BUDGET 1500
#define SUMMARY_LIMIT 200

/* A call that is refused early has no host yet, and is masked as that of the host that it was meant for. */
static const Host *host_meant(const Call *call)
{
    const char *name = call->chain ? call->chain->host : arg_text(call, "host");
    return call->host ?: gateway_host(call->gateway, name, NULL) ?: gateway_host(call->gateway, NULL, NULL);
}

/* `needless` names one that is not worth masking, or is NULL. */
static json_t *recordable_args(const Call *call, const char *needless)
{
    g_autofree Param *params = call->tool ? tool_params(call->tool) : NULL;
    json_auto_t *args = params_recordable(params, call->args);
    json_object_del(args, "chain_id");
    json_object_del(args, needless);
    g_autoptr(Mask) mask = host_mask(host_meant(call));
    json_auto_t *masked = mask_json(mask, MASK_ALL, args);
    return bound_value(masked, ARGUMENTS_BUDGET);
}

static const char *path_of(const json_t *args)
{
    return field_text(args, "path") ?: json_string_value(json_array_get(json_object_get(args, "paths"), 0))
                                    ?: field_text(json_array_get(json_object_get(args, "edits"), 0), "path");
}

/* One line that tells this change from the chain's others. */
static char *summarise(const Call *call)
{
    static const char *const telling[] = { "action", "kind",    "method", "unit", "container", "target", "url",
                                           "sql",    "command", "skill",  "task", "change_id", "to",     "job_id" };
    json_auto_t *args = recordable_args(call, "content");
    g_autoptr(GString) line = g_string_new(call->tool->name);
    if (path_of(args))
        g_string_append_printf(line, " %s", path_of(args));
    for (size_t i = 0; i < G_N_ELEMENTS(telling); i++)
        if (field_text(args, telling[i]))
            g_string_append_printf(line, " %s", field_text(args, telling[i]));
    FOR_TEXT(word, json_object_get(args, "args"))
        g_string_append_printf(line, " %s", word);
    return g_strdelimit(text_shorten(line->str, SUMMARY_LIMIT), "\r\n\t", ' ');
}

static bool audit_call(const Call *call, const char *name, const char *outcome, const GError *failure, GError **error)
{
    json_auto_t *detail = json_object();
    field_set_text(detail, "change_id", call->dry_run ? NULL : call->change_id);
    field_set_text(detail, "error", failure ? failure->message : NULL);
    json_object_set_new(detail, "arguments", recordable_args(call, NULL));
    g_autofree char *text = json_encode(detail);

    /* Someone else's chain id must not put this call on that chain's record. */
    AuditEntry entry = {
        .kind = "call",
        .name = name,
        .outcome = outcome,
        .client = call->who->name,
        .host = call->host ? call->host->name : NULL,
        .chain_id = call->chain ? call->chain->id : NULL,
        .path = path_of(json_object_get(detail, "arguments")),
        .detail = text,
    };
    return audit_record(call->gateway->db, DB_UNSYNCED, &entry, error);
}

bool record_intent(const Call *call, GError **error)
{
    Db *db = call->gateway->db;
    g_autofree char *summary = summarise(call);
    Intent intent = {
        .id = call->change_id,
        .chain_id = call->chain ? call->chain->id : NULL,
        .host = call->host->name,
        .tool = call->tool->name,
        .kind = call->change_kind,
        .summary = summary,
    };
    g_autoptr(DbTransaction) transaction = db_begin(db, DB_SYNCED, error);
    return transaction && ledger_begin(db, &intent, error) &&
           audit_call(call, call->tool->name, "started", NULL, error) && db_commit(transaction, error);
}

static bool settle(const Call *call, const json_t *result, const GError *failure, GError **error)
{
    if (result)
        return ledger_applied(call->gateway->db, call->change_id, result, error);
    return error_is(failure, JISR_ERROR_OUTCOME_UNKNOWN) || ledger_withdraw(call->gateway->db, call->change_id, error);
}

/* The write has happened or not, whatever becomes of this record; left pending, it is settled from the target.
 * The target's journal tells all about a change to files, so that outcome is worth no second flush. */
void record_change(const Call *call, const json_t *result, const GError *failure)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DbTransaction) transaction =
        db_begin(call->gateway->db, g_str_equal(call->change_kind, "files") ? DB_UNSYNCED : DB_SYNCED, &error);
    if (!transaction || !settle(call, result, failure, &error) ||
        !audit_call(call, call->tool->name, failure ? error_word(failure) : "ok", failure, &error) ||
        !db_commit(transaction, &error))
        g_message("The outcome of %s was not recorded. %s", call->change_id, error->message);
    if (error || error_is(failure, JISR_ERROR_OUTCOME_UNKNOWN))
        steward_doubt(call->gateway, call->host);
}

/* Reads go on without their record, because they are how the owner finds out what filled the disk. */
void record_call(const Call *call, const char *name, const GError *failure)
{
    g_autoptr(GError) error = NULL;
    if (!audit_call(call, name, failure ? error_word(failure) : "ok", failure, &error))
        g_message("A call was not recorded. %s", error->message);
}
