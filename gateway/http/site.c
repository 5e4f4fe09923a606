#include "gateway/http/site.h"

#include "gateway/oauth/grants.h"

/* Lower-cases the scheme and fills in its default port. NULL unless the URL has a host. */
static GUri *parse_url(const char *url)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED | G_URI_FLAGS_SCHEME_NORMALIZE, NULL);
    return uri && g_uri_get_host(uri) && !g_uri_get_userinfo(uri) ? g_steal_pointer(&uri) : NULL;
}

/* Of the path, without final slashes. */
static size_t path_length(const char *path)
{
    size_t length = strlen(path);
    while (length > 0 && path[length - 1] == '/')
        length--;
    return length;
}

static bool same_path(const char *a, const char *b)
{
    return path_length(a) == path_length(b) && strncmp(a, b, path_length(a)) == 0;
}

static bool is_named(GUri *uri, const char *name)
{
    return name && g_ascii_strcasecmp(g_uri_get_host(uri), name) == 0;
}

static bool same_origin(GUri *a, GUri *b)
{
    return a && b && g_str_equal(g_uri_get_scheme(a), g_uri_get_scheme(b)) && is_named(a, g_uri_get_host(b)) &&
           g_uri_get_port(a) == g_uri_get_port(b);
}

static bool same_place(GUri *a, GUri *b)
{
    return same_origin(a, b) && same_path(g_uri_get_path(a), g_uri_get_path(b));
}

static bool is_listed(GUri *uri, char *const *urls, bool (*same)(GUri *, GUri *))
{
    for (; *urls; urls++) {
        g_autoptr(GUri) listed = parse_url(*urls);
        if (same(uri, listed))
            return true;
    }
    return false;
}

Site *site_new(const Settings *settings, GError **error)
{
    g_autoptr(GUri) mcp = parse_url(settings->public_mcp_url);
    g_autoptr(GUri) issuer = parse_url(settings->oauth_issuer);
    if (!mcp || !issuer)
        return fail_null(error, JISR_ERROR_INVALID, "%s must be a URL with a host, and no user name.",
                         mcp ? "JISR_OAUTH_ISSUER" : "JISR_PUBLIC_MCP_URL");
    Site *site = g_new0(Site, 1);
    site->settings = settings;
    g_autofree char *how =
        g_strdup_printf("resource_metadata=\"%s/.well-known/oauth-protected-resource%s\", scope=\"%s\"",
                        settings->public_origin, g_uri_get_path(mcp), grant_scope(false));
    site->challenge = g_strconcat("Bearer ", how, NULL);
    site->token_challenge = g_strconcat("Bearer error=\"invalid_token\", ", how, NULL);
    site->write_challenge = g_strconcat(
        "Bearer error=\"insufficient_scope\", error_description=\"This connection is read-only.\", ", how, NULL);
    site->mcp = g_steal_pointer(&mcp);
    site->issuer = g_steal_pointer(&issuer);
    return site;
}

void site_free(Site *site)
{
    if (!site)
        return;
    g_uri_unref(site->mcp);
    g_uri_unref(site->issuer);
    g_free(site->challenge);
    g_free(site->token_challenge);
    g_free(site->write_challenge);
    g_free(site);
}

const char *site_route_path(const Site *site, const char *path)
{
    const char *mcp = g_uri_get_path(site->mcp);
    if (same_path(path, "/mcp") || (path_length(mcp) > 0 && same_path(path, mcp)))
        return "/mcp";
    const char *prefix = g_uri_get_path(site->issuer);
    size_t length = path_length(prefix);
    return strncmp(path, prefix, length) == 0 && path[length] == '/' ? path + length : path;
}

static GUri *parse_host(const char *scheme, const char *host)
{
    g_autofree char *url = g_strconcat(scheme, "://", host, NULL);
    return host && !strpbrk(host, "/?#") ? parse_url(url) : NULL;
}

char *site_host_name(const char *host)
{
    g_autoptr(GUri) uri = parse_host("http", host);
    return uri ? g_ascii_strdown(g_uri_get_host(uri), -1) : NULL;
}

/* Ports are not compared: proxies drop them, and forwarding changes them. */
bool site_has_host(const Site *site, const char *host)
{
    g_autofree char *name = site_host_name(host);
    return name && (is_named(site->mcp, name) || is_named(site->issuer, name) || g_str_equal(name, "localhost") ||
                    g_hostname_is_ip_address(name));
}

bool site_is_secure(const Site *site, const char *host)
{
    g_autofree char *name = site_host_name(host);
    return (is_named(site->mcp, name) && g_str_equal(g_uri_get_scheme(site->mcp), "https")) ||
           (is_named(site->issuer, name) && g_str_equal(g_uri_get_scheme(site->issuer), "https"));
}

bool site_has_origin(const Site *site, const char *origin, const char *host)
{
    g_autoptr(GUri) uri = parse_url(origin);
    g_autoptr(GUri) direct = site_is_secure(site, host) ? NULL : parse_host("http", host);
    return same_origin(uri, site->mcp) || same_origin(uri, site->issuer) || same_origin(uri, direct);
}

bool site_allows_origin(const Site *site, const char *origin)
{
    g_autoptr(GUri) uri = parse_url(origin);
    return is_listed(uri, site->settings->allowed_origins, same_origin);
}

bool site_is_resource(const Site *site, const char *resource)
{
    g_autoptr(GUri) uri = parse_url(resource);
    if (!uri || g_uri_get_fragment(uri))
        return false;
    return same_place(uri, site->mcp) || (same_origin(uri, site->mcp) && same_path(g_uri_get_path(uri), "/")) ||
           is_listed(uri, site->settings->oauth_resources, same_place);
}
