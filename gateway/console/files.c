/* The roots as assistants see them, and the readable files among them that look like real data. */
#include "base/text.h"
#include "gateway/console/pages.h"
#include "gateway/console/parts.h"
#include "gateway/console/result.h"

static void open_link(Page *page, const char *address, const char *host, const char *path)
{
    g_autofree char *url = console_url(address, "host", host, "path", path, NULL);
    html(page, "<a href=\"%s\">", url);
}

static void show_size(Page *page, const json_t *file)
{
    g_autofree char *size = g_format_size(field_int(file, "size", 0));
    html(page, "<span class=\"aside\">%s</span>", size);
}

static bool show_roots(Request *request, GError **error)
{
    json_auto_t *status = console_ask(request, error, "status", NULL);
    if (!status)
        return false;
    g_autoptr(Page) page = page_new(request, "Files");
    html(page, "<p class=\"aside\">You see here just what assistants see.</p>");
    FOR_JSON(host, json_object_get(status, "hosts")) {
        const char *name = field_text(host, "host");
        html(page, "<h2>Roots on %s</h2>", name);
        if (json_array_size(json_object_get(host, "roots")) == 0) {
            html_empty(page, "This host has no roots, so nothing on it can be changed.");
            continue;
        }
        html(page, "<ul class=\"rows\">");
        FOR_TEXT(root, json_object_get(host, "roots")) {
            html(page, "<li>");
            open_link(page, "/files", name, root);
            html_exact(page, root);
            html(page, "</a></li>");
        }
        html(page,
             "</ul><h2>Readable data on %s</h2><a class=\"empty\" href=\"/files/exposed?host=%s\" data-load>"
             "Look for exports, dumps and databases</a>",
             name, name);
    }
    return page_reply(page, MHD_HTTP_OK);
}

/* Only folders within a root are links, since assistants cannot list those above. */
static void show_trail(Page *page, const char *name, const char *path)
{
    const Host *host = gateway_host(page_request(page)->gateway, name, NULL);
    size_t shown = 0;
    html(page, "<p class=\"trail\" dir=\"ltr\">");
    for (const char *slash = path; host && *slash && (slash = strchr(slash + 1, '/'));) {
        g_autofree char *folder = g_strndup(path, slash - path);
        for (GStrv root = host->settings->roots; *root && shown < strlen(folder); root++) {
            if (!path_within(folder, *root))
                continue;
            open_link(page, "/files", name, folder);
            html_exact(page, folder + shown);
            html(page, "</a>");
            shown = strlen(folder);
        }
    }
    html_exact(page, path + shown);
    html(page, "</p>");
}

static void show_entry(Page *page, const char *host, const char *folder, const json_t *entry)
{
    bool is_folder = field_is(entry, "type", "dir"), is_file = field_is(entry, "type", "file");
    bool opens = !field_flag(entry, "hidden") && (is_folder || is_file || field_is(entry, "type", "link"));
    g_autofree char *path = g_build_filename(folder, field_text(entry, "name"), NULL);
    g_autofree char *label = g_strconcat(field_text_or(entry, "name", ""), is_folder ? "/" : "", NULL);
    html(page, "<li>");
    if (opens)
        open_link(page, is_file ? "/files/read" : "/files", host, path);
    html(page, "<div class=\"split %s\">", is_folder ? "lead" : "");
    html_exact(page, label);
    if (field_flag(entry, "hidden"))
        html(page, "<span class=\"tag\">hidden</span>");
    else if (is_file)
        show_size(page, entry);
    else if (!is_folder)
        html_state(page, field_text(entry, "type"));
    html(page, "</div>");
    if (opens)
        html(page, "</a>");
    html(page, "</li>");
}

/* file_list answers for a file with that one entry. */
static bool is_one_file(const json_t *list)
{
    const json_t *entries = json_object_get(list, "entries"), *first = json_array_get(entries, 0);
    g_autofree char *name = g_path_get_basename(field_text_or(list, "path", ""));
    return json_array_size(entries) == 1 && field_is(first, "type", "file") && field_is(first, "name", name);
}

bool show_files(Request *request, GError **error)
{
    const json_t *query = request_query(request);
    const char *host = field_text(query, "host");
    if (!field_text(query, "path"))
        return show_roots(request, error);
    json_auto_t *list = console_ask(request, error, "file_list", "host", host, "path", field_text(query, "path"),
                                    "cursor", field_text(query, "cursor"), NULL);
    if (!list)
        return false;
    if (is_one_file(list) && show_file(request, NULL))
        return true;
    const char *folder = field_text_or(list, "path", "");
    const json_t *entries = json_object_get(list, "entries");
    g_autoptr(Page) page = page_new(request, "Files");
    show_trail(page, host, folder);
    if (json_array_size(entries) == 0)
        html_empty(page, "This folder is empty.");
    html(page, "<ul class=\"rows\">");
    for (int folders = 1; folders >= 0; folders--)
        FOR_JSON(entry, entries)
            if (field_is(entry, "type", "dir") == folders)
                show_entry(page, host, folder, entry);
    html(page, "</ul>");
    g_autofree char *more =
        console_url("/files", "host", host, "path", folder, "cursor", field_text(list, "cursor"), NULL);
    if (field_text(list, "cursor"))
        html(page, "<div class=\"actions\"><a class=\"button\" href=\"%s\">More</a></div>", more);
    return page_reply(page, MHD_HTTP_OK);
}

bool show_file(Request *request, GError **error)
{
    const json_t *query = request_query(request);
    const char *host = field_text(query, "host"), *path = field_text(query, "path");
    json_auto_t *file = console_ask(request, error, "file_read", "host", host, "path", path, NULL);
    if (!file)
        return false;
    g_autoptr(Page) page = page_new(request, "Files");
    show_trail(page, host, path);
    if (field_flag(file, "truncated"))
        html_notice(page, "", "This is the start of the file. Assistants can read the rest too.");
    if (*field_text_or(file, "content", ""))
        html_block(page, field_text(file, "content"));
    else
        html_fields(page, file, WORDS("image", "path"));
    return page_reply(page, MHD_HTTP_OK);
}

static void show_exposed_file(Page *page, const json_t *file)
{
    html(page, "<li>");
    html_exact(page, field_text(file, "path"));
    html(page, "<p class=\"meta\">");
    html_state(page, field_text(file, "kind"));
    show_size(page, file);
    html(page, "</p><div class=\"copy\">");
    html_exact(page, field_text(file, "pattern"));
    html(page, "<button type=\"button\" data-copy hidden>Copy pattern</button></div></li>");
}

bool show_exposed(Request *request, GError **error)
{
    json_auto_t *exposed =
        console_ask(request, error, "exposed_list", "host", field_text(request_query(request), "host"), NULL);
    if (!exposed)
        return false;
    const json_t *files = json_object_get(exposed, "files");
    gint64 total = field_int(exposed, "total", 0);
    g_autoptr(Page) page = page_new(request, "Readable data");
    if (!field_flag(exposed, "complete"))
        html_notice(page, "warn", "Not all of the roots could be searched, so there may be more.");
    if (total == 0)
        html_empty(page, "No readable file looks like an export, a dump or a database.");
    else
        html(page,
             "<p class=\"notice warn\">Assistants can read %" G_GINT64_FORMAT
             " %s like real data. To hide one, add its "
             "pattern to <code>.jisrignore</code> in its root, or to <code>%s</code>.%s</p>",
             total, total == 1 ? "file that looks" : "files that look", field_text(exposed, "setting"),
             total > (gint64)json_array_size(files) ? " These are the largest." : "");
    html(page, "<ul class=\"rows\">");
    FOR_JSON(file, files)
        show_exposed_file(page, file);
    html(page, "</ul>");
    return page_reply(page, MHD_HTTP_OK);
}
