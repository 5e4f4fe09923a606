#include "remote/runner/read/names.h"

#include "base/text.h"

char *name_to_text(const char *name)
{
    GString *text = g_string_new(NULL);
    for (const char *end; !g_utf8_validate(name, -1, &end); name = end + 1)
        g_string_append_printf(text, "%.*s\\x%02X", (int)(end - name), name, (guchar)*end);
    return g_string_free(g_string_append(text, name), false);
}

char *name_from_text(const char *text)
{
    g_autoptr(GString) name = g_string_new(NULL);
    for (const char *at = text; *at; at++) {
        bool escape = g_str_has_prefix(at, "\\x") && g_ascii_xdigit_value(at[2]) >= 8 && g_ascii_isxdigit(at[3]);
        g_string_append_c(name, escape ? g_ascii_xdigit_value(at[2]) << 4 | g_ascii_xdigit_value(at[3]) : *at);
        at += escape ? 3 : 0;
    }
    /* name_to_text never escapes good UTF-8, so such escapes are part of the name, as in those of systemd's units. */
    return g_strdup(g_utf8_validate(name->str, -1, NULL) ? text : name->str);
}

char *name_for_call(const View *view, const char *path)
{
    const char *cwd = view_cwd(view);
    bool beneath = cwd[1] && path_within(path, cwd) && path[strlen(cwd)];
    return name_to_text(beneath ? path + strlen(cwd) + 1 : path);
}

Place *name_find(const View *view, const char *text, GError **error)
{
    g_autofree char *path = name_from_text(text ?: "");
    return place_find(view, path, 0, error);
}
