#include "remote/runner/snapshot/home.h"

#include "base/fd.h"
#include "base/text.h"
#include "remote/runner/access/trail.h"

#include <fcntl.h>
#include <unistd.h>

static const struct {
    const char *name, *folder;
} variables[] = {
    { "XDG_CACHE_HOME", "cache" }, /* pip, uv, Poetry, Go, Deno, node-gyp and most others */
    { "XDG_STATE_HOME", "state" },      { "npm_config_cache", "npm" },
    { "YARN_CACHE_FOLDER", "yarn" },    { "YARN_GLOBAL_FOLDER", "yarn-global" },
    { "BUN_INSTALL_CACHE_DIR", "bun" }, { "COMPOSER_CACHE_DIR", "composer" },
    { "WP_CLI_CACHE_DIR", "wp-cli" },   { "BUNDLE_USER_CACHE", "bundler" },
    { "GEM_SPEC_CACHE", "gem" },        { "GOMODCACHE", "go" },
};

/* The name can be guessed, so a folder that another account has put there is not used. */
static bool make_private(const char *path, const Account *account)
{
    bool made = mkdir(path, 0700) == 0;
    auto_fd int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    return fd >= 0 && (!made || account_is_own(account) || fchown(fd, account->uid, account->gid) == 0) &&
           fstat(fd, &status) == 0 && status.st_uid == account->uid && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* The first name may be taken, such as by the same uid of another user namespace. */
static char *find_cache(const Account *account)
{
    g_autofree char *base = trail_physical("/var/tmp");
    for (const char *const *suffix = WORDS("", "-2", "-3", "-4"); *suffix; suffix++) {
        g_autofree char *cache = g_strdup_printf("%s/jisr-cache-%u%s", base, account->uid, *suffix);
        if (make_private(cache, account))
            return g_steal_pointer(&cache);
    }
    return NULL;
}

static void set_default(json_t *env, const char *name, const char *cache, const char *folder)
{
    g_autofree char *path = g_build_filename(cache, folder, NULL);
    if (!json_object_get(env, name))
        field_set_text(env, name, path);
}

char *home_cache(const Account *account, json_t *env)
{
    g_autofree char *cache = find_cache(account);
    if (!cache)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        set_default(env, variables[i].name, cache, variables[i].folder);
    /* A real home stays, for the keys and settings in it. An account such as www-data has none of its own. */
    struct stat home;
    if (stat(account->home, &home) < 0 || home.st_uid != account->uid)
        set_default(env, "HOME", cache, NULL);
    return g_steal_pointer(&cache);
}
