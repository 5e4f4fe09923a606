#include "remote/runner/access/place.h"
#include "remote/runner/db/resolve.h"
#include "remote/runner/web/web.h"

#include <arpa/inet.h>

/* Vite serves any file of its project by its absolute path after this. */
#define ABSOLUTE_PREFIX "/@fs/"

/* Only the web server knows its document root, so a path is judged under each of the usual ones. */
static const char *const document_roots[] = { "public",   "public_html", "web",     "www",  "html",  "htdocs",
                                              "httpdocs", "pub",         "webroot", "dist", "static" };

static json_t *op_web_lookup(Request *request, GError **error)
{
    g_autoptr(GArray) found = resolve_host(field_text_or(request->args, "host", ""), 0, error);
    if (!found)
        return NULL;
    json_t *addresses = json_array();
    for (guint i = 0; i < found->len; i++) {
        const HostAddress *address = &g_array_index(found, HostAddress, i);
        int family = address->any.sa_family;
        const void *bytes = family == AF_INET ? (const void *)&address->v4.sin_addr : &address->v6.sin6_addr;
        char text[INET6_ADDRSTRLEN];
        json_array_append_new(addresses, json_string(inet_ntop(family, bytes, text, sizeof text)));
    }
    return json_pack("{s:o}", "addresses", addresses);
}

/* By its name, and by where its links lead. */
static bool hides_file(const View *view, const char *folder, const char *path)
{
    g_autofree char *file = g_canonicalize_filename(path + strspn(path, "/"), folder);
    g_autoptr(GError) refusal = NULL;
    g_autoptr(Place) place = place_find(view, file, PLACE_MISSING_FOLDERS, &refusal);
    return !place && (error_is(refusal, JISR_ERROR_HIDDEN) || view_hides(view, file, NULL));
}

static bool hides_under(const View *view, const char *folder, const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(document_roots); i++) {
        g_autofree char *root = g_build_filename(folder, document_roots[i], NULL);
        if (g_file_test(root, G_FILE_TEST_IS_DIR) && !hides_file(view, root, "") && hides_file(view, root, path))
            return true;
    }
    return hides_file(view, folder, path);
}

static json_t *op_web_hidden(Request *request, GError **error)
{
    g_autoptr(View) view = view_open(request->runner->rules, error);
    if (!view)
        return NULL;
    const char *path = field_text_or(request->args, "path", "/");
    bool hidden = hides_under(view, view_cwd(view), path) ||
                  (g_str_has_prefix(path, ABSOLUTE_PREFIX) && hides_file(view, "/", path + strlen(ABSOLUTE_PREFIX)));
    for (const char *const *root = view_roots(view); *root && !hidden; root++)
        hidden = !g_str_equal(*root, view_cwd(view)) && hides_under(view, *root, path);
    return json_pack("{s:b}", "hidden", hidden);
}

const Op web_ops[] = {
    { "web_lookup", op_web_lookup },
    { "web_hidden", op_web_hidden },
    { "web_listeners", op_web_listeners },
    { 0 },
};
