#include "gateway/browser/watch.h"

#include "base/text.h"
#include "gateway/tools/secrets.h"

#define LINE_BYTES 400
#define PENDING_MOST 2000

Watch watch_new(DevTools *devtools, const Reach *reach, Proxy *proxy)
{
    return (Watch){ devtools,
                    reach,
                    proxy,
                    .pending = json_object(),
                    .console_errors = json_array(),
                    .failed_requests = json_array(),
                    .dialogs = json_array() };
}

void watch_clear(Watch *watch)
{
    g_free(watch->frame);
    g_clear_error(&watch->failure);
    g_clear_error(&watch->host_silent);
    g_clear_error(&watch->barred);
    json_decref(watch->pending);
    json_decref(watch->console_errors);
    json_decref(watch->failed_requests);
    json_decref(watch->dialogs);
}

/* Masked before it is cut, since half a secret would pass. */
static G_GNUC_PRINTF(3, 4) void add_line(Watch *watch, json_t *list, const char *format, ...)
{
    if (json_array_size(list) >= WATCH_LISTED) {
        watch->unlisted++;
        return;
    }
    va_list args;
    va_start(args, format);
    g_autofree char *whole = g_strdup_vprintf(format, args);
    va_end(args);
    g_autoptr(Mask) mask = host_mask(watch->reach->call->host);
    g_autofree char *masked = mask_text(mask, whole);
    g_autofree char *line = g_strdelimit(text_shorten(masked, LINE_BYTES), "\r\n", ' ');
    if (!json_has_text(list, line))
        json_array_append_new(list, json_from_bytes(line, strlen(line)));
}

static bool is_main_document(const Watch *watch, const json_t *params, const char *type_key)
{
    return watch->frame && field_is(params, "frameId", watch->frame) && field_is(params, type_key, "Document");
}

static void on_loading(Watch *watch, const json_t *params)
{
    watch->loading |= watch->frame && field_is(params, "frameId", watch->frame);
}

static void on_loaded(Watch *watch, const json_t *params)
{
    watch->loading &= !(watch->frame && field_is(params, "frameId", watch->frame));
    watch->stirred = g_get_monotonic_time();
}

static void on_request(Watch *watch, const json_t *params)
{
    json_t *request = json_pack("{s:b}", "main", is_main_document(watch, params, "type"));
    field_copy(request, json_object_get(params, "request"), "url", NULL);
    if (field_flag(request, "main")) {
        g_clear_error(&watch->failure);
        watch->status = 0;
    }
    if (json_object_size(watch->pending) >= PENDING_MOST)
        json_object_clear(watch->pending);
    json_object_set_new(watch->pending, field_text_or(params, "requestId", ""), request);
    watch->stirred = g_get_monotonic_time();
}

static void on_response(Watch *watch, const json_t *params)
{
    const json_t *response = json_object_get(params, "response");
    gint64 status = field_int(response, "status", 0);
    if (is_main_document(watch, params, "type"))
        watch->status = status;
    if (status >= 400 && !g_str_has_suffix(field_text_or(response, "url", ""), "/favicon.ico"))
        add_line(watch, watch->failed_requests, "%d %s", (int)status, field_text_or(response, "url", ""));
}

static void on_finished(Watch *watch, const json_t *params)
{
    json_object_del(watch->pending, field_text_or(params, "requestId", ""));
    watch->stirred = g_get_monotonic_time();
}

static void on_failed(Watch *watch, const json_t *params)
{
    const json_t *request = json_object_get(watch->pending, field_text_or(params, "requestId", ""));
    const char *url = field_text(request, "url"), *reason = field_text_or(params, "errorText", "");
    if (url && !field_flag(params, "canceled") && !strstr(reason, "HTTP_RESPONSE_CODE_FAILURE")) {
        g_autoptr(GError) why = NULL;
        bool main = field_flag(request, "main");
        if (main && watch->barred)
            why = g_steal_pointer(&watch->barred);
        else if (!strstr(reason, "SOCKS") || proxy_check(watch->proxy, url, &why))
            error_set(&why, JISR_ERROR_UNREACHABLE, "The browser could not load the page: %s.", reason);
        add_line(watch, watch->failed_requests, "%s %s", strstr(reason, "SOCKS") ? error_word(why) : reason, url);
        if (main && !watch->failure)
            watch->failure = g_steal_pointer(&why);
    }
    on_finished(watch, params);
}

static bool check_path(Watch *watch, const char *text, GError **error)
{
    g_autoptr(Url) url = url_parse(text, error);
    g_autoptr(GError) why = watch->host_silent ? g_error_copy(watch->host_silent) : NULL;
    if (!url || (!why && reach_check_path(watch->reach, url, &why)))
        return url != NULL;
    if (!watch->host_silent && !error_is(why, JISR_ERROR_HIDDEN))
        watch->host_silent = g_error_copy(why);
    return fail_with(error, &why);
}

/* The proxy sees no paths under TLS, so they are judged here. */
static void on_paused(Watch *watch, const json_t *params)
{
    g_autoptr(GError) why = NULL;
    bool admitted = check_path(watch, field_text_or(json_object_get(params, "request"), "url", ""), &why);
    if (is_main_document(watch, params, "resourceType")) {
        g_clear_error(&watch->barred);
        watch->barred = g_steal_pointer(&why);
    }
    json_t *answer = json_pack("{s:s*}", "errorReason", admitted ? NULL : "BlockedByClient");
    field_copy(answer, params, "requestId", NULL);
    devtools_send(watch->devtools, admitted ? "Fetch.continueRequest" : "Fetch.failRequest", answer, NULL);
}

static char *describe_value(const json_t *value)
{
    const json_t *plain = json_object_get(value, "value");
    const char *text = json_string_value(plain) ?: field_text(value, "description");
    return text ? g_strdup(text) : plain ? json_encode(plain) : g_strdup("undefined");
}

static void on_console(Watch *watch, const json_t *params)
{
    if (!field_is(params, "type", "error") && !field_is(params, "type", "assert"))
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    FOR_JSON(value, json_object_get(params, "args")) {
        g_autofree char *text = describe_value(value);
        g_string_append_printf(line, "%s%s", value_index ? " " : "", text);
    }
    add_line(watch, watch->console_errors, "%s", line->str);
}

static void on_exception(Watch *watch, const json_t *params)
{
    const json_t *details = json_object_get(params, "exceptionDetails");
    const json_t *exception = json_object_get(details, "exception");
    g_autofree char *text = exception ? describe_value(exception) : g_strdup("");
    *strchrnul(text, '\n') = '\0';
    add_line(watch, watch->console_errors, "%s %s (%s:%d)", field_text_or(details, "text", ""), text,
             field_text_or(details, "url", ""), (int)field_int(details, "lineNumber", 0) + 1);
}

/* The browser's own complaints, such as of a security policy. Those of the network repeat the failed requests. */
static void on_log(Watch *watch, const json_t *params)
{
    const json_t *entry = json_object_get(params, "entry");
    const char *text = field_text_or(entry, "text", "");
    if (field_is(entry, "level", "error") && !g_str_has_prefix(text, "Failed to load resource"))
        add_line(watch, watch->console_errors, "%s", text);
}

static void on_dialog(Watch *watch, const json_t *params)
{
    add_line(watch, watch->dialogs, "%s: %s", field_text_or(params, "type", ""), field_text_or(params, "message", ""));
    devtools_send(watch->devtools, "Page.handleJavaScriptDialog", json_pack("{s:b}", "accept", watch->agree), NULL);
}

static void on_crash(Watch *watch, G_GNUC_UNUSED const json_t *params)
{
    watch->crashed = true;
}

static const struct {
    const char *method;
    void (*handle)(Watch *watch, const json_t *params);
} handlers[] = {
    { "Page.frameStartedLoading", on_loading },
    { "Page.frameStoppedLoading", on_loaded },
    { "Page.javascriptDialogOpening", on_dialog },
    { "Network.requestWillBeSent", on_request },
    { "Network.responseReceived", on_response },
    { "Network.loadingFinished", on_finished },
    { "Network.loadingFailed", on_failed },
    { "Fetch.requestPaused", on_paused },
    { "Runtime.consoleAPICalled", on_console },
    { "Runtime.exceptionThrown", on_exception },
    { "Log.entryAdded", on_log },
    { "Inspector.targetCrashed", on_crash },
};

void watch_event(void *watch, const char *method, const json_t *params)
{
    for (size_t i = 0; i < G_N_ELEMENTS(handlers); i++)
        if (g_str_equal(handlers[i].method, method))
            handlers[i].handle(watch, params);
}
