/* The audit log: its page, its verification and its export. */
#include "gateway/audit.h"

#include "gateway/console/pages.h"
#include "gateway/console/parts.h"
#include "gateway/console/result.h"
#include "gateway/owner/owner.h"

#define FILTERS(query)                                                                                               \
    "chain_id", field_text(query, "chain_id"), "tool", field_text(query, "tool"), "path", field_text(query, "path"), \
        "client", field_text(query, "client"), "outcome", field_text(query, "outcome"), "kind",                      \
        field_text(query, "kind")

static void offer_filters(Page *page, const json_t *query)
{
    static const char *const filters[][2] = {
        { "tool", "Tool or event" }, { "outcome", "Outcome" }, { "path", "Path holds" },
        { "client", "Client" },      { "chain_id", "Chain" },  { "kind", "Kind" },
    };
    bool filtered = json_object_size(query) > (json_object_get(query, "before") ? 1U : 0U);
    html(page, "<details class=\"section\" %s><summary>Filter</summary><form action=\"/audit\"><div class=\"filters\">",
         filtered ? "open" : "");
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++)
        html(page,
             "<label>%s<input name=\"%s\" value=\"%s\" list=\"%s\" autocapitalize=\"none\" "
             "spellcheck=\"false\"></label>",
             filters[i][1], filters[i][0], field_text_or(query, filters[i][0], ""), filters[i][0]);
    html(page, "</div><datalist id=\"tool\">");
    for (const Tool *const *tool = tools; *tool; tool++)
        html(page, "<option value=\"%s\">", (*tool)->name);
    html(page, "</datalist><datalist id=\"outcome\"><option value=\"ok\"><option value=\"started\">");
    for (int code = JISR_ERROR_FAILED; code <= JISR_ERROR_OUTCOME_UNKNOWN; code++)
        html(page, "<option value=\"%s\">", error_word(&(GError){ JISR_ERROR, code }));
    html(page, "</datalist><datalist id=\"kind\">");
    for (const char *const *kind = AUDIT_KINDS; *kind; kind++)
        html(page, "<option value=\"%s\">", *kind);
    html(page, "</datalist><div class=\"actions\"><a class=\"button\" href=\"/audit\">Clear</a>"
               "<button class=\"primary\">Apply</button></div></form></details>");
}

static void show_entry(Page *page, const json_t *entry)
{
    html(page, "<li><details><summary><span class=\"split\"><span class=\"lead\">");
    html_visible(page, field_text(entry, "name"));
    html(page, "</span>");
    html_state(page, field_text(entry, "outcome"));
    html(page, "</span>");
    if (field_text(entry, "path"))
        html_exact(page, field_text(entry, "path"));
    html(page, "<span class=\"meta\">");
    html_phrase(page, field_text(entry, "client"));
    html_time(page, field_text(entry, "time"));
    html(page, "</span></summary>");

    const char *detail = field_text_or(entry, "detail", "");
    json_auto_t *parsed = json_decode(detail, strlen(detail), NULL);
    json_auto_t *fields = json_object();
    field_copy(fields, entry, "seq", "time", "kind", "host", NULL);
    if (json_object_update_missing(fields, parsed) < 0)
        field_copy(fields, entry, "detail", NULL);
    html_fields(page, fields, NULL);
    if (field_text(entry, "chain_id"))
        html(page, "<a class=\"button\" href=\"/chains/%s\">See its chain</a>", field_text(entry, "chain_id"));
    html(page, "</details></li>");
}

static void offer_older(Page *page, const json_t *query, const json_t *found)
{
    if (field_text(found, "searched_to")) {
        html(page, "<p class=\"notice\">Older entries have not been searched yet. This search went back to: ");
        html_time(page, field_text(found, "searched_to"));
        html(page, "</p>");
    }
    g_autofree char *before = g_strdup_printf("%" G_GINT64_FORMAT, field_int(found, "before", 0));
    g_autofree char *older = console_url("/audit", FILTERS(query), "before", before, NULL);
    html(page, "<div class=\"actions\"><a class=\"button\" href=\"%s\">Older entries</a></div>", older);
}

bool show_audit(Request *request, GError **error)
{
    const json_t *query = request_query(request);
    json_auto_t *found =
        console_ask(request, error, "audit_list", FILTERS(query), "before", field_text(query, "before"), NULL);
    if (!found)
        return false;
    g_autoptr(Page) page = page_new(request, "Audit log");
    g_autofree char *export = console_url("/audit/export", FILTERS(query), NULL);
    html(page,
         "<div class=\"controls\"><a class=\"button\" href=\"%s\">Export</a>"
         "<a class=\"button\" href=\"/audit/verify\">Verify</a></div>",
         export);
    offer_filters(page, query);
    if (json_array_size(json_object_get(found, "entries")) == 0 && !field_text(found, "searched_to"))
        html_empty(page, "No entry matches.");
    html(page, "<ul class=\"rows log\">");
    FOR_JSON(entry, json_object_get(found, "entries"))
        show_entry(page, entry);
    html(page, "</ul>");
    if (json_object_get(found, "before"))
        offer_older(page, query, found);
    return page_reply(page, MHD_HTTP_OK);
}

bool show_verification(Request *request, GError **error)
{
    json_auto_t *result = console_ask(request, error, "audit_verify", NULL);
    if (!result)
        return false;
    g_autoptr(Page) page = page_new(request, "The audit log is whole");
    html_notice(page, "good", "Each entry follows from the one before it, and none is missing.");
    html_fields(page, result, NULL);
    html(page, "<p class=\"aside\">Someone who can write to the gateway's database could rebuild the whole chain. To "
               "catch that, keep this head elsewhere, and later run <code>jisr audit --head HEAD</code>.</p>");
    return page_reply(page, MHD_HTTP_OK);
}

typedef struct {
    Gateway *gateway;
    json_t *query;
    GString *lines;
    size_t sent;
    bool more;
} Export;

static void export_free(void *data)
{
    Export *export = data;
    json_decref(export->query);
    g_string_free(export->lines, true);
    g_free(export);
}

static bool export_refill(Export *export, GError **error)
{
    json_auto_t *found = owner_run(export->gateway, VIA_CONSOLE, "audit_list", export->query, error);
    export->sent = 0;
    export->more = audit_export_page(found, export->query, g_string_truncate(export->lines, 0));
    return found != NULL;
}

static ssize_t export_read(void *data, G_GNUC_UNUSED uint64_t position, char *buffer, size_t room)
{
    Export *export = data;
    while (export->sent == export->lines->len) {
        if (!export->more)
            return MHD_CONTENT_READER_END_OF_STREAM;
        if (!export_refill(export, NULL))
            return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    size_t size = MIN(room, export->lines->len - export->sent);
    memcpy(buffer, export->lines->str + export->sent, size);
    export->sent += size;
    return (ssize_t)size;
}

bool serve_export(Request *request, GError **error)
{
    Export *export = g_new(Export, 1);
    *export = (Export){ request->gateway, json_copy(request_query(request)), g_string_new(NULL) };
    request_keep(request, export, export_free);
    field_set_int(export->query, "limit", AUDIT_PAGE_MOST);
    if (!export_refill(export, error))
        return false;
    reply_header(request, "Content-Disposition", "attachment; filename=\"jisr-audit.jsonl\"");
    return reply_stream(request, "application/jsonl", export_read, export);
}
