#include "gateway/tools/web/rules.h"

#include "chain/scope.h"

/* Where clouds hand out the machine's credentials. Only a setting that has the very address opens one. */
static char *const metadata[] = {
    "169.254.0.0/16", "fe80::/10", "fd00:ec2::/32", "100.100.100.200", "192.0.0.192", "168.63.129.16", NULL,
};

static bool is_web_port(int port)
{
    return port == 80 || port == 443;
}

static bool has_site(char *const *sites, const Url *url, bool any_port)
{
    for (; *sites; sites++) {
        g_autoptr(Url) site = url_parse(*sites, NULL);
        if (site &&
            (g_str_equal(site->host, url->host) || (url_is_local(site) && g_str_equal(url->host, "localhost"))) &&
            (any_port || site->port == url->port || (is_web_port(site->port) && is_web_port(url->port))))
            return true;
    }
    return false;
}

bool rules_is_site(char *const *sites, const Url *url)
{
    return has_site(sites, url, false);
}

/* The entry less its port, or NULL if that is another port. */
static char *entry_for_port(const char *entry, int port)
{
    const char *colon = strrchr(entry, ':');
    if (!colon || (*entry != '[' && colon != strchr(entry, ':')))
        return g_strdup(entry);
    if (g_ascii_strtoll(colon + 1, NULL, 10) != port)
        return NULL;
    return *entry == '[' ? g_strndup(entry + 1, strcspn(entry + 1, "]")) : g_strndup(entry, colon - entry);
}

bool rules_is_listed(char *const *allowed, const Url *url)
{
    if (url_is_local(url) || address_parse(url->host, &(Address){ 0 }))
        return false;
    for (; *allowed; allowed++) {
        g_autofree char *name = entry_for_port(*allowed, url->port);
        if (name &&
            (g_str_has_prefix(name, "*.") ? g_str_has_suffix(url->host, name + 1) : g_str_equal(url->host, name)))
            return true;
    }
    return false;
}

static bool is_allowed_address(char *const *allowed, const Address *address, int port)
{
    for (; *allowed; allowed++) {
        g_autofree char *network = entry_for_port(*allowed, port);
        if (!network || (strchr(network, '/') && address_within_any(address, metadata)))
            continue;
        if (g_str_equal(network, "localhost") ? address_is_local(address) : address_within(address, network))
            return true;
    }
    return false;
}

char *rules_scope_entry(const json_t *scope, const char *host, int port)
{
    g_autofree char *authority = url_authority(host, port);
    g_autofree char *with_port = g_strconcat("url:", authority, NULL);
    g_autofree char *bracketed = g_strndup(with_port, strrchr(with_port, ':') - with_port);
    g_autofree char *bare = g_strconcat("url:", host, NULL);
    const char *const entries[] = { bare, bracketed, with_port };
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
        if (scope_covers(scope, entries[i]))
            return g_strdup(entries[i]);
    return NULL;
}

static bool is_in_scope(const json_t *scope, const char *host, int port)
{
    g_autofree char *entry = rules_scope_entry(scope, host, port);
    return entry != NULL;
}

bool rules_admit_name(const WebRules *rules, const Url *url)
{
    Address address;
    bool literal = address_parse(g_str_equal(url->host, "localhost") ? "127.0.0.1" : url->host, &address);
    return has_site(rules->sites, url, rules->handshake) || rules_is_listed(rules->allowed, url) ||
           g_strv_contains((const char *const *)rules->allowed, "*") ||
           (literal && is_allowed_address(rules->allowed, &address, url->port)) ||
           is_in_scope(rules->scope, url->host, url->port);
}

bool rules_admit_address(const WebRules *rules, const Url *url, const Address *address)
{
    g_autofree char *text = address_format(address);
    if (is_allowed_address(rules->allowed, address, url->port))
        return true;
    if (address_within_any(address, metadata))
        return g_str_equal(text, url->host) && rules_is_site(rules->sites, url);
    if (address_is_public(address) || rules_is_site(rules->sites, url))
        return true;
    return rules->scope_names_addresses &&
           (is_in_scope(rules->scope, text, url->port) ||
            (url_is_local(url) && address_is_local(address) && is_in_scope(rules->scope, url->host, url->port)));
}
