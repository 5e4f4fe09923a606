#include "gateway/console/parts.h"

#include "base/text.h"
#include "gateway/owner/owner.h"

#define FOLD_BYTES 400
#define FOLDED_BYTES 160

json_t *console_ask(Request *request, GError **error, const char *action, ...)
{
    json_auto_t *args = json_object();
    va_list pairs;
    va_start(pairs, action);
    for (const char *name; (name = va_arg(pairs, const char *));)
        field_set_text(args, name, va_arg(pairs, const char *));
    va_end(pairs);
    return owner_run(request->gateway, VIA_CONSOLE, action, args, error);
}

char *console_url(const char *path, ...)
{
    GString *url = g_string_new(path);
    va_list pairs;
    va_start(pairs, path);
    for (const char *name; (name = va_arg(pairs, const char *));) {
        const char *value = va_arg(pairs, const char *);
        if (!value)
            continue;
        g_string_append_printf(url, "%c%s=", strchr(url->str, '?') ? '&' : '?', name);
        g_string_append_uri_escaped(url, value, "/", false);
    }
    va_end(pairs);
    return g_string_free(url, false);
}

void html_time(Page *page, const char *time)
{
    if (time)
        html(page, "<time datetime=\"%s\">%s</time>", time, time);
}

void html_state(Page *page, const char *state)
{
    static const struct {
        const char *state, *tone, *label;
    } states[] = {
        { "active", "live", "working" },
        { "running", "live" },
        { "awaiting_approval", "warn", "needs you" },
        { "needs_approval", "warn" },
        { "pending", "warn" },
        { "paused", "warn" },
        { "warning", "warn" },
        { "hidden", "warn" },
        { "approved", "good" },
        { "connected", "good" },
        { "delivered", "good" },
        { "passed", "good" },
        { "denied", "bad" },
        { "revoked", "bad" },
        { "refused", "bad" },
        { "failed", "bad" },
        { "check_failed", "bad" },
        { "backup_failed", "bad" },
        { "out_of_scope", "bad" },
        { "outside_roots", "bad" },
        { "outcome_unknown", "bad" },
        { "timed_out", "bad" },
        { "lost", "bad" },
        { "idle", "", "not connected yet" },
        { NULL, "" },
    };
    size_t i = 0;
    while (states[i].state && g_strcmp0(states[i].state, state) != 0)
        i++;
    g_autofree char *label = g_strdelimit(g_strdup(states[i].label ?: state ?: ""), "_", ' ');
    if (state)
        html(page, "<span class=\"tag %s\">%s</span> ", states[i].tone, label);
}

void html_notice(Page *page, const char *tone, const char *text)
{
    html(page, "<div class=\"notice %s\">", tone);
    html_prose(page, text);
    html(page, "</div>");
}

void html_empty(Page *page, const char *text)
{
    html(page, "<p class=\"empty\">%s</p>", text);
}

void html_folded(Page *page, const char *text)
{
    if (!text || strlen(text) <= FOLD_BYTES) {
        html_prose(page, text);
        return;
    }
    g_autofree char *start = text_shorten(text, FOLDED_BYTES);
    html(page, "<details class=\"fold\"><summary>");
    html_phrase(page, start);
    html(page, "</summary>");
    html_prose(page, text);
    html(page, "</details>");
}

void html_action(Page *page, const char *action, const char *key, const char *id)
{
    g_autofree char *address = g_strconcat("/do/", action, NULL);
    html_form(page, address);
    html_hidden(page, "next", page_request(page)->path);
    html_hidden(page, key, id);
}

const Control control_revoke = {
    "Revoke approval",
    "The assistant can no longer use it, and a plan's running commands end. Changes already made stay.", "revoke", "id",
    true
};

void html_control(Page *page, const Control *control, const char *id)
{
    html(page, "<details class=\"control\"><summary class=\"button danger\">%s…</summary>", control->label);
    html_action(page, control->action, control->key, id);
    html(page, "<p>%s</p>", control->warning);
    if (control->takes_reason)
        html(page, "<label>Tell the assistant why (optional)<textarea name=\"reason\" rows=\"2\" dir=\"auto\">"
                   "</textarea></label>");
    html(page, "<button class=\"grave\">%s</button></form></details>", control->label);
}

static void html_risks(Page *page, bool undoable, bool secrets)
{
    if (!undoable)
        html(page, "<span class=\"tag bad\">Cannot be undone</span> ");
    if (secrets)
        html(page, "<span class=\"tag warn\">Can read secrets</span> ");
}

static void html_scope_entry(Page *page, const json_t *entry)
{
    const char *meaning = field_text_or(entry, "meaning", "");
    const char *rest = strstr(meaning, ". ");
    g_autofree char *lead = g_strndup(meaning, rest ? (size_t)(rest + 1 - meaning) : strlen(meaning));
    html(page, "<li><p class=\"lead\">");
    html_visible(page, lead);
    html(page, "</p><p class=\"aside\">");
    html_visible(page, rest ? rest + 2 : NULL);
    html(page, "</p><p class=\"meta\">");
    html_risks(page, field_flag(entry, "undoable"), field_flag(entry, "secrets"));
    /* The sentence has already spelled a path out. */
    if (!g_str_has_prefix(field_text_or(entry, "entry", ""), "path:"))
        html_exact(page, field_text(entry, "entry"));
    html(page, "</p></li>");
}

/* The gravest come first, so that no length of list can push them out of sight. */
void html_scope(Page *page, const json_t *scope)
{
    if (json_array_size(scope) == 0)
        return;
    html(page, "<h2>What it may touch</h2><ul class=\"rows\">");
    for (int gravity = 3; gravity >= 0; gravity--)
        FOR_JSON(entry, scope)
            if (2 * !field_flag(entry, "undoable") + field_flag(entry, "secrets") == gravity)
                html_scope_entry(page, entry);
    html(page, "</ul>");
}

void html_checks(Page *page, const json_t *checks)
{
    if (json_array_size(checks) == 0)
        return;
    html(page, "<h2>Checks</h2><ul class=\"rows\">");
    FOR_JSON(check, checks) {
        html(page, "<li><div class=\"split\">");
        html_exact(page, field_text(check, "command") ?: field_text(check, "url") ?: field_text(check, "sql"));
        html_state(page, field_text(check, "state"));
        html(page, "</div>");
        if (field_text(check, "expect")) {
            html(page, "<p class=\"aside\">Must show ");
            html_exact(page, field_text(check, "expect"));
            html(page, "</p>");
        }
        if (field_text(check, "why"))
            html_prose(page, field_text(check, "why"));
        if (*field_text_or(check, "output", ""))
            html_block(page, field_text(check, "output"));
        html(page, "</li>");
    }
    html(page, "</ul>");
}

void html_checklist(Page *page, const json_t *checklist)
{
    if (json_array_size(checklist) == 0)
        return;
    html(page, "<h2>Checklist</h2><ul class=\"checklist card\">");
    FOR_JSON(item, checklist) {
        const char *state = field_text_or(item, "state", "open");
        html(page, "<li><span class=\"box %s\" role=\"img\" aria-label=\"%s\"></span><div>", state, state);
        html_prose(page, field_text(item, "text"));
        if (field_text(item, "reason")) {
            html(page, "<p class=\"aside\">Dropped: ");
            html_phrase(page, field_text(item, "reason"));
            html(page, "</p>");
        }
        html(page, "</div></li>");
    }
    html(page, "</ul>");
}

static void open_row(Page *page, const char *folder, const char *id, const char *title, const char *object)
{
    g_autofree char *start = text_shorten(title ?: "", FOLDED_BYTES);
    html(page, "<li><a href=\"%s%s\">", folder, id);
    html_prose(page, g_strdelimit(start, "\r\n", ' '));
    if (object) {
        g_autofree char *brief = text_shorten(object, FOLDED_BYTES);
        html_exact(page, brief);
    }
    html(page, "<p class=\"meta\">");
}

static void close_row(Page *page, const json_t *item, const char *time_key)
{
    html(page, "<span>%s</span> ", field_text_or(item, "host", ""));
    html_time(page, field_text(item, time_key));
    html(page, "</p></a></li>");
}

void html_chains(Page *page, const json_t *chains)
{
    html(page, "<ul class=\"rows\">");
    FOR_JSON(chain, chains) {
        open_row(page, "/chains/", field_text(chain, "chain_id"), field_text(chain, "task"), NULL);
        html_state(page, field_text(chain, "state"));
        if (!field_is(chain, "stage", "DONE"))
            html(page, "<span>at %s</span> ", field_text(chain, "stage"));
        close_row(page, chain, "touched_at");
    }
    html(page, "</ul>");
}

/* What tells one call from the tool's others, or NULL. */
static const char *object_of(const json_t *request)
{
    const json_t *args = json_object_get(request, "arguments");
    const char *object =
        field_text(request, "covers") ?: field_text(json_array_get(json_object_get(args, "edits"), 0), "path");
    for (const char *const *key = WORDS("path", "command", "sql", "url", "unit", "container"); *key && !object; key++)
        object = field_text(args, *key);
    return object;
}

void html_requests(Page *page, const json_t *requests)
{
    html(page, "<ul class=\"rows\">");
    FOR_JSON(request, requests) {
        const Tool *tool = tool_find(field_text(request, "tool"));
        open_row(page, "/approve/", field_text(request, "approval_id"),
                 tool ? tool->title : field_text(request, "task"), object_of(request));
        Risks risks = risks_of(json_object_get(request, "scope"));
        html_state(page, field_text(request, "kind"));
        html_risks(page, !risks.lasting, risks.secrets);
        close_row(page, request, "requested_at");
    }
    html(page, "</ul>");
}

Risks risks_of(const json_t *scope)
{
    Risks risks = { 0 };
    FOR_JSON(entry, scope) {
        risks.lasting |= !field_flag(entry, "undoable");
        risks.secrets |= field_flag(entry, "secrets");
    }
    return risks;
}
