#include "gateway/console/page.h"

#include "base/asset.h"
#include "base/digest.h"
#include "base/text.h"
#include "gateway/owner/owner.h"

#define ASSETS "gateway/console/assets/"
#define POLICY                                                                                               \
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; base-uri " \
    "'none'; frame-ancestors 'none'"

struct Page {
    Request *request;
    GString *text;
    bool leaves;
};

void html(Page *page, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *markup = g_markup_vprintf_escaped(format, args);
    va_end(args);
    g_string_append(page->text, markup);
}

static const struct Section {
    const char *path, *label;
    const char *const beneath[4]; /* the starts of the other paths that belong to it */
    const char *icon;
} sections[] = {
    { "/", "Overview", { "/hosts/", "/doctor" }, "M4 11l8-7 8 7v9h-5v-6H9v6H4z" },
    { "/approvals", "Approvals", { "/approve/" }, "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM8.5 12l2.5 2.5 4.5-5" },
    { "/chains",
      "Chains",
      { "/changes/", "/undo/", "/jobs/" },
      "M10 14a4 4 0 0 0 6 0l3-3a4.2 4.2 0 0 0-6-6l-1 1M14 10a4 4 0 0 0-6 0l-3 3a4.2 4.2 0 0 0 6 6l1-1" },
    { "/files", "Files", { 0 }, "M3 6h7l2 2h9v11H3z" },
    { "/clients", "Clients", { 0 }, "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4" },
    { "/audit", "Audit", { 0 }, "M6 3h12v18H6zM9.5 8h5M9.5 12h5M9.5 16h3" },
};

static bool is_within(const struct Section *section, const char *path)
{
    for (const char *const *start = section->beneath; *start; start++)
        if (g_str_has_prefix(path, *start))
            return true;
    return section->path[1] ? g_str_has_prefix(path, section->path) : g_str_equal(path, "/");
}

static void html_navigation(Page *page, const json_t *status)
{
    html(page, "<nav aria-label=\"Console\">");
    for (const struct Section *section = sections; section < sections + G_N_ELEMENTS(sections); section++) {
        html(page,
             "<a href=\"%s\" aria-current=\"%s\"><svg viewBox=\"0 0 24 24\" aria-hidden=\"true\"><path "
             "d=\"%s\"/></svg>%s",
             section->path, is_within(section, page->request->route->path) ? "page" : "false", section->icon,
             section->label);
        if (g_str_equal(section->path, "/approvals")) {
            html(page, "<span id=\"count\" class=\"count\" data-live>");
            if (field_flag(status, "waiting"))
                html(page, "%d", (int)field_int(status, "waiting", 0));
            html(page, "</span>");
        }
        html(page, "</a>");
    }
    html(page,
         "</nav><a id=\"paused\" class=\"tag warn\" href=\"/\" data-live>%s</a>"
         "<span id=\"offline\" class=\"tag bad\" hidden>Not up to date</span>",
         field_flag(status, "paused") ? "Writes paused" : "");
}

/* Consent is one question, asked in the middle of a client's sign-in, and has no way out but its answers. */
static bool is_console(const Request *request)
{
    return request->csrf && request->route && !g_str_equal(request->route->path, "/authorize");
}

Page *page_new(Request *request, const char *title)
{
    Page *page = g_new(Page, 1);
    *page = (Page){ .request = request, .text = g_string_new(NULL) };
    html(page,
         "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">"
         "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1, viewport-fit=cover\">"
         "<meta name=\"color-scheme\" content=\"light dark\"><title>%s · Jisr</title>"
         "<link rel=\"icon\" href=\"/assets/icon.svg\"><link rel=\"stylesheet\" href=\"/assets/console.css\">",
         title);
    if (is_console(request))
        html(page, "<script type=\"module\" src=\"/assets/console.js\"></script>");
    html(page, "</head>\n<body><header><a class=\"brand\" href=\"/\"><img src=\"/assets/icon.svg\" alt=\"\">Jisr</a>");
    if (is_console(request)) {
        json_auto_t *status = owner_run(request->gateway, VIA_CONSOLE, "status", NULL, NULL);
        html_navigation(page, status);
    }
    html(page, "</header>\n<main><h1>%s</h1>\n", title);
    return page;
}

Request *page_request(const Page *page)
{
    return page->request;
}

void page_free(Page *page)
{
    if (page->text)
        g_string_free(page->text, true);
    g_free(page);
}

/* Overrides, isolates, tag characters and controls: none has a use in prose. */
static bool misleads(gunichar c)
{
    return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069) || (c >= 0xe0000 && c <= 0xe0fff) ||
           (g_unichar_iscntrl(c) && c != '\n' && c != '\t' && c != '\r');
}

static void html_marking(Page *page, const char *text, bool (*marked)(gunichar))
{
    g_autofree char *valid = g_utf8_make_valid(text ?: "", -1);
    const char *plain = valid;
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        if (!marked(g_utf8_get_char(at)))
            continue;
        g_autofree char *before = g_strndup(plain, at - plain);
        if (at[0] == '\r' && (at[1] == '\n' || !at[1]))
            html(page, "%s<span class=\"cr\">␍</span>", before);
        else
            html(page, "%s<mark>U+%04X</mark>", before, g_utf8_get_char(at));
        plain = g_utf8_next_char(at);
    }
    html(page, "%s", plain);
}

void html_exact(Page *page, const char *text)
{
    html(page, "<code dir=\"ltr\">");
    html_visible(page, text);
    html(page, "</code>");
}

void html_block(Page *page, const char *text)
{
    /* A browser drops the line break that follows the tag, which must not be the text's own. */
    html(page, "<pre dir=\"ltr\">\n");
    html_visible(page, text);
    html(page, "</pre>");
}

#define RIGHT_TO_LEFT "\\p{Arabic}\\p{Hebrew}\\p{Syriac}\\p{Thaana}\\p{Nko}"

static void *compile_phrase(G_GNUC_UNUSED void *data)
{
    return g_regex_new("[" RIGHT_TO_LEFT "]([" RIGHT_TO_LEFT "\\p{M} 0-9.,:!،؛؟ـ]*[" RIGHT_TO_LEFT "\\p{M}])?", 0, 0,
                       NULL);
}

/* Each right-to-left phrase is set apart, or a browser would swap the parts of a path or a pipeline around it. */
void html_visible(Page *page, const char *text)
{
    static GOnce phrase = G_ONCE_INIT;
    size_t start = page->text->len;
    html_marking(page, text, text_is_invisible);
    if (g_str_is_ascii(page->text->str + start))
        return;
    g_autofree char *isolated = g_regex_replace(g_once(&phrase, compile_phrase, NULL), page->text->str + start, -1, 0,
                                                "<bdi>\\0</bdi>", 0, NULL);
    if (isolated)
        g_string_append(g_string_truncate(page->text, start), isolated);
}

void html_phrase(Page *page, const char *text)
{
    html(page, "<bdi>");
    html_marking(page, text, misleads);
    html(page, "</bdi>");
}

void html_prose(Page *page, const char *text)
{
    html(page, "<p class=\"prose\" dir=\"auto\">");
    html_marking(page, text, misleads);
    html(page, "</p>\n");
}

void html_form(Page *page, const char *action)
{
    html(page, "<form method=\"post\" action=\"%s\">", action);
    html_hidden(page, "csrf", page->request->csrf);
}

void html_hidden(Page *page, const char *name, const char *value)
{
    if (value)
        html(page, "<input type=\"hidden\" name=\"%s\" value=\"%s\">", name, value);
}

void page_allow_leaving(Page *page)
{
    page->leaves = true;
}

bool page_reply(Page *page, unsigned status)
{
    Request *request = page->request;
    html(page, "</main></body></html>\n");
    reply_header(request, "Content-Security-Policy", POLICY "%s", page->leaves ? "" : "; form-action 'self'");
    reply_header(request, "X-Frame-Options", "DENY");
    /* With no-referrer, a browser would post our own forms with the Origin "null". */
    reply_header(request, "Referrer-Policy", "same-origin");
    return reply_take(request, status, "text/html; charset=utf-8", g_steal_pointer(&page->text));
}

bool page_reply_problem(Request *request, unsigned status, const char *message)
{
    g_autoptr(Page) page = page_new(request, status == MHD_HTTP_NOT_FOUND ? "Not found" : "That did not work");
    html(page, "<div class=\"notice bad\" role=\"alert\">");
    html_prose(page, message);
    html(page, "</div>");
    return page_reply(page, status);
}

static const char *media_type(const char *path)
{
    static const char *const types[][2] = {
        { ".css", "text/css; charset=utf-8" },
        { ".js", "text/javascript; charset=utf-8" },
        { ".svg", "image/svg+xml" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (g_str_has_suffix(path, types[i][0]))
            return types[i][1];
    return "application/octet-stream";
}

bool serve_asset(Request *request, GError **error)
{
    g_autofree char *path = g_strconcat(ASSETS, request->tail, NULL);
    const Asset *asset = asset_find(path);
    if (!asset)
        return fail(error, JISR_ERROR_NOT_FOUND, "There is no such file.");
    Digest tag = digest_of(asset->data, asset->size);
    reply_header(request, "ETag", "\"%s\"", tag.hex);
    reply_header(request, "Cache-Control", "no-cache");
    /* The library leaves the body out of a 304. */
    bool held = strstr(request_header(request, "If-None-Match") ?: "", tag.hex);
    return reply_take(request, held ? MHD_HTTP_NOT_MODIFIED : MHD_HTTP_OK, media_type(path),
                      g_string_new_len(asset->data, asset->size));
}
