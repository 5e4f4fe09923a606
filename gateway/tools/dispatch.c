#include "gateway/tools/dispatch.h"

#include "base/random.h"
#include "chain/gate.h"
#include "gateway/tools/bound.h"
#include "gateway/tools/change/settle.h"
#include "gateway/tools/consent.h"
#include "gateway/tools/listing.h"
#include "gateway/tools/masking.h"
#include "gateway/tools/params.h"
#include "gateway/tools/rate.h"
#include "gateway/tools/record.h"
#include "gateway/tools/repeat.h"

static void call_clear(Call *call)
{
    json_decref(call->args);
    json_decref(call->needed);
    g_clear_pointer(&call->chain, chain_free);
    g_free(call->change_id);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Call, call_clear)

static bool check_caller(Call *call, GError **error)
{
    if (call->tool->effect == EFFECT_READ || !call->who->read_only)
        return true;
    return fail(error, JISR_ERROR_DENIED,
                "This connection is read-only, so it cannot call %s. To make changes, the owner must connect it again "
                "and choose full access.",
                call->tool->name);
}

static bool find_chain(Call *call, GError **error)
{
    const Param *declared = call->tool->any_chain ? NULL : params_find(call->tool->params, "chain_id");
    const char *id = field_text_or(call->args, "chain_id", "");
    bool gated = call->tool->effect == EFFECT_WRITE && !call->who->owner;
    if (!gated && !(declared && (*id || declared->need == REQUIRED)))
        return true;
    call->chain = gate_live_chain(call->gateway->chains, id, call->who->grant, error);
    return call->chain != NULL;
}

static bool check_arguments(Call *call, GError **error)
{
    g_autofree Param *params = tool_params(call->tool);
    if (call->who->owner && call->tool->effect == EFFECT_WRITE)
        params[0].need = OPTIONAL;
    json_t *checked = params_check(params, call->tool->name, call->args, error);
    if (!checked)
        return false;
    json_decref(call->args);
    call->args = checked;
    call->dry_run = (call->tool->flags & TOOL_PREVIEWS) && arg_flag(call, "dry_run");
    return true;
}

/* A tool that takes any chain loads it itself, but what it stores and returns is masked as that host's. */
static Host *host_of_named_chain(const Call *call)
{
    g_autoptr(Chain) chain = chain_load(call->gateway->chains, arg_text(call, "chain_id"), call->who->grant, NULL);
    return chain ? gateway_host(call->gateway, chain->host, NULL) : NULL;
}

static bool find_host(Call *call, GError **error)
{
    const char *name = arg_text(call, "host");
    if (call->chain && name && g_ascii_strcasecmp(name, call->chain->host) != 0)
        return fail(error, JISR_ERROR_OUT_OF_SCOPE,
                    "Chain %s belongs to host %s. Leave `host` out, or call chain_start for that other host.",
                    call->chain->id, call->chain->host);
    if (!call->chain && !(call->tool->flags & TOOL_HOST) && call->tool->effect != EFFECT_WRITE) {
        call->host = host_of_named_chain(call);
        return true;
    }
    call->host = gateway_host(call->gateway, call->chain ? call->chain->host : name, error);
    return call->host != NULL;
}

static bool check_gate(Call *call, GError **error)
{
    const Tool *tool = call->tool;
    if (tool->effect == EFFECT_WRITE && !call->who->owner) {
        if (tool->takes_back && tool->takes_back(call))
            return true;
        if (!gate_open(call->gateway->chains, call->chain, error))
            return false;
    }
    for (const char *const *entry = tool->scope; entry && *entry; entry++)
        if (!call_needs(call, error, "%s", *entry))
            return false;
    return !tool->needs || tool->needs(call, error);
}

/* Everything that can refuse a call, in order. */
static bool admit(Call *call, GError **error)
{
    static bool (*const steps[])(Call *, GError **) = { check_caller, find_chain, check_arguments,
                                                        find_host,    check_gate, mask_arguments };
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        if (!steps[i](call, error))
            return false;
    return true;
}

static json_t *run_handler(Call *call, GError **error)
{
    json_t *result = call->tool->run(call, error);
    if (!result) {
        mask_error(call, *error);
        return NULL;
    }
    if (call->dry_run)
        field_set_flag(result, "dry_run", true);
    else
        field_set_text(result, "change_id", call->change_id);
    return mask_result(call, result);
}

/* Takes `result`, which may be NULL. */
static json_t *present(const Call *call, json_t *result)
{
    json_auto_t *whole = result;
    json_object_del(whole, "recovery");
    return whole ? bound_result(whole, call->budget) : NULL;
}

/* For reads and previews, which leave nothing in the ledger. */
static json_t *run_read(Call *call, GError **error)
{
    return present(call, run_handler(call, error));
}

/* Only a tool that takes work back needs to know whether a job has ended this very moment. */
static bool settle_earlier(const Call *call, GError **error)
{
    return call->tool->takes_back ? changes_settle(call->gateway, call->host, &call->deadline, error)
                                  : changes_settle_unwatched(call->gateway, call->host, &call->deadline, error);
}

static json_t *run_write(Call *call, GError **failure)
{
    json_t *result = NULL;
    Flight *flight = flight_begin(call, &result, failure);
    bool begun = flight && call_consent(call, run_read, failure) && settle_earlier(call, failure) &&
                 record_intent(call, failure);
    if (begun) {
        result = run_handler(call, failure);
        record_change(call, result, *failure);
        result = present(call, result);
    }
    if (flight)
        flight_end(call, flight, result, *failure);
    if (!begun) {
        g_clear_pointer(&call->change_id, g_free);
        record_call(call, call->tool->name, *failure);
    }
    return result;
}

static json_t *run_call(Call *call, const char *name, GError **failure)
{
    json_t *result = NULL;
    if (!call->tool) {
        error_set(failure, JISR_ERROR_NOT_FOUND, "There is no tool \"%.80s\". Refresh the connector's tool list.",
                  name);
    } else if (admit(call, failure)) {
        call->change_id = call->tool->effect == EFFECT_WRITE ? random_id("chg") : NULL;
        if (call->change_id && !call->dry_run)
            return run_write(call, failure);
        if (call_consent(call, run_read, failure))
            result = run_read(call, failure);
    }
    record_call(call, name, *failure);
    return result;
}

static const Tool *row_for(const char *name, const json_t *args)
{
    const Tool *tool = tool_find(name);
    if (!tool || !tool->writes_with)
        return tool;
    const json_t *list = json_object_get(args, tool->writes_with);
    bool empty = params_is_blank(list) || (json_is_array(list) && json_array_size(list) == 0);
    return empty ? tool : tool->as_write;
}

json_t *dispatch(Gateway *gateway, const Principal *who, const char *tool, json_t *args, const Deadline *deadline,
                 GError **error)
{
    g_auto(Call) call = {
        .gateway = gateway,
        .who = who,
        .tool = row_for(tool, args),
        .args = json_incref(args),
        .needed = json_array(),
        .began = g_get_monotonic_time(),
        .deadline = *deadline,
        .budget = CALL_BUDGET,
    };
    call.change_kind = call.tool ? call.tool->change_kind : NULL;

    GError *failure = NULL;
    json_t *result = run_call(&call, tool, &failure);
    if (failure)
        g_propagate_error(error, failure);
    return result;
}

json_t *dispatch_for_client(Gateway *gateway, const Principal *who, const char *tool, json_t *args,
                            const Deadline *deadline, GError **error)
{
    return rate_admit(gateway, who, tool, error) ? dispatch(gateway, who, tool, args, deadline, error) : NULL;
}
