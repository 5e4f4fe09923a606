#include "gateway/gateway.h"

#include "base/fd.h"
#include "gateway/notify.h"
#include "gateway/tools/dispatch.h"
#include "gateway/tools/rate.h"
#include "gateway/tools/secrets.h"
#include "gateway/tools/shell/steward.h"
#include "remote/db/session.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

static bool take_lock(Gateway *gateway, GError **error)
{
    const char *folder = gateway->settings->state_dir;
    if (g_mkdir_with_parents(folder, 0700) == 0)
        gateway->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (gateway->lock < 0)
        return fail_errno(error, "Cannot open the state folder %s (JISR_STATE_DIR)", folder);
    if (flock(gateway->lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return fail_errno(error, "Cannot lock the state folder %s (JISR_STATE_DIR)", folder);
    return fail(error, JISR_ERROR_CONFLICT,
                "Another jisr process is using %s. Stop it first, or give this one its own JISR_STATE_DIR.", folder);
}

static bool open_chains(Gateway *gateway, GError **error)
{
    const Settings *settings = gateway->settings;
    g_autofree char *path = g_build_filename(settings->state_dir, "jisr.db", NULL);
    gateway->db = db_open(path, error);
    gateway->id = gateway->db ? gateway_fact(gateway, "gateway_id", error) : NULL;
    if (!gateway->id)
        return false;

    g_autofree char *approval_url = g_strconcat(settings->oauth_issuer, "/approve/", NULL);
    gateway->chains = chains_new(gateway->db, &(ChainPolicy){ settings->approval, settings->chain_ttl, approval_url });
    return true;
}

char *gateway_program(GError **error)
{
    return g_file_read_link("/proc/self/exe", error);
}

char *gateway_home(GError **error)
{
    g_autofree char *program = gateway_program(error);
    return program ? g_path_get_dirname(program) : NULL;
}

static bool open_bundle(Gateway *gateway, GError **error)
{
    gateway->home = gateway_home(error);
    if (!gateway->home)
        return false;
    g_autofree char *shipped = g_build_filename(gateway->home, "bundle", NULL);
    g_autofree char *owner = g_build_filename(gateway->settings->state_dir, "bundle", NULL);
    const char *named = gateway->settings->bundle;
    if (named && !g_file_test(named, G_FILE_TEST_IS_DIR))
        return fail(error, JISR_ERROR_INVALID, "JISR_BUNDLE is %s, which is not a folder. Correct it or unset it.",
                    named);
    gateway->bundle = bundle_load(
        named ? (const char *[]){ shipped, named, owner, NULL } : (const char *[]){ shipped, owner, NULL }, error);
    return gateway->bundle != NULL;
}

/* The target may be this very machine, whatever it is called, so every runner is told what the gateway keeps. */
static json_t *private_paths(const Settings *settings)
{
    json_t *paths = json_pack("[s, s*]", settings->state_dir, settings->file);
    for (guint i = 0; i < settings->hosts->len; i++) {
        const RemoteConfig *remote = &((HostSettings *)settings->hosts->pdata[i])->remote;
        const char *files[] = { remote->ssh_key, remote->ssh_passphrase_file };
        for (size_t f = 0; f < G_N_ELEMENTS(files); f++)
            if (files[f])
                json_add_once(paths, files[f]);
    }
    return paths;
}

static json_t *hello_for(const Gateway *gateway, const HostSettings *host, json_t *private)
{
    json_t *hello = json_pack("{s:s, s:s, s:s, s:s, s:O}", "host", host->name, "gateway_id", gateway->id, "cwd",
                              host->cwd, "store", host->remote.store, "private", private);
    const struct {
        const char *key;
        GStrv texts;
    } lists[] = {
        { "roots", host->roots },
        { "hide", host->hide },
        { "show", host->show },
        { "path", host->path },
        { "volatile", host->volatile_paths },
        { "protected", host->protected_paths },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        json_object_set_new(hello, lists[i].key, json_from_strv((const char *const *)lists[i].texts));
    field_set_int(hello, "backup_days", host->backup_days);
    field_set_int(hello, "backup_max_mb", host->backup_max_mb);
    return hello;
}

static void host_free(void *data)
{
    Host *host = data;
    session_pool_free(host->sessions);
    remote_free(host->remote);
    host_secrets_free(host->secrets);
    g_free(host);
}

static void add_hosts(Gateway *gateway)
{
    json_auto_t *private = private_paths(gateway->settings);
    for (guint i = 0; i < gateway->settings->hosts->len; i++) {
        Host *host = g_new0(Host, 1);
        host->settings = gateway->settings->hosts->pdata[i];
        host->name = host->settings->name;
        host->secrets = host_secrets_new();
        host->sessions = session_pool_new();
        json_auto_t *hello = hello_for(gateway, host->settings, private);
        host->remote = remote_new(&host->settings->remote, gateway->home, hello);
        g_ptr_array_add(gateway->hosts, host);
    }
}

Gateway *gateway_open(const Settings *settings, GError **error)
{
    g_autoptr(Gateway) gateway = g_new0(Gateway, 1);
    gateway->settings = settings;
    gateway->lock = -1;
    gateway->hosts = g_ptr_array_new_with_free_func(host_free);
    gateway->dispatcher = dispatcher_new();
    gateway->rates = rates_new();
    if (!take_lock(gateway, error) || !open_chains(gateway, error) || !open_bundle(gateway, error))
        return NULL;
    add_hosts(gateway);
    /* Whatever must follow chains, approvals or the pause switch calls chains_listen here. */
    gateway->steward = steward_new(gateway);
    gateway->notifier = notifier_new(gateway);
    chains_run(gateway->chains);
    return g_steal_pointer(&gateway);
}

void gateway_free(Gateway *gateway)
{
    if (!gateway)
        return;
    if (gateway->steward)
        chains_halt(gateway->chains);
    notifier_free(gateway->notifier);
    steward_free(gateway->steward);
    chains_free(gateway->chains);
    g_ptr_array_unref(gateway->hosts);
    dispatcher_free(gateway->dispatcher);
    rates_free(gateway->rates);
    g_clear_pointer(&gateway->bundle, bundle_free);
    db_free(gateway->db);
    fd_clear(&gateway->lock);
    g_free(gateway->home);
    g_free(gateway->id);
    g_free(gateway);
}

Host *gateway_host(Gateway *gateway, const char *name, GError **error)
{
    for (guint i = 0; i < gateway->hosts->len; i++) {
        Host *host = gateway->hosts->pdata[i];
        if (name && g_ascii_strcasecmp(host->name, name) != 0)
            continue;
        if (!host->settings->remote.ssh_host)
            return fail_null(error, JISR_ERROR_INVALID,
                             "%s_SSH_HOST is not set in %s. Set it to the server's address, or to \"local\".",
                             host->settings->prefix, gateway->settings->file ?: "a .env file");
        return host;
    }
    g_autofree char *names = g_strjoinv(", ", gateway->settings->host_names);
    return fail_null(error, JISR_ERROR_NOT_FOUND, "There is no host \"%s\". Leave `host` out, or give one of: %s.",
                     name, names);
}

char *gateway_fact(Gateway *gateway, const char *key, GError **error)
{
    json_auto_t *row = db_row(gateway->db, error, "SELECT value FROM facts WHERE key = ?", key);
    return g_strdup(field_text(row, "value"));
}

bool gateway_set_fact(Gateway *gateway, const char *key, const char *value, GError **error)
{
    if (!value)
        return db_run(gateway->db, error, "DELETE FROM facts WHERE key = ?", key);
    return db_run(gateway->db, error, "INSERT OR REPLACE INTO facts VALUES (?, ?)", key, value);
}
