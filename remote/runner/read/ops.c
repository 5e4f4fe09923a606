#include "remote/runner/access/place.h"
#include "remote/runner/read/read.h"

#define PARTIAL_SECONDS 30

Deadline deadline_for_partial(const Request *request)
{
    return deadline_from(&request->deadline, MIN(PARTIAL_SECONDS, 0.8 * deadline_seconds_left(&request->deadline)));
}

/* {"paths"[]} to {"paths"[]}: the physical form of each. They may be missing or hidden, but lie under a root. */
static json_t *op_resolve(Request *request, GError **error)
{
    g_autoptr(View) view = view_open(request->runner->rules, error);
    if (!view)
        return NULL;
    json_auto_t *paths = json_array();
    FOR_TEXT(path, json_object_get(request->args, "paths")) {
        g_autoptr(Place) place = place_find(view, path, PLACE_MISSING_FOLDERS | PLACE_HIDDEN, error);
        if (!place || !view_check_root(view, place->path, error))
            return NULL;
        if (json_array_append_new(paths, json_string(place->path)) < 0)
            return fail_null(error, JISR_ERROR_INVALID, "%s leads to a name that is not UTF-8. Name a folder above it.",
                             path);
    }
    return json_pack("{s:O}", "paths", paths);
}

/* clang-format off */
const Op read_ops[] = {
    { "resolve", op_resolve },
    { "file_list", op_file_list },
    { "file_read", op_file_read },
    { "file_search", op_file_search },
    { "log_read", op_log_read },
    { "exposed_files", op_exposed_files },
    { 0 },
};
/* clang-format on */
