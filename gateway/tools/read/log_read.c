#include "gateway/tools/read/log_read.h"

#include "gateway/tools/read/content.h"

static void tell_the_way_on(json_t *result, const json_t *reply)
{
    const char *path = field_text(reply, "next_path");
    if (!path)
        return;
    g_autoptr(GString) more = g_string_new(field_text(reply, "stopped"));
    g_string_append_printf(more, "%sFor earlier lines call again with path: \"%s\"", more->len ? " " : "", path);
    if (json_object_get(reply, "next_before"))
        g_string_append_printf(more, " and before: %" G_GINT64_FORMAT, field_int(reply, "next_before", 0));
    field_set_text(result, "more", g_string_append_c(more, '.')->str);
}

json_t *log_read_named(Call *call, const char *source, GError **error)
{
    if (!arg_text(call, source))
        return fail_null(error, JISR_ERROR_INVALID, "This action needs `%s`.", source);
    g_autoptr(GBytes) body = NULL;
    json_auto_t *reply = call_read(call, "log_read", call->args, NULL, &body, error);
    if (!reply)
        return NULL;
    json_t *result = json_object();
    field_copy(result, reply, "path", "unit", "container", "size", "lines", "more", "truncated", "next_path",
               "next_before", NULL);
    content_set(result, g_bytes_get_data(body, NULL), g_bytes_get_size(body));
    content_allow(call, g_bytes_get_size(body));
    tell_the_way_on(result, reply);
    return result;
}

static json_t *log_read(Call *call, GError **error)
{
    static const char *const sources[] = { "path", "unit", "container" };
    const char *source = NULL;
    unsigned given = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        if (arg_text(call, sources[i])) {
            source = sources[i];
            given++;
        }
    }
    if (given != 1)
        return fail_null(error, JISR_ERROR_INVALID, "Give exactly one of `path`, `unit` and `container`.");
    return log_read_named(call, source, error);
}

const Tool tool_log_read = {
    .name = "log_read",
    .title = "Read a log",
    .summary = "The last lines of a file (any size, .gz too), unit or container. Filter by `pattern` (regex) and "
               "`since` (15m, 2h, today, a date).",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST,
    .params = PARAMS(
        { "path", PARAM_TEXT, OPTIONAL, "The log file." }, { "unit", PARAM_TEXT, OPTIONAL, "Or a systemd unit." },
        { "container", PARAM_TEXT, OPTIONAL, "Or a Docker container." }, LOG_LINES_PARAM,
        { "pattern", PARAM_TEXT, OPTIONAL, "Only lines that match. Without a capital letter it matches either case." },
        { "regex", PARAM_FLAG, OPTIONAL, "False takes the pattern as plain text." },
        { "since", PARAM_TEXT, OPTIONAL, "Only lines from this time on, from rotated copies too." },
        { "before", PARAM_INT, OPTIONAL, "Only lines before this byte, from the previous page." },
        { "max_bytes", PARAM_INT, OPTIONAL, "The most content to return (30,000).", .least = 1,
          .most = CONTENT_BYTES_LIMIT }),
    .run = log_read,
};
