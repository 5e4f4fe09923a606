/* The first page: what waits, the pause switch, what is under way, the hosts, and how to connect. */
#include "gateway/console/pages.h"
#include "gateway/console/parts.h"
#include "gateway/console/result.h"

#define CHAINS_SHOWN "5"

static const char *const modes[] = {
    [APPROVAL_PLAN] = "You approve each plan before anything is changed.",
    [APPROVAL_WRITES] = "You approve each plan, and then each change.",
    [APPROVAL_ALL] = "You approve each plan, each change and each read.",
    [APPROVAL_NONE] = "Approvals are off: assistants make changes without asking you.",
    [APPROVAL_READ_ONLY] = "This gateway is read-only, so every change is refused.",
};

static void show_switch(Page *page, const json_t *status, ApprovalMode mode)
{
    bool paused = field_flag(status, "paused");
    const char *state = paused ? "paused" : mode == APPROVAL_READ_ONLY ? "off" : "allowed";
    html(page, "<section id=\"switch\" class=\"card switch\" data-live><div><p class=\"lead\">Writes are %s</p>",
         state);
    html(page, "<p class=\"aside\">%s</p></div>",
         paused ? "Assistants can only read, and their running commands are frozen." : modes[mode]);
    html_action(page, paused ? "resume" : "pause", NULL, NULL);
    html(page, "<button class=\"%s\">%s</button></form></section>", paused ? "primary" : "danger",
         paused ? "Resume writes" : "Pause all writes");
}

static void show_hosts(Page *page, const json_t *status)
{
    html(page, "<section id=\"hosts\" data-live><h2>Hosts</h2><ul class=\"rows\">");
    FOR_JSON(host, json_object_get(status, "hosts")) {
        const char *name = field_text(host, "host");
        html(page, "<li><a href=\"/hosts/%s\"><div class=\"split\"><p class=\"lead\">%s</p>", name, name);
        html_state(page, field_text(host, "state"));
        html(page, "</div><p class=\"aside\">%s</p>", field_text_or(host, "address", ""));
        if (field_text(host, "error"))
            html_prose(page, field_text(host, "error"));
        html(page, "</a></li>");
    }
    html(page,
         "</ul><div class=\"actions\"><a class=\"button\" href=\"/doctor\">Run a health check</a></div></section>");
}

static void show_connection(Page *page, const char *url)
{
    html(page,
         "<h2>Connect an assistant</h2><div class=\"card\"><div class=\"copy\"><code>%s</code>"
         "<button type=\"button\" data-copy hidden>Copy</button></div><ol class=\"steps\">"
         "<li>In ChatGPT or Claude, add a custom connector with this URL and OAuth.</li>"
         "<li>It sends you here. Sign in, and choose what it may do.</li>"
         "<li>Ask for something. When it has a plan, you get a link to approve.</li></ol>",
         url);
    if (!g_str_has_prefix(url, "https:"))
        html(page, "<p class=\"aside\">Hosted assistants need a public https URL. Run <code>jisr serve --tunnel "
                   "cloudflared</code>, or set <code>JISR_PUBLIC_MCP_URL</code>.</p>");
    html(page,
         "<details><summary>From a terminal</summary><pre>claude mcp add --transport http jisr %s</pre>"
         "<pre>codex mcp add jisr --url %s</pre><p class=\"aside\">A client without OAuth takes a "
         "<a href=\"/clients\">token</a>.</p></details></div>",
         url, url);
}

bool show_overview(Request *request, GError **error)
{
    json_auto_t *status = console_ask(request, error, "status", NULL);
    json_auto_t *waiting = status ? console_ask(request, error, "approval_list", NULL) : NULL;
    json_auto_t *recent = waiting ? console_ask(request, error, "chain_list", "limit", CHAINS_SHOWN, NULL) : NULL;
    if (!recent)
        return false;
    g_autoptr(Page) page = page_new(request, "Overview");
    html(page, "<section id=\"waiting\" data-live>");
    if (json_array_size(json_object_get(waiting, "approvals")) > 0) {
        html(page, "<h2>Waiting for you</h2><div class=\"urgent\">");
        html_requests(page, json_object_get(waiting, "approvals"));
        html(page, "</div>");
    }
    html(page, "</section>");
    show_switch(page, status, request->gateway->settings->approval);
    html(page, "<section id=\"recent\" data-live>");
    if (json_array_size(json_object_get(recent, "chains")) > 0) {
        html(page, "<h2>Latest chains</h2>");
        html_chains(page, json_object_get(recent, "chains"));
    }
    html(page, "</section>");
    show_hosts(page, status);
    show_connection(page, field_text(status, "mcp_url"));
    html_form(page, "/logout");
    html(page, "<div class=\"actions\"><button>Sign out</button></div></form>");
    return page_reply(page, MHD_HTTP_OK);
}

/* The frame alone, for pages whose own content costs a call to a host. */
bool show_pulse(Request *request, G_GNUC_UNUSED GError **error)
{
    g_autoptr(Page) page = page_new(request, "Jisr");
    return page_reply(page, MHD_HTTP_OK);
}

bool show_host(Request *request, GError **error)
{
    json_auto_t *info = console_ask(request, error, "host_info", "host", request->tail, NULL);
    if (!info)
        return false;
    g_autoptr(Page) page = page_new(request, request->tail);
    const json_t *problems = json_object_get(info, "problems");
    if (json_array_size(problems) == 0)
        html_notice(page, "good", "No problem was found.");
    FOR_TEXT(problem, problems)
        html_notice(page, "warn", problem);
    for (const char *const *key =
             WORDS("system", "sites", "disks", "services", "containers", "processes", "ports", "host");
         *key; key++) {
        const json_t *part = json_object_get(info, *key);
        if (part)
            html(page, "<h2>%c%s</h2>", g_ascii_toupper(**key), *key + 1);
        if (json_is_array(part))
            html_records(page, part);
        else
            html_fields(page, part, WORDS("hosts"));
    }
    return page_reply(page, MHD_HTTP_OK);
}

bool show_health(Request *request, GError **error)
{
    json_auto_t *result = console_ask(request, error, "doctor", "serving", "true", NULL);
    if (!result)
        return false;
    g_autoptr(Page) page = page_new(request, "Health check");
    html(page, "<ul class=\"rows\">");
    for (const char *const *state = WORDS("failed", "warning", "ok"); *state; state++)
        FOR_JSON(finding, json_object_get(result, "findings")) {
            if (!field_is(finding, "state", *state))
                continue;
            html(page, "<li><div class=\"split\"><p class=\"lead\">%s</p>", field_text(finding, "subject"));
            html_state(page, *state);
            html(page, "</div>");
            html_folded(page, field_text(finding, "text"));
            html(page, "</li>");
        }
    html(page, "</ul>");
    return page_reply(page, MHD_HTTP_OK);
}
