#include "gateway/tools/consent.h"

#include "chain/consent.h"
#include "chain/gate.h"
#include "chain/scope.h"
#include "gateway/tools/listing.h"
#include "gateway/tools/params.h"
#include "gateway/tools/secrets.h"

/* Leaves the handler more than half of the call's time. */
#define WAIT_SECONDS 20

/* These see nothing but what lies at or under their `path` or `paths`. */
static const char *const path_readers[] = { "file_list", "file_read", "file_search", "log_read", NULL };

static bool really_writes(const Call *call)
{
    return call->tool->effect == EFFECT_WRITE && !call->dry_run;
}

static bool must_ask(const Call *call)
{
    const Tool *tool = call->tool;
    bool reaches_out =
        tool->effect == EFFECT_WRITE || (tool->effect == EFFECT_READ && tool->flags & (TOOL_HOST | TOOL_OPEN_WORLD));
    return reaches_out && consent_is_needed(call->gateway->chains, really_writes(call));
}

/* Physical, so that a link cannot lead out of a folder that the owner has opened. NULL if they cannot be told, and
 * then only this one call can be approved. */
static json_t *paths_read(Call *call)
{
    if (!g_strv_contains(path_readers, call->tool->name) || arg_text(call, "unit") || arg_text(call, "container"))
        return NULL;
    json_t *paths = json_copy(arg_list(call, "paths")) ?: json_array();
    if (arg_text(call, "path") || json_array_size(paths) == 0)
        json_array_append_new(paths, json_string(arg_text(call, "path") ?: "."));
    json_auto_t *args = json_pack("{s:o}", "paths", paths);
    json_auto_t *resolved = call_read(call, "resolve", args, NULL, NULL, NULL);
    return json_incref(json_object_get(resolved, "paths"));
}

static bool add_preview(Call *call, CallPreview *preview, json_t *subject, GError **error)
{
    size_t budget = call->budget;
    call->dry_run = true;
    json_t *result = preview(call, error);
    call->dry_run = false;
    call->budget = budget;
    json_object_del(result, "dry_run");
    return json_object_set_new(subject, "preview", result) == 0;
}

/* The entries that the call uses. Those that run commands let them write under the chain's paths, so these count too.
 */
static json_t *scope_used(const Call *call)
{
    json_auto_t *used = json_copy(call->needed);
    bool commands = false;
    FOR_TEXT(entry, used)
        commands |= scope_entry_runs_commands(entry);
    FOR_TEXT(entry, commands && call->chain ? call->chain->scope : NULL)
        if (g_str_has_prefix(entry, "path:") && !json_has_text(used, entry))
            json_array_append_new(used, json_string(entry));
    return scope_explain(used);
}

static json_t *subject_of(Call *call, CallPreview *preview, GError **error)
{
    g_autofree Param *params = tool_params(call->tool);
    json_auto_t *arguments = params_recordable(params, call->args);
    json_object_del(arguments, "chain_id");
    json_object_del(arguments, "again");
    g_autoptr(Mask) mask = host_mask(call->host);
    json_auto_t *subject =
        json_pack("{s:s,s:o}", "tool", call->tool->name, "arguments", mask_json(mask, MASK_KNOWN_ONLY, arguments));
    field_set_text(subject, "task", call->chain ? call->chain->task : NULL);
    if (call->tool->effect == EFFECT_READ)
        json_object_set_new(subject, "paths", paths_read(call));
    if (really_writes(call) && call->tool->flags & TOOL_PREVIEWS && !add_preview(call, preview, subject, error))
        return NULL;
    if (json_array_size(call->needed) > 0)
        json_object_set_new(subject, "scope", scope_used(call));
    return g_steal_pointer(&subject);
}

/* The subject leaves secret arguments out, and the approval must be bound to those too. */
static Digest digest_of_request(const Call *call, json_t *subject)
{
    json_auto_t *request = json_pack("[O,o]", subject, json_copy(call->args));
    json_object_del(json_array_get(request, 1), "again");
    return digest_of_json(request);
}

/* The chain may have ended, or lost its approval, while the call waited. */
static bool is_still_admitted(Call *call, GError **error)
{
    if (call->tool->effect != EFFECT_WRITE)
        return true;
    if (!call->tool->takes_back || !call->tool->takes_back(call))
        return gate_open(call->gateway->chains, call->chain, error);
    g_autoptr(Chain) live = gate_live_chain(call->gateway->chains, call->chain->id, call->who->grant, error);
    return live != NULL;
}

/* The preview is made anew after a wait, so an approval is never spent on anything but what the owner saw. */
bool call_consent(Call *call, CallPreview *preview, GError **error)
{
    if (call->who->owner)
        return true;
    Chains *chains = call->gateway->chains;
    Deadline patience = deadline_from(&call->deadline, MIN(WAIT_SECONDS, deadline_seconds_left(&call->deadline) / 2));
    do {
        if (call->tool->effect == EFFECT_WRITE && !consent_to_write(chains, error))
            return false;
        if (!must_ask(call))
            return true;
        json_auto_t *subject = subject_of(call, preview, error);
        if (!subject)
            return false;
        Consent consent = {
            .writes = really_writes(call),
            .grant = call->who->grant,
            .host = call->host ? call->host->name : NULL,
            .chain_id = call->chain ? call->chain->id : NULL,
            .digest = digest_of_request(call, subject),
            .subject = subject,
        };
        bool asked_before = false;
        g_autoptr(GError) why = NULL;
        if (consent_take(chains, &consent, &asked_before, &why))
            return true;
        if (!asked_before || !consent_await(chains, &consent, &patience))
            return fail_with(error, &why);
    } while (is_still_admitted(call, error));
    return false;
}
