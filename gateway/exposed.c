#include "gateway/exposed.h"

#include "base/text.h"

json_t *exposed_files(const Host *host, const Deadline *deadline, GError **error)
{
    g_auto(Message) request = { json_object() };
    g_auto(Message) reply = { 0 };
    if (!remote_call(host->remote, "exposed_files", REMOTE_READ, &request, deadline, &reply, error))
        return NULL;
    json_t *exposed = json_pack("{s:s}", "host", host->name);
    field_set_format(exposed, "setting", "%s_HIDE", host->settings->prefix);
    field_copy(exposed, reply.head, "files", "total", "complete", NULL);
    return exposed;
}

char *exposed_text(const json_t *exposed)
{
    const json_t *files = json_object_get(exposed, "files");
    const char *host = field_text(exposed, "host");
    g_autoptr(GString) text = g_string_new(NULL);
    if (json_array_size(files) > 0)
        g_string_append_printf(text,
                               "Assistants can read these files on %s, which look like real data. To hide one, add its "
                               "pattern to %s, or to .jisrignore in its root.\n",
                               host, field_text(exposed, "setting"));
    FOR_JSON(file, files) {
        g_autofree char *size = g_format_size(field_int(file, "size", 0));
        g_autofree char *line =
            g_strdup_printf("%s (%s, %s)  pattern: %s", field_text_or(file, "path", ""),
                            field_text_or(file, "kind", ""), size, field_text_or(file, "pattern", ""));
        g_string_append_printf(text, "  %s\n", g_strdelimit(line, "\n", '?'));
    }
    gint64 rest = field_int(exposed, "total", 0) - (gint64)json_array_size(files);
    if (rest > 0)
        g_string_append_printf(text, "  and %" G_GINT64_FORMAT " smaller ones\n", rest);
    if (!field_flag(exposed, "complete"))
        g_string_append_printf(text, "Not all of the roots on %s could be searched for data files.\n", host);
    return text->len ? text_make_visible(g_strchomp(text->str)) : NULL;
}
