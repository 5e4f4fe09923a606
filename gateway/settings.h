/* The owner's settings, from one .env file and the process environment. settings.c holds the table.
 * An unset text is NULL and an unset list is empty. */
#pragma once
#include "chain/chains.h"
#include "remote/db/appenv.h"
#include "remote/remote.h"

/* Where the package's service keeps them. */
#define SYSTEM_ENV_FILE "/etc/jisr/jisr.env"
#define SYSTEM_STATE_DIR "/var/lib/jisr"

typedef struct {
    char *name;
    char *prefix; /* of its settings, such as "MAIN" */
    RemoteConfig remote;
    GStrv roots;
    char *cwd;
    GStrv hide;
    GStrv show;
    GStrv volatile_paths;
    GStrv protected_paths;
    GStrv path;
    gint64 backup_days;
    gint64 backup_max_mb;
    GStrv sites;
    char *agent_command;
    char *app_env;
    EnvDialect app_dialect;
    char *db_container;
    char *redis_container;
    GStrv db_keys;
    GStrv db_functions;
} HostSettings;

typedef enum { NOTIFY_AUTO, NOTIFY_NTFY, NOTIFY_SLACK } NotifyFormat;

typedef struct {
    char *file; /* that was read, or NULL */
    GStrv host_names;
    GPtrArray *hosts; /* of HostSettings */
    char *ssh_key;
    char *mcp_host;
    gint64 mcp_port;
    char *listener_origin; /* by which this machine reaches the listener */
    char *public_mcp_url;  /* always set, with no final slash */
    char *public_origin;   /* of that URL */
    char *oauth_issuer;    /* always set, with no final slash */
    GStrv allowed_origins;
    GStrv trusted_proxies;
    gint64 token_ttl;
    gint64 refresh_grace;
    GStrv oauth_resources;
    bool oauth_cimd;
    GStrv oauth_cimd_networks;
    char *metrics_token;
    char *state_dir; /* always set */
    char *socket_group;
    char *bundle;
    ApprovalMode approval;
    gint64 chain_ttl;
    char *notify_url;
    NotifyFormat notify_format;
    gint64 audit_days;
    bool start_scan;
    gint64 job_after;
    gint64 call_rate;
    GStrv fetch_allow;
    char *browser;
} Settings;

/* `file` is NULL for ./.env, unless that is another program's, or else /etc/jisr/jisr.env. A bad value is named with
 * its file and line. */
Settings *settings_load(const char *file, GError **error);
/* The same for the `text` that `file` is about to be given. */
Settings *settings_parse(const char *file, const char *text, GError **error);

/* Makes `origin` the public one, in place of whatever was set. */
void settings_move_to(Settings *settings, const char *origin);

void settings_free(Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_free)
