/* The requests that wait for the owner, and the page on which one is decided. */
#include "base/text.h"
#include "gateway/console/pages.h"
#include "gateway/console/parts.h"
#include "gateway/console/result.h"
#include "gateway/tools/tool.h"

bool show_approvals(Request *request, GError **error)
{
    json_auto_t *waiting = console_ask(request, error, "approval_list", NULL);
    json_auto_t *covers = waiting ? console_ask(request, error, "cover_list", NULL) : NULL;
    if (!covers)
        return false;
    g_autoptr(Page) page = page_new(request, "Approvals");
    html(page, "<section id=\"requests\" data-live>");
    if (json_array_size(json_object_get(waiting, "approvals")) == 0)
        html_empty(page, "Nothing is waiting for you. A new request appears here by itself.");
    else
        html_requests(page, json_object_get(waiting, "approvals"));
    if (json_array_size(json_object_get(covers, "approvals")) > 0) {
        html(page, "<h2>Open for reading</h2>");
        html_requests(page, json_object_get(covers, "approvals"));
    }
    html(page, "</section><p class=\"aside\">To take an approved plan back, open its <a href=\"/chains?live=true\">"
               "chain</a>. Past decisions are in the <a href=\"/audit?kind=owner\">audit log</a>.</p>");
    return page_reply(page, MHD_HTTP_OK);
}

static void show_origin(Page *page, const json_t *approval)
{
    html(page, "<p class=\"meta\">");
    if (field_text(approval, "host"))
        html(page, "<span>On <strong>%s</strong></span> ", field_text(approval, "host"));
    html(page, "<span>from ");
    html_phrase(page, field_text(approval, "client"));
    html(page, "</span> ");
    html_time(page, field_text(approval, "requested_at"));
    html(page, "</p>");
}

static void show_verdict(Page *page, const json_t *approval)
{
    Risks risks = risks_of(json_object_get(approval, "scope"));
    if (risks.lasting)
        html(page, "<p class=\"notice verdict bad\">Some of this cannot be undone%s.</p>",
             risks.secrets ? ", and it can read your secrets" : "");
    else if (risks.secrets)
        html(page,
             "<p class=\"notice verdict warn\">This runs commands that can read your secrets and use the network.</p>");
    else if (field_is(approval, "kind", "plan"))
        html(page, "<p class=\"notice verdict good\">Each change is backed up first, and can be undone.</p>");
}

static void show_outcome(Page *page, const json_t *approval)
{
    static const char *const outcomes[][3] = {
        { "approved", "good", "You approved this. You can return to the chat." },
        { "denied", "bad", "You denied this. The assistant is told so." },
        { "revoked", "bad", "You revoked this approval. Changes already made stay until you undo them." },
        { "used", "", "You approved this, and the call has used that approval." },
        { "waived", "", "Approvals are off, so this went ahead without asking." },
        { "lapsed", "", "This has run out of time. The assistant must ask again." },
        { "outdated", "", "This plan was replaced or given up before you decided." },
        { "closed", "", "This approval has ended with its plan." },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++)
        if (field_is(approval, "state", outcomes[i][0]))
            html(page, "<p class=\"notice verdict %s\" role=\"status\">%s</p>", outcomes[i][1], outcomes[i][2]);
    if (field_text(approval, "reason"))
        html_notice(page, "", field_text(approval, "reason"));
    if (field_text(approval, "covers") && field_is(approval, "state", "approved")) {
        html(page, "<p class=\"notice\">Reads under ");
        html_exact(page, field_text(approval, "covers"));
        html(page, " need no approval. That ends: ");
        html_time(page, field_text(approval, "until"));
        html(page, "</p>");
    }
}

static void show_text(Page *page, const char *heading, const char *text)
{
    if (!text)
        return;
    html(page, "<h2>%s</h2><div class=\"card\">", heading);
    html_prose(page, text);
    html(page, "</div>");
}

static void describe_plan(Page *page, const json_t *approval)
{
    html_scope(page, json_object_get(approval, "scope"));
    show_text(page, "Task, in the assistant's words", field_text(approval, "task"));
    show_text(page, "Plan", field_text(approval, "plan"));
    html_checks(page, json_object_get(approval, "checks"));
    html_checklist(page, json_object_get(approval, "checklist"));
}

/* The arguments are folded away only behind a diff of files that is whole. */
static void describe_call(Page *page, const json_t *approval)
{
    const Tool *tool = tool_find(field_text(approval, "tool"));
    const json_t *preview = json_object_get(approval, "preview");
    bool diff_tells_all = json_object_get(preview, "files") && field_text(preview, "diff") &&
                          !field_flag(preview, "diff_truncated") &&
                          !strstr(field_text(preview, "diff"), " more bytes]") &&
                          !strstr(field_text(preview, "diff"), "\n(content not shown");
    if (diff_tells_all)
        html_change(page, preview, NULL);
    html(page, "<details class=\"section\" %s><summary>%s <code>%s</code></summary>", diff_tells_all ? "" : "open",
         tool ? tool->title : "", field_text_or(approval, "tool", ""));
    html_fields(page, json_object_get(approval, "arguments"), NULL);
    html(page, "</details>");
    if (!diff_tells_all)
        html_change(page, preview, NULL);
    if (json_object_get(approval, "paths"))
        html(page, "<h2>What it reads</h2>");
    FOR_TEXT(path, json_object_get(approval, "paths"))
        html_block(page, path);
    html_scope(page, json_object_get(approval, "scope"));
    show_text(page, "Task, in the assistant's words", field_text(approval, "task"));
}

static bool holds_all(const char *folder, const json_t *paths)
{
    FOR_TEXT(path, paths)
        if (!path_within(path, folder))
            return false;
    return true;
}

static void offer_cover(Page *page, const json_t *approval)
{
    const json_t *paths = json_object_get(approval, "paths");
    const Host *host = gateway_host(page_request(page)->gateway, field_text(approval, "host"), NULL);
    g_autofree char *folder = g_strdup(json_string_value(json_array_get(paths, 0)));
    if (!folder || !host)
        return;
    html(page, "<h2>If you approve</h2><div class=\"card\"><label>Allow<select name=\"path\">"
               "<option value=\"\">only this call</option>");
    for (char *end = strchr(folder, '\0'); end && end > folder; end = strrchr(folder, '/')) {
        *end = '\0';
        g_autofree char *visible = text_make_visible(folder);
        if (holds_all(folder, paths))
            html(page, "<option value=\"%s\">all reads of %s</option>", folder, visible);
        if (g_strv_contains((const char *const *)host->settings->roots, folder))
            break;
    }
    html(page, "</select></label><label>If more than this call, for<select name=\"for_s\">"
               "<option value=\"900\">15 minutes</option><option value=\"3600\">1 hour</option>"
               "<option value=\"28800\">8 hours</option></select></label></div>");
}

/* The form names the request itself, even when the page was opened by its chain's id: by the time of the answer, the
 * chain may be asking for something else. */
static void offer_decision(Page *page, const json_t *approval)
{
    g_autofree char *action = g_strconcat("/approve/", field_text(approval, "approval_id"), NULL);
    html_form(page, action);
    offer_cover(page, approval);
    html(page, "<div class=\"decide\"><details><summary class=\"button danger\"><span>Deny…</span><span>Back</span>"
               "</summary><label>Tell the assistant why (optional)<textarea name=\"reason\" rows=\"3\" dir=\"auto\">"
               "</textarea></label><button class=\"grave\" name=\"decision\" value=\"deny\">Deny</button></details>"
               "<button class=\"primary\" name=\"decision\" value=\"approve\">Approve</button></div></form>");
}

static void offer_more(Page *page, const json_t *approval)
{
    html(page, "<div class=\"controls\">");
    if (field_text(approval, "chain_id"))
        html(page, "<a class=\"button\" href=\"/chains/%s\">Follow the chain</a>", field_text(approval, "chain_id"));
    if (field_is(approval, "state", "approved") || field_is(approval, "state", "waived"))
        html_control(page, &control_revoke, field_text(approval, "approval_id"));
    html(page, "</div>");
}

bool show_approval(Request *request, GError **error)
{
    json_auto_t *approval = console_ask(request, error, "approval_get", "id", request->tail, NULL);
    if (!approval)
        return false;
    bool pending = field_is(approval, "state", "pending");
    const char *noun = field_is(approval, "kind", "write") ? "change" : field_text(approval, "kind");
    g_autofree char *title = pending ? g_strdup_printf("Approve this %s?", noun) : g_strdup("Request settled");
    g_autoptr(Page) page = page_new(request, title);
    show_origin(page, approval);
    if (pending) {
        show_verdict(page, approval);
    } else {
        show_outcome(page, approval);
        offer_more(page, approval);
    }
    (field_is(approval, "kind", "plan") ? describe_plan : describe_call)(page, approval);
    if (pending)
        offer_decision(page, approval);
    return page_reply(page, MHD_HTTP_OK);
}

bool post_approval(Request *request, GError **error)
{
    json_t *form = request_form(request);
    const char *id = request->tail, *folder = field_text(form, "path");
    json_auto_t *result = NULL;
    if (field_is(form, "decision", "approve"))
        result = console_ask(request, error, "approve", "id", id, "path", folder, "for_s",
                             folder ? field_text(form, "for_s") : NULL, NULL);
    else if (field_is(form, "decision", "deny"))
        result = console_ask(request, error, "deny", "id", id, "reason", field_text(form, "reason"), NULL);
    else
        return fail(error, JISR_ERROR_INVALID, "Choose Approve or Deny. Nothing was decided.");
    return result && reply_redirect(request, request->path);
}
