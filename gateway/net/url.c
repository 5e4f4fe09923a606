#include "gateway/net/url.h"

#include "gateway/net/address.h"

#define DECODING_ROUNDS 4

void url_free(Url *url)
{
    g_free(url->text);
    g_free(url->host);
    g_free(url->path);
    g_free(url);
}

static char *plain_host(const char *given)
{
    Address address;
    if (address_parse(given, &address))
        return address_format(&address);
    g_autofree char *ascii = g_utf8_validate(given, -1, NULL) ? g_hostname_to_ascii(given) : NULL;
    if (!ascii || !g_regex_match_simple("^([\\w-]{1,63}\\.)*[\\w-]{1,63}\\.?\\z", ascii, G_REGEX_RAW, 0))
        return NULL;
    return g_ascii_strdown(ascii, (gssize)strlen(ascii) - g_str_has_suffix(ascii, "."));
}

Url *url_parse(const char *text, GError **error)
{
    if (strlen(text) > URL_MOST_BYTES)
        return fail_null(error, JISR_ERROR_INVALID, "A URL holds at most %d bytes.", URL_MOST_BYTES);
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    g_autoptr(GUri) uri = g_uri_parse(trimmed, G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED, NULL);
    bool secure = uri && g_str_equal(g_uri_get_scheme(uri), "https");
    bool web = secure || (uri && g_str_equal(g_uri_get_scheme(uri), "http"));
    char *host = web && g_uri_get_host(uri) && g_uri_get_port(uri) ? plain_host(g_uri_get_host(uri)) : NULL;
    if (!host)
        return fail_null(
            error, JISR_ERROR_INVALID,
            "That is not a web address. Give a whole http or https URL, such as https://example.com/page.");

    int usual_port = secure ? 443 : 80;
    Url *url = g_new(Url, 1);
    *url = (Url){
        .host = host,
        .path = g_strdup(*g_uri_get_path(uri) ? g_uri_get_path(uri) : "/"),
        .port = g_uri_get_port(uri) < 0 ? usual_port : g_uri_get_port(uri),
        .secure = secure,
    };
    url->text = g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(uri), g_uri_get_userinfo(uri), host,
                           url->port == usual_port ? -1 : url->port, url->path, g_uri_get_query(uri), NULL);
    return url;
}

Url *url_of_host(const char *host, int port, GError **error)
{
    g_autofree char *plain = plain_host(host);
    if (!plain)
        return fail_null(error, JISR_ERROR_INVALID, "That is not a host's name. Give one such as example.com.");
    g_autofree char *text = g_uri_join(G_URI_FLAGS_ENCODED, "https", NULL, plain, port, "/", NULL, NULL);
    return url_parse(text, error);
}

char *url_authority(const char *host, int port)
{
    return g_strdup_printf(strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, port);
}

bool url_is_local(const Url *url)
{
    Address address;
    return address_parse(url->host, &address) ? address_is_local(&address) : g_str_equal(url->host, "localhost");
}

/* Unlike g_uri_unescape_string, it never fails. A NUL ends the path, as it does for a server in C. */
static void decode(char *text)
{
    char *out = text;
    for (const char *at = text; *at; at++) {
        bool escape = at[0] == '%' && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2]);
        *out++ = (char)(escape ? g_ascii_xdigit_value(at[1]) << 4 | g_ascii_xdigit_value(at[2]) : *at);
        at += escape ? 2 : 0;
    }
    *out = '\0';
}

char *url_file_path(const Url *url)
{
    g_autofree char *path = g_strdup(url->path);
    for (int round = 0; round < DECODING_ROUNDS; round++)
        decode(path);
    g_autoptr(GRegex) ignored = g_regex_new(";[^/]*|(?<=[^/. ])[. ]++(?=[/;]|\\z)", G_REGEX_RAW, 0, NULL);
    g_autofree char *bare = g_regex_replace_literal(ignored, g_strdelimit(path, "\\", '/'), -1, 0, "", 0, NULL);
    g_autofree char *valid = g_utf8_make_valid(bare, -1);
    return g_canonicalize_filename(valid + strspn(valid, "/"), "/");
}
