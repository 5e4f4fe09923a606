#include "gateway/settings.h"

#include "base/text.h"
#include "gateway/settings_value.h"

#include <unistd.h>

#define USER_STATE_DIR "~/.local/state/jisr-gateway"
#define DOCUMENTATION_SITES \
    "developer.mozilla.org,nginx.org,www.php.net,docs.docker.com,www.postgresql.org,dev.mysql.com,manpages.debian.org"
#define DAY (24 * 3600)

#define GATEWAY(field) offsetof(Settings, field)
#define HOST(field) offsetof(HostSettings, field)

static const char *const approval_modes[] = {
    [APPROVAL_PLAN] = "plan", [APPROVAL_WRITES] = "writes",       [APPROVAL_ALL] = "all",
    [APPROVAL_NONE] = "none", [APPROVAL_READ_ONLY] = "read-only", NULL,
};

static const char *const notify_formats[] = {
    [NOTIFY_AUTO] = "auto",
    [NOTIFY_NTFY] = "ntfy",
    [NOTIFY_SLACK] = "slack",
    NULL,
};

/* .env.example explains each row. */
static const Setting gateway_settings[] = {
    { "JISR_HOSTS", GATEWAY(host_names), SETTING_NAME, "main", .list = true },
    { "BRIDGE_SSH_KEY", GATEWAY(ssh_key), SETTING_LOCAL_PATH },
    { "JISR_MCP_HOST", GATEWAY(mcp_host), SETTING_ADDRESS, "127.0.0.1" },
    { "JISR_MCP_PORT", GATEWAY(mcp_port), SETTING_NUMBER, "8001", .least = 1, .most = 65535 },
    { "JISR_PUBLIC_MCP_URL", GATEWAY(public_mcp_url), SETTING_BASE_URL },
    { "JISR_OAUTH_ISSUER", GATEWAY(oauth_issuer), SETTING_BASE_URL },
    { "JISR_ALLOWED_ORIGINS", GATEWAY(allowed_origins), SETTING_BASE_URL, .list = true },
    { "JISR_TRUSTED_PROXIES", GATEWAY(trusted_proxies), SETTING_NETWORK, "127.0.0.1,::1", .list = true },
    { "JISR_TOKEN_TTL", GATEWAY(token_ttl), SETTING_NUMBER, "3600", .least = 1, .most = 30 * DAY },
    { "JISR_REFRESH_GRACE", GATEWAY(refresh_grace), SETTING_NUMBER, "120", .most = DAY },
    { "JISR_OAUTH_RESOURCES", GATEWAY(oauth_resources), SETTING_BASE_URL, .list = true },
    { "JISR_OAUTH_CIMD", GATEWAY(oauth_cimd), SETTING_SWITCH, "on" },
    { "JISR_OAUTH_CIMD_NETWORKS", GATEWAY(oauth_cimd_networks), SETTING_NETWORK, .list = true },
    { "JISR_METRICS_TOKEN", GATEWAY(metrics_token), SETTING_TEXT },
    { "JISR_STATE_DIR", GATEWAY(state_dir), SETTING_LOCAL_PATH },
    { "JISR_SOCKET_GROUP", GATEWAY(socket_group), SETTING_TEXT },
    { "JISR_BUNDLE", GATEWAY(bundle), SETTING_LOCAL_PATH },
    { "JISR_APPROVAL", GATEWAY(approval), SETTING_CHOICE, "plan", .choices = approval_modes },
    { "JISR_NOTIFY_URL", GATEWAY(notify_url), SETTING_URL },
    { "JISR_NOTIFY_FORMAT", GATEWAY(notify_format), SETTING_CHOICE, "auto", .choices = notify_formats },
    { "JISR_AUDIT_DAYS", GATEWAY(audit_days), SETTING_NUMBER, "365", .least = 1, .most = 36500 },
    { "JISR_START_SCAN", GATEWAY(start_scan), SETTING_SWITCH, "on" },
    { "JISR_JOB_AFTER", GATEWAY(job_after), SETTING_NUMBER, "45", .least = 1, .most = 45 },
    { "JISR_CALL_RATE", GATEWAY(call_rate), SETTING_NUMBER, "50000", .least = 1, .most = 10000000 },
    { "JISR_FETCH_ALLOW", GATEWAY(fetch_allow), SETTING_WEB_HOST, DOCUMENTATION_SITES, .list = true },
    { "JISR_BROWSER", GATEWAY(browser), SETTING_TEXT },
    { "JISR_CHAIN_TTL", GATEWAY(chain_ttl), SETTING_NUMBER, "21600", .least = 1, .most = 30 * DAY },
    { 0 },
};

static const Setting host_settings[] = {
    { "_SSH_HOST", HOST(remote.ssh_host), SETTING_TEXT },
    { "_SSH_PORT", HOST(remote.ssh_port), SETTING_NUMBER, "22", .least = 1, .most = 65535 },
    { "_SSH_USER", HOST(remote.ssh_user), SETTING_TEXT, "root" },
    { "_SSH_KEY", HOST(remote.ssh_key), SETTING_LOCAL_PATH },
    { "_SSH_PASSPHRASE_FILE", HOST(remote.ssh_passphrase_file), SETTING_LOCAL_PATH },
    { "_SSH_HOST_KEY", HOST(remote.ssh_host_key), SETTING_FINGERPRINT },
    { "_SSH_KNOWN_HOSTS", HOST(remote.ssh_known_hosts), SETTING_LOCAL_PATH, "~/.ssh/known_hosts" },
    { "_SSH_JUMP", HOST(remote.ssh_jump), SETTING_TEXT },
    { "_SSH_JUMP_HOST_KEY", HOST(remote.ssh_jump_host_key), SETTING_FINGERPRINT },
    { "_SSH_TIMEOUT", HOST(remote.ssh_timeout), SETTING_NUMBER, G_STRINGIFY(REMOTE_DEFAULT_TIMEOUT), .least = 1,
      .most = 300 },
    { "_RUN_AS", HOST(remote.run_as), SETTING_TEXT },
    { "_RUNNER", HOST(remote.runner), SETTING_TARGET_PATH },
    { "_STORE", HOST(remote.store), SETTING_HOME_PATH, "~/.local/state/jisr" },
    { "_ROOTS", HOST(roots), SETTING_TARGET_PATH, .list = true },
    { "_CWD", HOST(cwd), SETTING_TEXT },
    { "_HIDE", HOST(hide), SETTING_TEXT, .list = true },
    { "_SHOW", HOST(show), SETTING_TEXT, .list = true },
    { "_VOLATILE", HOST(volatile_paths), SETTING_TEXT, .list = true },
    { "_PROTECTED", HOST(protected_paths), SETTING_TEXT, .list = true },
    { "_PATH", HOST(path), SETTING_HOME_PATH, .list = true },
    { "_BACKUP_DAYS", HOST(backup_days), SETTING_NUMBER, "30", .least = 1, .most = 36500 },
    { "_BACKUP_MAX_MB", HOST(backup_max_mb), SETTING_NUMBER, "10240", .least = 1, .most = 1 << 30 },
    { "_APP_ENV", HOST(app_env), SETTING_TEXT },
    { "_APP_DIALECT", HOST(app_dialect), SETTING_CHOICE, "auto", .choices = env_dialect_names },
    { "_AGENT_COMMAND", HOST(agent_command), SETTING_TEXT },
    { "_DB_CONTAINER", HOST(db_container), SETTING_TEXT },
    { "_REDIS_CONTAINER", HOST(redis_container), SETTING_TEXT },
    { "_DB_KEYS", HOST(db_keys), SETTING_TEXT, .list = true },
    { "_DB_FUNCTIONS", HOST(db_functions), SETTING_TEXT, .list = true },
    { "_SITES", HOST(sites), SETTING_URL, .list = true },
    { 0 },
};

static void host_free(void *data)
{
    HostSettings *host = data;
    settings_clear(host_settings, host);
    g_free(host->name);
    g_free(host->prefix);
    g_free(host);
}

static bool read_host(Settings *settings, SettingsSource *source, const char *name, GError **error)
{
    HostSettings *host = g_new0(HostSettings, 1);
    g_ptr_array_add(settings->hosts, host);
    host->remote.name = host->name = g_strdup(name);
    host->prefix = g_strdelimit(g_ascii_strup(name, -1), "-", '_');
    for (guint i = 0; i + 1 < settings->hosts->len; i++)
        if (g_str_equal(((HostSettings *)settings->hosts->pdata[i])->prefix, host->prefix))
            return source_refuse(source, "JISR_HOSTS", error, "names %s twice. Remove one.", name);
    if (!settings_read(source, host->prefix, host_settings, host, error))
        return false;

    g_autofree char *address = host->remote.ssh_host;
    host->remote.ssh_host = address ? g_ascii_strdown(address, -1) : NULL;
    if (!host->remote.ssh_key)
        host->remote.ssh_key = g_strdup(settings->ssh_key);
    g_autofree char *cwd = g_steal_pointer(&host->cwd);
    host->cwd = g_canonicalize_filename(cwd ?: ".", host->roots[0] ?: "/");
    return true;
}

static void derive_urls(Settings *settings)
{
    bool any = g_str_equal(settings->mcp_host, "0.0.0.0") || g_str_equal(settings->mcp_host, "::");
    settings->listener_origin = g_uri_join(G_URI_FLAGS_NONE, "http", NULL, any ? "127.0.0.1" : settings->mcp_host,
                                           settings->mcp_port, "", NULL, NULL);
    if (!settings->public_mcp_url)
        settings->public_mcp_url = g_strconcat(settings->listener_origin, "/mcp", NULL);
    settings->public_origin = url_origin(settings->public_mcp_url);
    if (g_str_equal(settings->public_mcp_url, settings->public_origin)) {
        g_free(settings->public_mcp_url);
        settings->public_mcp_url = g_strconcat(settings->public_origin, "/mcp", NULL);
    }
    if (!settings->oauth_issuer)
        settings->oauth_issuer = g_strdup(settings->public_origin);
}

void settings_move_to(Settings *settings, const char *origin)
{
    g_clear_pointer(&settings->listener_origin, g_free);
    g_clear_pointer(&settings->public_origin, g_free);
    g_clear_pointer(&settings->oauth_issuer, g_free);
    g_free(settings->public_mcp_url);
    settings->public_mcp_url = g_strdup(origin);
    derive_urls(settings);
}

/* The owner often stands in a site's folder, whose .env would lead `jisr pause` to a state that no gateway uses.
 * A member of the socket's group cannot read the system's file, and names the state folder instead. */
static const char *default_file(void)
{
    if (g_file_test(".env", G_FILE_TEST_IS_REGULAR) && !source_is_foreign(".env", WORDS("JISR_", "BRIDGE_", "MAIN_")))
        return ".env";
    return access(SYSTEM_ENV_FILE, g_getenv("JISR_STATE_DIR") ? R_OK : F_OK) == 0 ? SYSTEM_ENV_FILE : NULL;
}

/* Runners are told these paths as JSON text, so that they hide them. */
static bool check_utf8(const char *path, GError **error)
{
    return !path || g_utf8_validate(path, -1, NULL) ||
           fail(error, JISR_ERROR_INVALID, "The path %s is not UTF-8. Rename that folder, or use another.", path);
}

Settings *settings_parse(const char *file, const char *text, GError **error)
{
    g_autoptr(Settings) settings = g_new0(Settings, 1);
    settings->hosts = g_ptr_array_new_with_free_func(host_free);
    settings->file = file ? g_canonicalize_filename(file, NULL) : NULL;

    g_autoptr(SettingsSource) source =
        check_utf8(settings->file, error) ? source_open(settings->file, text, error) : NULL;
    if (!source || !settings_read(source, "", gateway_settings, settings, error))
        return NULL;
    if (!settings->host_names[0] &&
        !source_refuse(source, "JISR_HOSTS", error, "names no host. Remove it, or name one."))
        return NULL;
    for (GStrv name = settings->host_names; *name; name++)
        if (!read_host(settings, source, *name, error))
            return NULL;

    if (!source_check_known(source, "JISR", error) || !source_check_known(source, "BRIDGE", error))
        return NULL;
    for (guint i = 0; i < settings->hosts->len; i++)
        if (!source_check_known(source, ((HostSettings *)settings->hosts->pdata[i])->prefix, error))
            return NULL;
    if (!settings->state_dir)
        settings->state_dir = source_local_path(
            source, g_strcmp0(settings->file, SYSTEM_ENV_FILE) == 0 ? SYSTEM_STATE_DIR : USER_STATE_DIR);
    derive_urls(settings);
    return check_utf8(settings->state_dir, error) ? g_steal_pointer(&settings) : NULL;
}

Settings *settings_load(const char *file, GError **error)
{
    return settings_parse(file ?: default_file(), NULL, error);
}

void settings_free(Settings *settings)
{
    if (!settings)
        return;
    settings_clear(gateway_settings, settings);
    g_ptr_array_unref(settings->hosts);
    g_free(settings->listener_origin);
    g_free(settings->public_origin);
    g_free(settings->file);
    g_free(settings);
}
