#include "chain/bundle/problem.h"
#include "gateway/console/password.h"
#include "gateway/setup/finding.h"

#include <errno.h>
#include <sys/stat.h>

static bool is_private(const char *path, mode_t forbidden, const char *mode, json_t *findings)
{
    struct stat status;
    if (!path)
        return true;
    if (stat(path, &status) < 0)
        finding_add(findings, "files", FINDING_FAILED, "%s: %s. Correct the setting that names it.", path,
                    g_strerror(errno));
    else if (status.st_mode & forbidden)
        finding_add(findings, "files", FINDING_FAILED, "Other accounts can use %s. Run: chmod %s %s", path, mode, path);
    else
        return true;
    return false;
}

static void examine_files(const Settings *settings, json_t *findings)
{
    bool sound = is_private(settings->file, S_IWGRP | S_IRWXO, "600", findings);
    sound &= is_private(settings->state_dir, S_IRGRP | S_IWGRP | S_IRWXO, "700", findings);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < settings->hosts->len; i++) {
        const RemoteConfig *remote = &((HostSettings *)settings->hosts->pdata[i])->remote;
        char *secrets[] = { remote->ssh_key, remote->ssh_passphrase_file };
        for (size_t s = 0; s < G_N_ELEMENTS(secrets); s++)
            if (secrets[s] && g_hash_table_add(seen, secrets[s]))
                sound &= is_private(secrets[s], S_IRWXG | S_IRWXO, "600", findings);
    }
    if (sound)
        finding_add(findings, "files", FINDING_OK, "The settings, the keys and %s are private.", settings->state_dir);
}

static void examine_settings(const Settings *settings, json_t *findings)
{
    finding_add(findings, "settings", FINDING_OK, "Read from %s.", settings->file ?: "the environment");
    if (settings->approval == APPROVAL_NONE)
        finding_add(findings, "settings", FINDING_WARNING, "Chains write without asking you. Set JISR_APPROVAL=plan.");
    if (!g_str_has_prefix(settings->mcp_host, "127.") && !g_str_equal(settings->mcp_host, "::1"))
        finding_add(findings, "settings", FINDING_WARNING,
                    "The gateway speaks plain HTTP on %s. Set JISR_MCP_HOST=127.0.0.1, behind a proxy that adds TLS.",
                    settings->mcp_host);
}

static void examine_bundle(const Bundle *bundle, json_t *findings)
{
    g_autoptr(Catalog) catalog = bundle_catalog(bundle);
    FOR_JSON(problem, catalog->problems)
        finding_add(findings, "bundle", problem_is_fatal(problem) ? FINDING_FAILED : FINDING_WARNING, "%s:%d: %s",
                    field_text(problem, "file"), (int)field_int(problem, "line", 1), field_text(problem, "problem"));
    finding_add(findings, "bundle", FINDING_OK, "%u agents, %u skills and %u commands.",
                catalog->items[ITEM_AGENT]->len, catalog->items[ITEM_SKILL]->len, catalog->items[ITEM_COMMAND]->len);
}

void examine_gateway(Gateway *gateway, json_t *findings)
{
    examine_settings(gateway->settings, findings);
    examine_files(gateway->settings, findings);
    g_autoptr(GError) error = NULL;
    if (password_exists(gateway, &error))
        finding_add(findings, "password", FINDING_OK, "It is set.");
    else
        finding_add(findings, "password", FINDING_FAILED, "%s", error->message);
    examine_bundle(gateway->bundle, findings);
}
