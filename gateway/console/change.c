/* One change with its diff, one job with its output, and undo after a preview. */
#include "base/digest.h"
#include "gateway/console/pages.h"
#include "gateway/console/parts.h"
#include "gateway/console/result.h"
#include "gateway/owner/owner.h"

static const Control control_stop = { "Stop job", "The command ends, with every process that it started.", "job_stop",
                                      "job_id" };

static void show_link(Page *page, const char *folder, const char *id, const char *label)
{
    if (id)
        html(page, "<a class=\"button\" href=\"%s%s\">%s</a>", folder, id, label);
}

bool show_change(Request *request, GError **error)
{
    json_auto_t *change = console_ask(request, error, "change_read", "change_id", request->tail, NULL);
    if (!change)
        return false;
    g_autoptr(Page) page = page_new(request, "Change");
    html(page, "<div class=\"card\">");
    html_exact(page, field_text(change, "summary"));
    html(page, "<p class=\"meta\">");
    html_state(page, field_text(change, "state"));
    html(page, "<span>on %s</span> ", field_text_or(change, "host", ""));
    html_time(page, field_text(change, "at"));
    html(page, "<span>%s</span></p></div><div class=\"controls\">", field_text_or(change, "change_id", ""));
    show_link(page, "/undo/", field_is(change, "state", "applied") ? field_text(change, "change_id") : NULL,
              field_is(change, "kind", "backup") ? "Restore this backup…" : "Undo this change…");
    show_link(page, "/changes/", field_text(change, "undone_by"), "See its undo");
    show_link(page, "/jobs/", field_text(change, "job_id"), "See its job");
    show_link(page, "/chains/", field_text(change, "chain_id"), "See its chain");
    html(page, "</div>");
    html_change(page, change,
                WORDS("summary", "state", "host", "at", "change_id", "chain_id", "job_id", "undone_by", "tool", "kind",
                      "undoes"));
    return page_reply(page, MHD_HTTP_OK);
}

bool show_job(Request *request, GError **error)
{
    json_auto_t *job = console_ask(request, error, "job_read", "job_id", request->tail, NULL);
    if (!job)
        return false;
    g_autoptr(Page) page = page_new(request, "Job");
    html(page, "<div class=\"card\">");
    html_exact(page, field_text(job, "command"));
    html(page, "<p class=\"meta\">");
    html_state(page, field_text(job, "state"));
    if (json_object_get(job, "exit_code"))
        html(page, "<span>exit code %d</span> ", (int)field_int(job, "exit_code", 0));
    html_time(page, field_text(job, "started"));
    html(page, "</p></div><div class=\"controls\">");
    if (field_is(job, "state", "running") || field_is(job, "state", "paused")) {
        show_link(page, "/jobs/", field_text(job, "job_id"), "Refresh");
        html_control(page, &control_stop, field_text(job, "job_id"));
    }
    show_link(page, "/changes/", field_text(job, "change_id"), "See what it changed");
    html(page, "</div>");
    if (field_text(job, "note"))
        html_notice(page, "", field_text(job, "note"));
    html(page, "<h2>Output</h2>");
    if (*field_text_or(job, "output", ""))
        html_block(page, field_text(job, "output"));
    else
        html_empty(page, "It has printed nothing.");
    return page_reply(page, MHD_HTTP_OK);
}

/* `skip` holds one path to a line, or is NULL. */
static json_t *run_undo(Request *request, const char *skip, bool dry_run, GError **error)
{
    json_auto_t *args = json_pack("{s:b, s:[]}", "dry_run", dry_run, "skip");
    field_set_text(args, "id", request->tail);
    g_auto(GStrv) lines = g_strsplit_set(skip ?: "", "\r\n", -1);
    for (char **line = lines; *line; line++)
        if (**line)
            json_array_append_new(json_object_get(args, "skip"), json_string(*line));
    return owner_run(request->gateway, VIA_CONSOLE, "undo", args, error);
}

static void offer_skipping(Page *page, const char *skip, bool open)
{
    html(page,
         "<details class=\"section\" %s><summary>Leave some paths as they are</summary><form action=\"%s\">"
         "<label>One file or folder to a line<textarea name=\"skip\" rows=\"3\" dir=\"ltr\">%s</textarea></label>"
         "<div class=\"actions\"><button>Preview again</button></div></form></details>",
         open ? "open" : "", page_request(page)->path, skip ?: "");
}

static bool reply_preview(Request *request, const char *skip, const json_t *preview, bool outdated)
{
    g_autoptr(Page) page = page_new(request, "Undo this?");
    if (outdated)
        html_notice(page, "warn",
                    "Something has changed since the preview, so nothing was undone. This is the new one.");
    else
        html_notice(page, "", "This is what the undo will do. Nothing has changed yet.");
    html_change(page, preview, WORDS("undoes"));
    offer_skipping(page, skip, skip != NULL);
    html_form(page, request->path);
    html_hidden(page, "skip", skip);
    html_hidden(page, "seen", digest_of_json(preview).hex);
    html(page,
         "<div class=\"decide\"><a class=\"button\" href=\"/%s/%s\">Cancel</a><button class=\"primary\">Undo</button>"
         "</div></form>",
         g_str_has_prefix(request->tail, "chain_") ? "chains" : "changes", request->tail);
    return page_reply(page, outdated ? MHD_HTTP_CONFLICT : MHD_HTTP_OK);
}

bool show_undo(Request *request, GError **error)
{
    const char *skip = field_text(request_query(request), "skip");
    g_autoptr(GError) failure = NULL;
    json_auto_t *preview = run_undo(request, skip, true, &failure);
    if (preview)
        return reply_preview(request, skip, preview, false);
    if (!error_is(failure, JISR_ERROR_CONFLICT))
        return fail_with(error, &failure);
    g_autoptr(Page) page = page_new(request, "This cannot be undone as it stands");
    html_notice(page, "bad", failure->message);
    offer_skipping(page, skip, true);
    return page_reply(page, MHD_HTTP_CONFLICT);
}

/* A live chain may have gone on since the preview, and the owner has agreed only to what they saw. */
bool post_undo(Request *request, GError **error)
{
    const json_t *form = request_form(request);
    const char *skip = field_text(form, "skip");
    json_auto_t *preview = run_undo(request, skip, true, error);
    if (preview && !field_is(form, "seen", digest_of_json(preview).hex))
        return reply_preview(request, skip, preview, true);
    json_auto_t *result = preview ? run_undo(request, skip, false, error) : NULL;
    g_autofree char *location = g_strconcat("/changes/", field_text(result, "change_id"), NULL);
    return result && reply_redirect(request, location);
}
