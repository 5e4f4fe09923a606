#include "gateway/tools/read/content.h"

#define PATHS_LIMIT 50

static json_t *make_request(const Call *call, GError **error)
{
    const char *path = arg_text(call, "path");
    json_t *paths = arg_list(call, "paths");
    if (!path == (json_array_size(paths) == 0))
        return fail_null(error, JISR_ERROR_INVALID, "Give either `path` or `paths`.");
    if (json_array_size(paths) > PATHS_LIMIT)
        return fail_null(error, JISR_ERROR_TOO_LARGE, "One call reads at most %d files. Split `paths`.", PATHS_LIMIT);
    if (arg_int(call, "end_line", G_MAXINT64) < arg_int(call, "start_line", 1))
        return fail_null(error, JISR_ERROR_INVALID, "`end_line` comes before `start_line`.");
    if (arg_int(call, "offset", 0) > 0 && arg_int(call, "start_line", 1) > 1)
        return fail_null(error, JISR_ERROR_INVALID, "Give either `start_line` or `offset`.");
    json_t *request = json_pack("{s:o}", "paths", path ? json_pack("[s]", path) : json_incref(paths));
    field_set_flag(request, "images", path != NULL);
    field_copy(request, call->args, "start_line", "end_line", "offset", "max_bytes", NULL);
    return request;
}

static void present_binary(json_t *result, const json_t *file, const char *bytes, size_t size)
{
    const char *mime = field_text(file, "mime");
    field_copy(result, file, "binary", "mime", NULL);
    if (mime && size > 0) {
        g_autofree char *data = g_base64_encode((const guchar *)bytes, size);
        json_object_set_new(result, "image", json_pack("{s:s, s:s}", "mime", mime, "data", data));
    } else if (mime) {
        field_set_text(result, "note",
                       "An image is shown when it is read alone, with `path`, and has at most 3.5 MiB.");
    } else {
        field_set_text(result, "note",
                       "This file is binary or UTF-16, so it is not shown. log_read unpacks .gz files, and shell_read "
                       "can run file, strings, xxd or iconv.");
    }
}

static void present_text(json_t *result, const json_t *file, const char *bytes, size_t size)
{
    field_copy(result, file, "start_line", "end_line", "total_lines", "truncated", "next_line", "next_offset", NULL);
    if (size == 0 && field_int(file, "size", 0) > 0 && !field_flag(file, "truncated"))
        field_set_text(result, "note", "The file ends before the part that was asked for.");
    else if (!field_text(file, "sha256"))
        field_set_text(result, "note", "A file over 64 MiB is not hashed. log_read shows its end at once.");
    content_set(result, bytes, size);
    bool by_line = json_object_get(file, "next_line");
    if (field_flag(file, "truncated"))
        field_set_format(result, "more",
                         "For the rest call file_read with this path and %s: %" G_GINT64_FORMAT
                         ". max_bytes may be up to %" G_GINT64_FORMAT ".",
                         by_line ? "start_line" : "offset", field_int(file, by_line ? "next_line" : "next_offset", 0),
                         CONTENT_BYTES_LIMIT);
}

/* Takes the file's bytes from the front of what is left of the body. */
static json_t *present(const json_t *file, const char **bytes, size_t *left, GError **error)
{
    if (json_object_get(file, "error")) {
        json_to_error(json_object_get(file, "error"), error);
        return NULL;
    }
    gint64 size = field_int(file, "length", -1);
    if (size < 0 || (size_t)size > *left)
        return fail_null(error, JISR_ERROR_FAILED, "The target's reply does not hold the file. Call again.");
    json_t *result = json_object();
    field_copy(result, file, "path", "size", "sha256", NULL);
    (field_flag(file, "binary") ? present_binary : present_text)(result, file, *bytes, size);
    *bytes += size;
    *left -= size;
    return result;
}

static json_t *file_read(Call *call, GError **error)
{
    json_auto_t *request = make_request(call, error);
    g_autoptr(GBytes) body = NULL;
    json_auto_t *reply = request ? call_read(call, "file_read", request, NULL, &body, error) : NULL;
    if (!reply)
        return NULL;
    size_t left = 0;
    const char *bytes = g_bytes_get_data(body, &left) ?: "";
    content_allow(call, left);
    json_t *files = json_object_get(reply, "files");
    if (json_array_size(arg_list(call, "paths")) == 0)
        return present(json_array_get(files, 0), &bytes, &left, error);

    /* One file that cannot be read does not cost the caller the others. */
    json_t *results = json_array();
    FOR_JSON(path, arg_list(call, "paths")) {
        g_autoptr(GError) problem = NULL;
        json_t *result = present(json_array_get(files, path_index), &bytes, &left, &problem);
        if (problem) {
            result = json_pack("{s:O}", "path", path);
            field_set_format(result, "error", "%s: %s", error_word(problem), problem->message);
        }
        json_array_append_new(results, result);
    }
    return json_pack("{s:o}", "files", results);
}

const Tool tool_file_read = {
    .name = "file_read",
    .title = "Read files",
    .summary = "Read a file (`path`) or several (`paths`), whole or by lines, with its sha256. Images come as images. "
               "Secret files are hidden.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST,
    .params =
        PARAMS({ "path", PARAM_TEXT, OPTIONAL, "The file. A relative path starts at the working folder." },
               { "paths", PARAM_TEXTS, OPTIONAL, "Up to 50 files, which share `max_bytes`." },
               { "start_line", PARAM_INT, OPTIONAL, "The first line to show, from 1.", .least = 1, .most = G_MAXINT32 },
               { "end_line", PARAM_INT, OPTIONAL, "The last line to show.", .least = 1, .most = G_MAXINT32 },
               { "offset", PARAM_INT, OPTIONAL, "The byte to start at, for the rest of a very long line." },
               { "max_bytes", PARAM_INT, OPTIONAL, "The most content to return (about 32,000).", .least = 1,
                 .most = CONTENT_BYTES_LIMIT }),
    .run = file_read,
};
