/* The list of chains, and one chain from its task to its report. */
#include "chain/chain.h"

#include "gateway/console/pages.h"
#include "gateway/console/parts.h"

static const Control control_abort = {
    "Abort chain", "The chain ends for good, with its running commands. Its changes stay until you undo them.",
    "chain_abort", "id", true
};

bool show_chains(Request *request, GError **error)
{
    const json_t *query = request_query(request);
    const char *live = field_is(query, "live", "true") ? "true" : NULL;
    json_auto_t *list =
        console_ask(request, error, "chain_list", "live", live, "before", field_text(query, "before"), NULL);
    if (!list)
        return false;
    g_autoptr(Page) page = page_new(request, "Chains");
    html(page,
         "<div class=\"tabs\"><a href=\"/chains\" aria-current=\"%s\">All</a><a href=\"/chains?live=true\" "
         "aria-current=\"%s\">Under way</a></div><section id=\"chains\" data-live>",
         live ? "false" : "true", live ? "true" : "false");
    if (json_array_size(json_object_get(list, "chains")) == 0)
        html_empty(page, live ? "No chain is under way."
                              : "No chains yet. An assistant starts one for each task that changes something.");
    else
        html_chains(page, json_object_get(list, "chains"));
    g_autofree char *older = console_url("/chains", "live", live, "before", field_text(list, "before"), NULL);
    if (field_text(list, "before"))
        html(page, "<div class=\"actions\"><a class=\"button\" href=\"%s\">Older chains</a></div>", older);
    html(page, "</section>");
    return page_reply(page, MHD_HTTP_OK);
}

static bool is_live(const json_t *chain)
{
    return field_text(chain, "expires_at") != NULL;
}

static const char *progress_at(const json_t *chain, Stage stage)
{
    Stage reached = STAGE_SPEC;
    stage_from_name(field_text(chain, "stage"), &reached, NULL);
    if (field_is(chain, "stage", "DONE") || stage < reached)
        return "done";
    return stage > reached ? "ahead" : is_live(chain) ? "now" : "stopped";
}

static void show_summary(Page *page, const json_t *chain)
{
    html(page, "<div class=\"card task\">");
    html_folded(page, field_text(chain, "task"));
    html(page, "<div class=\"progress\" aria-hidden=\"true\">");
    for (Stage stage = STAGE_SPEC; stage < STAGE_DONE; stage++)
        html(page, "<span class=\"%s\"></span>", progress_at(chain, stage));
    html(page, "</div><p class=\"meta\">");
    html_state(page, field_text(chain, "state"));
    html(page, "<span>on %s</span> <span>from ", field_text(chain, "host"));
    html_phrase(page, field_text(chain, "client"));
    html(page, "</span> ");
    html_time(page, field_text(chain, "started_at"));
    html(page, "</p></div>");
    FOR_JSON(approval, json_object_get(chain, "approvals"))
        if (field_is(approval, "state", "pending"))
            html(page,
                 "<div class=\"actions\"><a class=\"button primary\" href=\"/approve/%s\">Review the %s that "
                 "waits</a></div>",
                 field_text(approval, "approval_id"), field_text(approval, "kind"));
    if (field_text(chain, "reason"))
        html_notice(page, "bad", field_text(chain, "reason"));
}

static size_t count_in_state(const json_t *items, const char *state)
{
    size_t count = 0;
    FOR_JSON(item, items)
        count += field_is(item, "state", state);
    return count;
}

/* The figures come from the ledger and the checks; only the last words are the assistant's. */
static void show_report(Page *page, const json_t *chain)
{
    const json_t *checks = json_object_get(chain, "checks"), *steps = json_object_get(chain, "steps");
    const json_t *changes = json_object_get(chain, "changes");
    html(page,
         "<h2>Report</h2><div class=\"card\"><p class=\"figures\"><span><strong>%zu</strong> change%s made</span> "
         "<span><strong>%zu</strong> undone</span> <span><strong>%zu of %zu</strong> checks passed</span></p>",
         json_array_size(changes), json_array_size(changes) == 1 ? "" : "s", count_in_state(changes, "undone"),
         count_in_state(checks, "passed"), json_array_size(checks));
    html_folded(page, field_text(json_array_get(steps, json_array_size(steps) - 1), "output"));
    html(page, "</div>");
}

static void show_change_row(Page *page, const json_t *change)
{
    const json_t *files = json_object_get(change, "files");
    html(page, "<li><a href=\"/changes/%s\">", field_text(change, "change_id"));
    html_exact(page, field_text(change, "summary"));
    html(page, "<p class=\"meta\">");
    html_state(page, field_text(change, "state"));
    if (json_array_size(json_object_get(change, "flags")) > 0)
        html(page, "<span class=\"tag warn\">flagged</span> ");
    if (json_array_size(files) > 0)
        html(page, "<span>%zu file%s</span> ", json_array_size(files), json_array_size(files) == 1 ? "" : "s");
    g_autofree char *time = clock_format(field_int(change, "at", 0));
    html_time(page, time);
    html(page, "</p></a></li>");
}

static void show_changes(Page *page, const json_t *changes)
{
    if (json_array_size(changes) == 0)
        return;
    html(page, "<h2>Changes</h2><ul class=\"rows\">");
    FOR_JSON(change, changes)
        show_change_row(page, change);
    html(page, "</ul>");

    size_t jobs = 0;
    FOR_JSON(change, changes) {
        if (!field_text(change, "job_id"))
            continue;
        if (jobs++ == 0)
            html(page, "<h2>Jobs</h2><ul class=\"rows\">");
        html(page, "<li><a class=\"split\" href=\"/jobs/%s\">", field_text(change, "job_id"));
        html_exact(page, field_text(change, "summary"));
        html_state(page, field_is(change, "state", "pending") ? "running" : "ended");
        html(page, "</a></li>");
    }
    if (jobs > 0)
        html(page, "</ul>");
}

static void show_timeline(Page *page, const json_t *chain)
{
    html(page, "<h2>Stages</h2><ol class=\"timeline\">");
    for (Stage stage = STAGE_SPEC; stage < STAGE_DONE; stage++) {
        const char *progress = progress_at(chain, stage);
        html(page, "<li class=\"%s\"><h3>%s</h3>", progress, stage_name(stage));
        if (g_str_equal(progress, "now"))
            html(page, " <span class=\"tag live\">now</span>");
        FOR_JSON(step, json_object_get(chain, "steps")) {
            if (!field_is(step, "stage", stage_name(stage)))
                continue;
            html(page, " <span class=\"meta\">");
            html_state(page, field_is(step, "action", "finish") ? NULL : field_text(step, "action"));
            html_time(page, field_text(step, "at"));
            html(page, "</span>");
            html_folded(page, field_text(step, "output"));
        }
        html(page, "</li>");
    }
    html(page, "</ol>");
}

static void show_notes(Page *page, const json_t *notes)
{
    if (json_array_size(notes) == 0)
        return;
    html(page, "<h2>The assistant's notes</h2><ul class=\"rows\">");
    FOR_JSON(note, notes) {
        html(page, "<li><p class=\"aside\">");
        html_phrase(page, field_text(note, "key"));
        html(page, "</p>");
        html_folded(page, field_text(note, "text"));
        html(page, "</li>");
    }
    html(page, "</ul>");
}

static void offer_controls(Page *page, const json_t *chain)
{
    const char *id = field_text(chain, "chain_id");
    Stage stage = STAGE_SPEC;
    stage_from_name(field_text(chain, "stage"), &stage, NULL);
    if (count_in_state(json_object_get(chain, "changes"), "applied") > 0)
        html(page, "<a class=\"button\" href=\"/undo/%s\">Undo all changes…</a>", id);
    if (field_is(chain, "state", "active") && stage >= STAGE_BUILD)
        html_control(page, &control_revoke, id);
    if (is_live(chain))
        html_control(page, &control_abort, id);
}

bool show_chain(Request *request, GError **error)
{
    json_auto_t *chain = console_ask(request, error, "chain_get", "id", request->tail, NULL);
    if (!chain)
        return false;
    g_autoptr(Page) page = page_new(request, "Chain");
    html(page, "<section id=\"summary\" data-live>");
    show_summary(page, chain);
    html(page, "</section><div id=\"controls\" class=\"controls\" data-live>");
    offer_controls(page, chain);
    html(page, "</div><section id=\"work\" data-live>");
    if (field_is(chain, "state", "delivered"))
        show_report(page, chain);
    show_changes(page, json_object_get(chain, "changes"));
    html_checks(page, json_object_get(chain, "checks"));
    html_checklist(page, json_object_get(chain, "checklist"));
    html(page, "</section><section id=\"record\" data-live>");
    show_timeline(page, chain);
    html_scope(page, json_object_get(chain, "scope"));
    show_notes(page, json_object_get(chain, "notes"));
    const char *id = field_text(chain, "chain_id");
    html(page, "</section><p class=\"aside\"><a href=\"/audit?chain_id=%s\">Every call of %s</a></p>", id, id);
    return page_reply(page, MHD_HTTP_OK);
}
