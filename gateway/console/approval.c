/* The requests that wait for the owner, and the page on which one is decided. */
#include "gateway/console/pages.h"
#include "gateway/owner/owner.h"

/* `reason` may be NULL. */
static json_t *act_on(Request *request, const char *action, const char *reason, GError **error)
{
    json_auto_t *args = json_object();
    field_set_text(args, "id", request->tail);
    field_set_text(args, "reason", reason);
    return owner_run(request->gateway, "console", action, args, error);
}

bool show_approvals(Request *request, GError **error)
{
    json_auto_t *list = owner_run(request->gateway, "console", "approval_list", NULL, error);
    if (!list)
        return false;
    json_t *approvals = json_object_get(list, "approvals");
    g_autoptr(Page) page = page_new(request, "Approvals");
    if (json_array_size(approvals) == 0)
        html(page, "<p class=\"notice\">Nothing is waiting for you.</p>");
    FOR_JSON(approval, approvals) {
        html(page, "<a class=\"card\" href=\"/approve/%s\">", field_text_or(approval, "approval_id", ""));
        html_prose(page, field_text(approval, "task") ?: field_text(approval, "tool"));
        html(page, "<span class=\"aside\">on %s</span></a>", field_text_or(approval, "host", ""));
    }
    html(page, "<p class=\"aside\">Assistants connect to ");
    html_exact(page, request->gateway->settings->public_mcp_url);
    html(page, "</p>");
    return page_reply(page, MHD_HTTP_OK);
}

static void describe_scope(Page *page, const json_t *approval)
{
    html(page, "<h2>What it may touch on %s</h2><ul class=\"cards\">", field_text_or(approval, "host", ""));
    FOR_JSON(item, json_object_get(approval, "scope")) {
        html(page, "<li>");
        html_exact(page, field_text(item, "entry"));
        html_prose(page, field_text(item, "meaning"));
        if (!field_flag(item, "undoable"))
            html(page, "<span class=\"tag bad\">Cannot be undone</span> ");
        if (field_flag(item, "secrets"))
            html(page, "<span class=\"tag warn\">Can read secrets</span>");
        html(page, "</li>");
    }
    html(page, "</ul>");
}

static void describe_fields(Page *page, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        g_autofree char *text = g_strdup(json_string_value(value)) ?: json_encode(value);
        html(page, "<div><span class=\"aside\">%s</span> ", key);
        html_exact(page, text);
        html(page, "</div>");
    }
}

static void describe_plan(Page *page, const json_t *approval)
{
    describe_scope(page, approval);
    html(page, "<h2>Task</h2>");
    html_prose(page, field_text(approval, "task"));
    html(page, "<h2>Plan</h2>");
    html_prose(page, field_text(approval, "plan"));
    html(page, "<h2>Checks</h2><ul class=\"cards\">");
    FOR_JSON(check, json_object_get(approval, "checks")) {
        html(page, "<li>");
        describe_fields(page, check);
        html(page, "</li>");
    }
    html(page, "</ul>");
}

static void describe_call(Page *page, const json_t *approval)
{
    html(page, "<h2>%s on %s</h2><div class=\"card\">", field_text_or(approval, "tool", ""),
         field_text_or(approval, "host", ""));
    describe_fields(page, json_object_get(approval, "arguments"));
    describe_fields(page, json_object_get(approval, "preview"));
    html(page, "</div>");
}

/* The form names the request itself, even when the page was opened by its chain's id: by the time of the answer, the
 * chain may be asking for something else. */
static void offer_decision(Page *page, const json_t *approval)
{
    g_autofree char *action = g_strconcat("/approve/", field_text(approval, "approval_id"), NULL);
    html_form(page, action);
    html(page, "<label for=\"reason\">If you deny it, tell the assistant why</label>"
               "<textarea id=\"reason\" name=\"reason\" rows=\"2\" dir=\"auto\"></textarea><div class=\"actions\">"
               "<button class=\"danger\" name=\"decision\" value=\"deny\">Deny</button>"
               "<button class=\"primary\" name=\"decision\" value=\"approve\">Approve</button></div></form>");
}

bool show_approval(Request *request, GError **error)
{
    json_auto_t *approval = act_on(request, "approval_get", NULL, error);
    if (!approval)
        return false;
    bool pending = field_is(approval, "state", "pending");
    g_autoptr(Page) page = page_new(request, pending ? "Approve this?" : "This request is settled");
    if (!pending)
        html(page, "<p class=\"notice\" role=\"status\">It is <strong>%s</strong>. You can return to the chat.</p>",
             field_text_or(approval, "state", ""));
    if (field_is(approval, "kind", "plan"))
        describe_plan(page, approval);
    else
        describe_call(page, approval);
    if (pending)
        offer_decision(page, approval);
    return page_reply(page, MHD_HTTP_OK);
}

bool post_approval(Request *request, GError **error)
{
    json_t *form = request_form(request);
    bool approved = field_is(form, "decision", "approve");
    if (!approved && !field_is(form, "decision", "deny"))
        return fail(error, JISR_ERROR_INVALID, "Choose Approve or Deny. Nothing was decided.");
    json_auto_t *result =
        approved ? act_on(request, "approve", NULL, error) : act_on(request, "deny", field_text(form, "reason"), error);
    return result && reply_redirect(request, request->path);
}
