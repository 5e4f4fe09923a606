#include "gateway/tools/chain/report.h"

#include "base/text.h"
#include "chain/ledger.h"
#include "chain/proof.h"
#include "gateway/tools/change/files.h"
#include "gateway/tools/secrets.h"

#define LIST_BYTES 10000
#define FLAGGED_LIST_BYTES 20000
#define FILES_SHOWN 20
#define LINE_BYTES 1000
#define SEARCH_SECONDS 10

/* A name that holds a line break must not read as another line of the list. */
static void add_line(GString *out, const char *lead, const char *text)
{
    g_autofree char *line = text_shorten(text, LINE_BYTES);
    g_string_append_printf(out, "%s%s\n", lead, g_strdelimit(line, "\r\n", ' '));
}

static void add_change(GString *out, const json_t *change)
{
    g_autofree char *head =
        g_strdup_printf("%s (%s, %s): %s", field_text(change, "change_id"), field_text(change, "tool"),
                        field_text(change, "state"), field_text_or(change, "summary", ""));
    add_line(out, "- ", head);
    if (field_is(change, "state", "pending") && field_text(change, "job_id"))
        add_line(out, "  - its files are listed once this job has ended, or job_stop has ended it: ",
                 field_text(change, "job_id"));
    const json_t *files = json_object_get(change, "files");
    for (size_t i = 0; i < MIN(json_array_size(files), FILES_SHOWN); i++) {
        const json_t *file = json_array_get(files, i);
        g_autofree char *line =
            g_strjoin(" ", field_text_or(file, "action", "changed"), field_text(file, "path"), NULL);
        add_line(out, "  - ", line);
    }
    if (json_array_size(files) > FILES_SHOWN)
        g_string_append_printf(out, "  - and %zu more files\n", json_array_size(files) - FILES_SHOWN);
    FOR_JSON(flag, json_object_get(change, "flags")) {
        g_autofree char *encoded = json_encode(flag);
        add_line(out, "  - FLAG: ", json_string_value(flag) ?: encoded);
    }
}

static char *list_changes(const Chain *chain, const json_t *changes)
{
    GString *out = g_string_new(json_array_size(changes) ? NULL : "The chain has changed nothing.\n");
    size_t left_out = 0;
    FOR_JSON(change, changes) {
        if (out->len < (json_array_size(json_object_get(change, "flags")) ? FLAGGED_LIST_BYTES : LIST_BYTES))
            add_change(out, change);
        else
            left_out++;
    }
    if (left_out)
        g_string_append_printf(out, "- and %zu more: call change_read {\"chain_id\":\"%s\"}\n", left_out, chain->id);
    return g_string_free(out, false);
}

/* The files are compared as they are now, so a secret that has been taken out again is not held against the chain. */
static void add_new_secrets(GString *out, const Call *call, const Chain *chain, const json_t *changes)
{
    json_t *ids = json_array();
    json_auto_t *args = json_pack("{s:o,s:b,s:b}", "changes", ids, "present", true, "new_secrets", true);
    FOR_JSON(change, changes)
        if (files_are_recorded(change))
            json_array_append(ids, json_object_get(change, "change_id"));
    if (json_array_size(ids) == 0)
        return;
    g_autoptr(GError) error = NULL;
    const Host *host = gateway_host(call->gateway, chain->host, &error);
    Deadline soon = deadline_within(&call->deadline, SEARCH_SECONDS);
    json_auto_t *reply = host ? host_ask(host, "change_show", json_incref(args), &soon, &error) : NULL;
    if (!reply)
        add_line(out, "- The changed files could not be searched for new secrets: ", error->message);
    FOR_TEXT(place, json_object_get(reply, "new_secrets"))
        add_line(out, "- FLAG: a new secret in a file that is not hidden, at ", place);
}

char *report_changes(const Call *call, const Chain *chain, GError **error)
{
    json_auto_t *changes = ledger_of_chain(call->gateway->db, chain->id, error);
    if (!changes)
        return NULL;
    g_autofree char *list = list_changes(chain, changes);
    GString *out = g_string_new(list);
    if (chain->stage != STAGE_DELIVER)
        add_new_secrets(out, call, chain, changes);
    return g_string_free(out, false);
}

json_t *report_delivery(Gateway *gateway, const Chain *chain, GError **error)
{
    json_auto_t *changes = ledger_of_chain(gateway->db, chain->id, error);
    if (!changes)
        return NULL;
    g_autofree char *list = list_changes(chain, changes);
    json_t *report = json_pack("{s:s,s:s,s:O}", "task", chain->task, "changes", list, "checks", proof_results(chain));
    if (json_array_size(changes) > 0)
        field_set_format(report, "undo",
                         "The owner can take all of it back with `jisr undo %s`, or one change with `jisr undo "
                         "CHANGE_ID`, except what the approval marked as not undoable. An assistant needs a new chain, "
                         "and then change_undo with that change_id.",
                         chain->id);
    return report;
}
