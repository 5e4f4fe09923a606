#include "gateway/settings_value.h"

#include "base/text.h"
#include "gateway/net/address.h"
#include "gateway/net/url.h"

#define URL_FLAGS (G_URI_FLAGS_ENCODED | G_URI_FLAGS_SCHEME_NORMALIZE)

/* Each reader returns the value in its stored form, or NULL if it is not of the kind. */

static char *read_text(G_GNUC_UNUSED SettingsSource *source, const char *text)
{
    return g_strdup(text);
}

static char *read_name(G_GNUC_UNUSED SettingsSource *source, const char *text)
{
    bool fits = g_regex_match_simple("^(?!(jisr|bridge)\\z)[a-z][a-z0-9_-]{0,39}\\z", text, G_REGEX_CASELESS, 0);
    return fits ? g_ascii_strdown(text, -1) : NULL;
}

static char *read_local_path(SettingsSource *source, const char *text)
{
    g_autofree char *path = source_local_path(source, text);
    return g_utf8_validate(path, -1, NULL) ? g_steal_pointer(&path) : NULL;
}

static char *read_target_path(G_GNUC_UNUSED SettingsSource *source, const char *text)
{
    return *text == '/' ? g_canonicalize_filename(text + strspn(text, "/"), "/") : NULL;
}

static char *read_home_path(SettingsSource *source, const char *text)
{
    return g_str_has_prefix(text, "~/") ? g_strdup(text) : read_target_path(source, text);
}

static GUri *parse_web_url(const char *text)
{
    g_autoptr(GUri) uri = strpbrk(text, " \t\n\"\\<>") ? NULL : g_uri_parse(text, URL_FLAGS, NULL);
    bool fits = uri && g_uri_get_host(uri) && *g_uri_get_host(uri) &&
                g_strv_contains(WORDS("http", "https"), g_uri_get_scheme(uri));
    return fits ? g_steal_pointer(&uri) : NULL;
}

static char *join_url(GUri *uri, const char *path)
{
    g_autofree char *host = g_ascii_strdown(g_uri_get_host(uri), -1);
    int usual_port = g_str_equal(g_uri_get_scheme(uri), "https") ? 443 : 80;
    int port = g_uri_get_port(uri) == usual_port ? -1 : g_uri_get_port(uri);
    return g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(uri), NULL, host, port, path, NULL, NULL);
}

char *url_origin(const char *url)
{
    g_autoptr(GUri) uri = parse_web_url(url);
    return join_url(uri, "");
}

static char *read_url(G_GNUC_UNUSED SettingsSource *source, const char *text)
{
    g_autoptr(GUri) uri = parse_web_url(text);
    return uri ? g_strdup(text) : NULL;
}

static char *read_base_url(G_GNUC_UNUSED SettingsSource *source, const char *text)
{
    g_autoptr(GUri) uri = parse_web_url(text);
    if (!uri || g_uri_get_userinfo(uri) || g_uri_get_query(uri) || g_uri_get_fragment(uri))
        return NULL;
    g_autofree char *path = g_strdup(g_uri_get_path(uri));
    while (g_str_has_suffix(path, "/"))
        path[strlen(path) - 1] = '\0';
    return join_url(uri, path);
}

static char *read_address(G_GNUC_UNUSED SettingsSource *source, const char *text)
{
    if (g_ascii_strcasecmp(text, "localhost") == 0)
        return g_strdup("127.0.0.1");
    return address_parse(text, &(Address){ 0 }) ? g_strdup(text) : NULL;
}

/* A network is well formed if it holds the address that it starts with. */
static char *read_network(SettingsSource *source, const char *text)
{
    g_autofree char *first = g_strndup(text, strcspn(text, "/"));
    Address address;
    return address_parse(first, &address) && address_within(&address, text) ? g_strdup(text)
                                                                            : read_address(source, text);
}

/* A site's URL is taken for its host, unless it has a path, which would promise a limit that is not kept. */
static char *read_web_host(SettingsSource *source, const char *text)
{
    if (g_str_equal(text, "*") || g_ascii_strcasecmp(text, "none") == 0)
        return g_strdup(*text == '*' ? "*" : "");
    char *network = g_ascii_strcasecmp(text, "localhost") ? read_network(source, text) : NULL;
    if (network)
        return network;
    const char *wildcard = g_str_has_prefix(text, "*.") ? "*." : "";
    g_autofree char *whole = g_strconcat(strstr(text, "://") ? "" : "http://", text + strlen(wildcard), NULL);
    g_autoptr(Url) url = strpbrk(text, "@?#") ? NULL : url_parse(whole, NULL);
    if (!url || !g_str_equal(url->path, "/"))
        return NULL;
    bool has_port = g_regex_match_simple(":\\d+/?\\z", text, 0, 0);
    g_autofree char *host = has_port ? url_authority(url->host, url->port) : g_strdup(url->host);
    return g_strconcat(wildcard, host, NULL);
}

static char *read_fingerprint(G_GNUC_UNUSED SettingsSource *source, const char *text)
{
    bool fits = g_regex_match_simple("^(?i:SHA256):[A-Za-z0-9+/]{43}=?\\z", text, 0, 0);
    return fits ? g_strdup_printf("SHA256:%.43s", strchr(text, ':') + 1) : NULL;
}

static const struct {
    char *(*read)(SettingsSource *source, const char *text);
    const char *expected;
} text_kinds[] = {
    [SETTING_TEXT] = { read_text, "text" },
    [SETTING_NAME] = { read_name, "a name of letters, digits, - and _, other than jisr and bridge" },
    [SETTING_LOCAL_PATH] = { read_local_path, "a path that is UTF-8 from its root on" },
    [SETTING_TARGET_PATH] = { read_target_path, "an absolute path on the target, such as /var/www/app" },
    [SETTING_HOME_PATH] = { read_home_path, "a path on the target that starts with / or ~/" },
    [SETTING_URL] = { read_url, "an http or https URL" },
    [SETTING_BASE_URL] = { read_base_url, "an http or https URL with no login or query, such as https://example.com" },
    [SETTING_ADDRESS] = { read_address, "an IP address, such as 127.0.0.1" },
    [SETTING_NETWORK] = { read_network, "an IP address or a network, such as 172.16.0.0/12" },
    [SETTING_WEB_HOST] = { read_web_host,
                           "a host with no path, such as docs.example.com, *.example.com, 10.0.0.5:8080 or *" },
    [SETTING_FINGERPRINT] = { read_fingerprint, "a whole SHA256:… fingerprint, as ssh-keygen -l prints it" },
};

/* One setting that is being read. */
typedef struct {
    SettingsSource *source;
    const Setting *row;
    const char *key;
} Reading;

static bool refuse(const Reading *reading, const char *text, const char *expected, GError **error)
{
    return source_refuse(reading->source, reading->key, error, "has \"%s\" where it needs %s.", text, expected);
}

static bool store_text(const Reading *reading, const char *text, char **ret_value, GError **error)
{
    /* Stray quotes would turn a pattern that hides a file into one that hides nothing. */
    if (!g_utf8_validate(text, -1, NULL) || g_regex_match_simple("^[\"'`“”‘’„«]|[“”’»]\\z", text, 0, 0))
        return source_refuse(
            reading->source, reading->key, error,
            "has a stray or curly quote, or is not UTF-8. Put plain quotes around the whole value, or none.");
    *ret_value = text_kinds[reading->row->kind].read(reading->source, text);
    return *ret_value || refuse(reading, text, text_kinds[reading->row->kind].expected, error);
}

static bool store_list(const Reading *reading, const char *text, GStrv *ret_values, GError **error)
{
    g_auto(GStrv) items = g_strsplit_set(text ?: "", ",\n", -1);
    GStrv next = *ret_values = g_new0(char *, g_strv_length(items) + 1);
    for (GStrv item = items; *item; item++) {
        if (strchr(*item, ';'))
            return refuse(reading, *item, "commas between its items", error);
        if (*g_strstrip(*item) && !store_text(reading, *item, next++, error))
            return false;
    }
    return true;
}

static bool store_number(const Reading *reading, const char *text, gint64 *ret_value, GError **error)
{
    const Setting *row = reading->row;
    g_autofree char *expected =
        g_strdup_printf("a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT, row->least, row->most);
    return g_ascii_string_to_signed(text, 10, row->least, row->most, ret_value, NULL) ||
           refuse(reading, text, expected, error);
}

static bool store_choice(const Reading *reading, const char *text, const char *const *choices, unsigned *ret_index,
                         GError **error)
{
    for (*ret_index = 0; choices[*ret_index]; ++*ret_index)
        if (g_ascii_strcasecmp(choices[*ret_index], text) == 0)
            return true;
    g_autofree char *names = g_strjoinv(", ", (char **)choices);
    g_autofree char *expected = g_strconcat("one of ", names, NULL);
    return refuse(reading, text, expected, error);
}

static bool store_switch(const Reading *reading, const char *text, bool *ret_value, GError **error)
{
    static const char *const words[] = { "off", "on", "false", "true", "no", "yes", "0", "1", NULL };
    unsigned index = 0;
    bool known = store_choice(reading, text, words, &index, error);
    *ret_value = index % 2;
    return known;
}

static bool store(const Reading *reading, void *value, GError **error)
{
    const char *text = source_get(reading->source, reading->key) ?: reading->row->fallback;
    if (reading->row->list)
        return store_list(reading, text, value, error);
    if (!text)
        return true;
    switch (reading->row->kind) {
    case SETTING_NUMBER:
        return store_number(reading, text, value, error);
    case SETTING_CHOICE:
        return store_choice(reading, text, reading->row->choices, value, error);
    case SETTING_SWITCH:
        return store_switch(reading, text, value, error);
    default:
        return store_text(reading, text, value, error);
    }
}

bool settings_read(SettingsSource *source, const char *prefix, const Setting *table, void *values, GError **error)
{
    for (const Setting *row = table; row->key; row++) {
        g_autofree char *key = g_strconcat(prefix, row->key, NULL);
        if (!store(&(Reading){ source, row, key }, (char *)values + row->offset, error))
            return false;
    }
    return true;
}

void settings_clear(const Setting *table, void *values)
{
    for (const Setting *row = table; row->key; row++) {
        if (row->list)
            g_strfreev(G_STRUCT_MEMBER(GStrv, values, row->offset));
        else if (text_kinds[row->kind].read)
            g_free(G_STRUCT_MEMBER(char *, values, row->offset));
    }
}
