#include "gateway/oauth/redirect.h"

#define CURSOR_CALLBACK "cursor://anysphere.cursor-mcp/oauth/callback"

enum { PART_SCHEME = 1, PART_HOST, PART_REST };

#define SHAPE                                                                                    \
    "^([a-z][a-z0-9+.-]*):(?://([A-Za-z0-9._-]+|\\[[0-9A-Fa-f:]+\\])(?::[0-9]{1,5})?|(?=/[^/]))" \
    "((?:[/?][A-Za-z0-9._~!$&'()*+,;=:@/?%-]*)?)\\z"

/* Indexed by the PART_ values; NULL if the URI has another shape. */
static GStrv split(const char *uri)
{
    GStrv parts = g_regex_split_simple(SHAPE, strlen(uri) <= REDIRECT_MOST_BYTES ? uri : "", 0, 0);
    guint count = g_strv_length(parts);
    if (count <= PART_REST)
        g_clear_pointer(&parts, g_strfreev);
    return parts;
}

static bool is_loopback(GStrv parts)
{
    static const char *const hosts[] = { "localhost", "127.0.0.1", "[::1]", NULL };
    return parts && g_str_equal(parts[PART_SCHEME], "http") && g_strv_contains(hosts, parts[PART_HOST]);
}

static bool is_https(GStrv parts)
{
    return parts && g_str_equal(parts[PART_SCHEME], "https") && *parts[PART_HOST];
}

bool redirect_is_safe(const char *uri)
{
    g_auto(GStrv) parts = split(uri);
    return is_https(parts) || is_loopback(parts) || g_str_equal(uri, CURSOR_CALLBACK);
}

bool redirect_is_usable(const char *uri)
{
    static const char *const browsers_own[] = { "http", "https", "javascript", "data", "file", "blob", "ftp", NULL };
    g_auto(GStrv) parts = split(uri);
    return redirect_is_safe(uri) || (parts && !g_strv_contains(browsers_own, parts[PART_SCHEME]));
}

static bool differ_only_in_port(const char *a, const char *b)
{
    g_auto(GStrv) one = split(a);
    g_auto(GStrv) other = split(b);
    return is_loopback(one) && is_loopback(other) && g_str_equal(one[PART_HOST], other[PART_HOST]) &&
           g_str_equal(*one[PART_REST] ? one[PART_REST] : "/", *other[PART_REST] ? other[PART_REST] : "/");
}

bool redirect_is_among(const char *uri, const json_t *registered)
{
    FOR_TEXT(candidate, registered)
        if (g_str_equal(candidate, uri) || differ_only_in_port(candidate, uri))
            return true;
    return false;
}

bool redirect_is_local(const char *uri)
{
    return !g_str_has_prefix(uri, "https:");
}

char *redirect_host(const char *uri)
{
    g_auto(GStrv) parts = split(uri);
    if (is_https(parts) || is_loopback(parts))
        return g_ascii_strdown(g_strstrip(g_strdelimit(parts[PART_HOST], "[]", ' ')), -1);
    return parts ? g_strconcat(parts[PART_SCHEME], "://", parts[PART_HOST], NULL) : NULL;
}

char *redirect_with(const char *uri, const json_t *parameters)
{
    GString *out = g_string_new(uri);
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)parameters, name, value) {
        g_string_append_printf(out, "%c%s=", strchr(out->str, '?') ? '&' : '?', name);
        g_string_append_uri_escaped(out, json_string_value(value), NULL, false);
    }
    return g_string_free(out, false);
}
