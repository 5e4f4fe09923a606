#include "gateway/browser/tab.h"

#include "base/asset.h"
#include "gateway/net/fetch.h"

#define LOAD_SECONDS 15
/* A page that polls or streams is never quiet, and is taken as it is after this long. */
#define BUSY_SECONDS 3
#define QUIET_SECONDS 0.4
#define GLANCE_SECONDS 0.05
#define TARGET_SECONDS 3
#define READ_ATTEMPTS 3
#define JPEG_QUALITY 80

void tab_free(Tab *tab)
{
    g_clear_pointer(&tab->chromium, chromium_free);
    g_clear_pointer(&tab->proxy, proxy_free);
    devtools_clear(&tab->devtools);
    watch_clear(&tab->watch);
    g_free(tab);
}

/* Takes `params`. */
static bool order(Tab *tab, const char *method, json_t *params, GError **error)
{
    json_auto_t *result = devtools_call(&tab->devtools, method, params, error);
    return result != NULL;
}

/* The same, for one text of the result. */
static char *ask(Tab *tab, const char *method, json_t *params, const char *key, GError **error)
{
    json_auto_t *result = devtools_call(&tab->devtools, method, params, error);
    return result ? g_strdup(field_text_or(result, key, "")) : NULL;
}

static bool attach(Tab *tab, GError **error)
{
    /* A page's main frame has the id of its target. */
    tab->watch.frame = ask(tab, "Target.createTarget", json_pack("{s:s}", "url", "about:blank"), "targetId", error);
    if (!tab->watch.frame)
        return false;
    json_t *params = json_pack("{s:s, s:b}", "targetId", tab->watch.frame, "flatten", true);
    return (tab->devtools.session = ask(tab, "Target.attachToTarget", params, "sessionId", error)) != NULL;
}

static bool prepare(Tab *tab, GError **error)
{
    const Viewport *view = tab->viewport;
    g_autofree char *product = ask(tab, "Browser.getVersion", NULL, "product", error);
    if (!product)
        return false;
    g_autofree char *agent = g_strdup_printf(
        "Mozilla/5.0 (%s) AppleWebKit/537.36 (KHTML, like Gecko) Chrome%s %sSafari/537.36 %s", view->platform,
        strchrnul(product, '/'), view->mobile ? "Mobile " : "", FETCH_ASSISTANT_AGENT JISR_VERSION);
    json_auto_t *steps = json_pack(
        "[[s,{s:s}], [s,{s:[{s:s},{s:s},{s:s}]}], [s], [s], [s], [s], [s], [s,{s:s}], [s,{s:b}], "
        "[s,{s:i,s:i,s:i,s:b}]]",
        "Browser.setDownloadBehavior", "behavior", "deny", "Fetch.enable", "patterns", "resourceType", "Document",
        "resourceType", "XHR", "resourceType", "Fetch", "Page.enable", "Network.enable", "Runtime.enable", "Log.enable",
        "Inspector.enable", "Emulation.setUserAgentOverride", "userAgent", agent, "Emulation.setTouchEmulationEnabled",
        "enabled", view->mobile, "Emulation.setDeviceMetricsOverride", "width", view->width, "height", view->height,
        "deviceScaleFactor", view->scale, "mobile", view->mobile);
    FOR_JSON(step, steps)
        if (!order(tab, json_string_value(json_array_get(step, 0)), json_incref(json_array_get(step, 1)), error))
            return false;
    return true;
}

Tab *tab_open(const Reach *reach, const Viewport *viewport, GError **error)
{
    g_autoptr(Tab) tab = g_new(Tab, 1);
    *tab = (Tab){ viewport, proxy_start(reach, error) };
    const char *program = reach->call->gateway->settings->browser;
    if (!tab->proxy || !(tab->chromium = chromium_start(program, proxy_port(tab->proxy), &reach->deadline, error)))
        return NULL;
    tab->devtools = (DevTools){ tab->chromium, &reach->deadline, watch_event, &tab->watch };
    tab->watch = watch_new(&tab->devtools, reach, tab->proxy);
    return attach(tab, error) && prepare(tab, error) ? g_steal_pointer(&tab) : NULL;
}

static double seconds_since(gint64 time)
{
    return (double)(g_get_monotonic_time() - time) / G_TIME_SPAN_SECOND;
}

/* Leaves half of the time that there is, so that a slow page is still shown as far as it got. */
static bool settle(Tab *tab, GError **error)
{
    Watch *watch = &tab->watch;
    Deadline patience = deadline_in(MIN(LOAD_SECONDS, deadline_seconds_left(tab->devtools.deadline) / 2));
    gint64 loaded = watch->stirred = g_get_monotonic_time();
    while (deadline_check(&patience, NULL) && !watch->crashed && seconds_since(loaded) < BUSY_SECONDS &&
           (watch->loading || json_object_size(watch->pending) || seconds_since(watch->stirred) < QUIET_SECONDS)) {
        if (!devtools_listen(&tab->devtools, GLANCE_SECONDS, error))
            return false;
        loaded = watch->loading ? g_get_monotonic_time() : loaded;
    }
    return !watch->crashed || fail(error, JISR_ERROR_FAILED, "The page crashed its tab, probably for lack of memory.");
}

bool tab_go(Tab *tab, const char *url, GError **error)
{
    g_autofree char *problem = ask(tab, "Page.navigate", json_pack("{s:s}", "url", url), "errorText", error);
    if (!problem || !settle(tab, error))
        return false;
    if (tab->watch.failure)
        return fail_with(error, &tab->watch.failure);
    return !strstr(problem, "ERR_ABORTED") ||
           fail(error, JISR_ERROR_UNSUPPORTED, "The URL gives a download or no content, not a page. Call http_read.");
}

char *tab_url(Tab *tab, GError **error)
{
    json_auto_t *tree = devtools_call(&tab->devtools, "Page.getFrameTree", NULL, error);
    const json_t *frame = json_object_get(json_object_get(tree, "frameTree"), "frame");
    return tree ? g_strdup(field_text(frame, "unreachableUrl") ?: field_text_or(frame, "url", "")) : NULL;
}

/* Calls a function of inspect.js. Takes `arguments`, which are passed as values and never become code. */
static json_t *run_script(Tab *tab, const char *function, json_t *arguments, GError **error)
{
    json_auto_t *values = arguments;
    json_t *place = json_pack("{s:s, s:s}", "frameId", tab->watch.frame, "worldName", "jisr");
    json_auto_t *world = devtools_call(&tab->devtools, "Page.createIsolatedWorld", place, error);
    if (!world)
        return NULL;
    g_autofree char *code = g_strdup_printf("function (values) {\n%s\nreturn %s(...values); }",
                                            asset_find("gateway/browser/assets/inspect.js")->data, function);
    json_t *params = json_pack("{s:s, s:[{s:O}], s:b}", "functionDeclaration", code, "arguments", "value", values,
                               "returnByValue", true);
    field_copy(params, world, "executionContextId", NULL);
    json_auto_t *reply = devtools_call(&tab->devtools, "Runtime.callFunctionOn", params, error);
    json_t *value = json_object_get(json_object_get(reply, "result"), "value");
    if (reply && !json_is_object(value))
        return fail_null(error, JISR_ERROR_CONFLICT, "The page changed while it was being read. Call again.");
    return json_incref(value);
}

/* A page that moves on by itself takes the script's world with it. */
json_t *tab_read(Tab *tab, GError **error)
{
    for (int attempt = 1;; attempt++) {
        g_autoptr(GError) failure = NULL;
        json_t *page = run_script(tab, "readPage", json_array(), &failure);
        if (page)
            return page;
        if (attempt == READ_ATTEMPTS || !error_is(failure, JISR_ERROR_CONFLICT)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        if (!settle(tab, error))
            return NULL;
    }
}

/* Waits a little for an element that a script has yet to show. */
static json_t *aim_at(Tab *tab, const char *target, const char *text, GError **error)
{
    for (Deadline patience = deadline_in(TARGET_SECONDS);;) {
        json_auto_t *aim = run_script(tab, "aimAt", json_pack("[s, s?]", target, text), error);
        if (!field_text(aim, "problem"))
            return g_steal_pointer(&aim);
        if (!deadline_check(&patience, NULL))
            return fail_null(error, JISR_ERROR_NOT_FOUND, "\"%.200s\" %s.", target, field_text(aim, "problem"));
        if (!devtools_listen(&tab->devtools, QUIET_SECONDS, error))
            return NULL;
    }
}

bool tab_click(Tab *tab, const char *target, GError **error)
{
    static const char *const moves[] = { "mousePressed", "mouseReleased" };
    json_auto_t *aim = aim_at(tab, target, NULL, error);
    for (size_t i = 0; aim && i < G_N_ELEMENTS(moves); i++) {
        json_t *params = json_pack("{s:s, s:s, s:i}", "type", moves[i], "button", "left", "clickCount", 1);
        field_copy(params, aim, "x", "y", NULL);
        if (!order(tab, "Input.dispatchMouseEvent", params, error))
            return false;
    }
    return aim && settle(tab, error);
}

static bool press_enter(Tab *tab, const char *move, GError **error)
{
    json_t *params = json_pack("{s:s, s:s, s:s, s:i, s:s}", "type", move, "key", "Enter", "code", "Enter",
                               "windowsVirtualKeyCode", '\r', "text", "\r");
    return order(tab, "Input.dispatchKeyEvent", params, error);
}

bool tab_type(Tab *tab, const char *target, const char *text, GError **error)
{
    bool enter = g_str_has_suffix(text, "\n");
    g_autofree char *typed = g_strndup(text, strlen(text) - enter);
    json_auto_t *aim = aim_at(tab, target, typed, error);
    return aim &&
           (field_flag(aim, "chosen") || order(tab, "Input.insertText", json_pack("{s:s}", "text", typed), error)) &&
           (!enter || (press_enter(tab, "keyDown", error) && press_enter(tab, "keyUp", error))) && settle(tab, error);
}

char *tab_picture(Tab *tab, gint64 width, gint64 height, GError **error)
{
    json_t *params =
        json_pack("{s:s, s:i, s:b}", "format", "jpeg", "quality", JPEG_QUALITY, "captureBeyondViewport", height > 0);
    if (height > 0)
        json_object_set_new(params, "clip",
                            json_pack("{s:i, s:i, s:i, s:i, s:i}", "x", 0, "y", 0, "scale", 1, "width",
                                      (int)CLAMP(width, 1, TAB_PICTURE_MOST_HEIGHT), "height",
                                      (int)MIN(height, TAB_PICTURE_MOST_HEIGHT)));
    return ask(tab, "Page.captureScreenshot", params, "data", error);
}
