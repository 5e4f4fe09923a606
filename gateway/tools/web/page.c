/* page_check. With actions it is another row, a write, so that the dispatcher holds it to all that a write must obey.
 */
#include "base/text.h"
#include "chain/consent.h"
#include "chain/gate.h"
#include "gateway/browser/tab.h"
#include "gateway/tools/masking.h"

#define PAGE_SECONDS 40
#define ACTIONS_MOST 20
#define TEXT_BYTES 12000

static const Viewport viewports[] = {
    { "desktop", 1280, 800, 1, false, "X11; Linux x86_64" },
    { "phone", 390, 844, 2, true, "Linux; Android 10; K" },
};

/* An earlier action may have led to another site, and the owner may have paused or revoked meanwhile. */
static bool check_may_act(Call *call, Tab *tab, GError **error)
{
    g_autofree char *text = tab_url(tab, error);
    g_autoptr(Url) url = text ? url_parse(text, error) : NULL;
    return url && reach_needs_url(call, url, error) &&
           (call->who->owner ||
            (consent_to_write(call->gateway->chains, error) && gate_open(call->gateway->chains, call->chain, error)));
}

static bool act(Call *call, Tab *tab, const json_t *action, GError **error)
{
    const char *target = field_text(action, "target");
    return check_may_act(call, tab, error) &&
           (field_is(action, "action", "click") ? tab_click(tab, target, error)
                                                : tab_type(tab, target, field_text(action, "text"), error));
}

/* The page is shown as it stands after an action that failed, since that is what explains the failure. */
static void run_actions(Call *call, Tab *tab, json_t *result)
{
    tab->watch.agree = true;
    g_autoptr(GError) failure = NULL;
    size_t done = 0;
    FOR_JSON(action, arg_list(call, "actions"))
        done += !failure && act(call, tab, action, &failure);
    field_set_int(result, "actions_done", (gint64)done);
    if (failure)
        field_set_format(result, "action_failed", "Action %zu failed, and no later one was tried. %s: %s", done + 1,
                         error_word(failure), failure->message);
}

static void add_findings(Tab *tab, json_t *result)
{
    const Watch *watch = &tab->watch;
    json_object_set(result, "console_errors", watch->console_errors);
    json_object_set(result, "failed_requests", watch->failed_requests);
    if (watch->unlisted)
        field_set_int(result, "not_listed", watch->unlisted);
    if (json_array_size(watch->dialogs))
        json_object_set(result, "dialogs", watch->dialogs);
    if (watch->loading)
        field_set_flag(result, "still_loading", true);
    json_auto_t *refused = proxy_refused(tab->proxy);
    if (json_array_size(refused) == 0)
        return;
    json_object_set(result, "blocked_hosts", refused);
    field_set_text(result, "note",
                   "Jisr blocked those hosts, so visitors may see more than this. To load them, give a chain with "
                   "url:HOST for each, or ask the owner to add them to JISR_FETCH_ALLOW.");
}

/* A picture cannot be masked, so a page that shows a secret gets none. */
static bool add_page(Call *call, Tab *tab, json_t *result, GError **error)
{
    g_autofree char *url = tab_url(tab, error);
    json_auto_t *seen = url ? tab_read(tab, error) : NULL;
    if (!seen)
        return false;
    g_autoptr(Mask) mask = host_mask(call->host);
    json_auto_t *page = mask_json(mask, MASK_ALL, seen);
    gint64 width = field_int(page, "width", 0);
    field_set_text(result, "url", url);
    field_set_int(result, "status", tab->watch.status);
    field_copy(result, page, "title", NULL);
    field_set_format(result, "viewport", "%s, %dx%d", tab->viewport->name, tab->viewport->width, tab->viewport->height);
    field_set_format(result, "page_size", "%dx%d%s", (int)width, (int)field_int(page, "height", 0),
                     width > tab->viewport->width ? ", wider than the screen" : "");
    add_findings(tab, result);
    g_autofree char *text = text_shorten(field_text_or(page, "text", ""), TEXT_BYTES);
    field_set_text(result, "text", text);
    if (strlen(field_text_or(page, "text", "")) > TEXT_BYTES)
        field_set_text(result, "more", "The text is cut. http_read pages through all that the server sends.");
    if (page != seen) {
        field_set_text(result, "screenshot", "Withheld, because the page shows a secret.");
        return true;
    }
    gint64 height = arg_flag(call, "full_page") ? field_int(page, "height", 0) : 0;
    g_autofree char *picture = tab_picture(tab, width, height, error);
    if (picture)
        json_object_set_new(result, "image", json_pack("{s:s, s:s}", "mime", "image/jpeg", "data", picture));
    return picture != NULL;
}

static Reach reach_for(const Call *call, const Url *url)
{
    Reach reach = reach_of(call);
    double seconds = (double)arg_int(call, "timeout_s", PAGE_SECONDS);
    reach.deadline = deadline_within(&call->deadline, seconds);
    /* A page from outside gets no way to the target's loopback. */
    if (!url_is_local(url))
        reach.from = reach_side(&reach, url);
    return reach;
}

static json_t *page_check(Call *call, GError **error)
{
    g_autoptr(Url) url = url_parse(arg_text(call, "url"), error);
    if (!url)
        return NULL;
    Reach reach = reach_for(call, url);
    GThread *refresh = masking_begin_refresh(call);
    g_autoptr(Tab) tab = tab_open(&reach, &viewports[field_is(call->args, "viewport", "phone")], error);
    masking_end_refresh(call, refresh);
    /* The argument has the fragment, by which many applications choose their page. */
    g_autofree char *whole = g_strconcat(url->text, strchr(arg_text(call, "url"), '#'), NULL);
    if (!tab || !tab_go(tab, whole, error))
        return NULL;

    json_auto_t *result = json_object();
    bool acts = call->tool->effect == EFFECT_WRITE;
    if (acts)
        run_actions(call, tab, result);
    g_autoptr(GError) failure = NULL;
    if (add_page(call, tab, result, acts ? &failure : error))
        return g_steal_pointer(&result);
    if (!acts)
        return NULL;
    /* An error would say that nothing was done. */
    field_set_format(result, "not_shown", "%s: %s", error_word(failure), failure->message);
    return g_steal_pointer(&result);
}

static bool check_actions(Call *call, GError **error)
{
    if (json_array_size(arg_list(call, "actions")) > ACTIONS_MOST)
        return fail(error, JISR_ERROR_TOO_LARGE, "One call takes at most %d actions.", ACTIONS_MOST);
    FOR_JSON(action, arg_list(call, "actions"))
        if (field_is(action, "action", "type") ? !field_text(action, "text") : *field_text_or(action, "text", ""))
            return fail(error, JISR_ERROR_INVALID, "Action %zu: type needs `text`, and click takes none.",
                        action_index + 1);
    return reach_needs_scope(call, error);
}

static const Param action_fields[] = {
    { "action", PARAM_TEXT, REQUIRED, "What to do.", CHOICES("click", "type") },
    { "target", PARAM_TEXT, REQUIRED, "The element's text, label, name or placeholder, or a CSS selector." },
    { "text", PARAM_TEXT, OPTIONAL, "What to type or choose. A final line feed presses Enter.", .may_be_empty = true },
    { 0 },
};

#define PAGE_PARAMS                                                                                            \
    { "url", PARAM_TEXT, REQUIRED, "An http or https URL, under the same rules as for http_read." },           \
        { "viewport", PARAM_TEXT, OPTIONAL, "desktop by default.", CHOICES("desktop", "phone") },              \
        { "full_page", PARAM_FLAG, OPTIONAL, "Picture the page from its top, and not only what is in view." }, \
        { "actions", PARAM_OBJECTS, OPTIONAL, "Done in order before the picture.", .fields = action_fields },  \
        { "timeout_s", PARAM_INT, OPTIONAL, "40 by default.", .least = 1, .most = 45 }, REACH_FROM_PARAM

static const Tool page_check_with_actions = {
    .name = "page_check",
    .effect = EFFECT_WRITE,
    .flags = TOOL_HOST | TOOL_OPEN_WORLD | TOOL_SLOW,
    .params = PARAMS(PAGE_PARAMS),
    .needs = check_actions,
    .change_kind = "irreversible",
    .run = page_check,
};

const Tool tool_page_check = {
    .name = "page_check",
    .title = "Look at a page",
    .summary = "Open a URL in a browser: screenshot, text, console errors, failed requests. `actions` (target: visible "
               "text or CSS) are real, and need a chain with url:HOST.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST | TOOL_OPEN_WORLD | TOOL_SLOW,
    .params = PARAMS(PAGE_PARAMS, REACH_CHAIN_PARAM,
                     { "again", PARAM_FLAG, OPTIONAL, "Do the actions even though the same call has just run." }),
    .writes_with = "actions",
    .as_write = &page_check_with_actions,
    .run = page_check,
};
