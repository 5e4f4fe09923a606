#include "remote/runner/sandbox/region.h"

#include "base/text.h"
#include "remote/runner/access/lists.h"
#include "remote/runner/access/trail.h"

#include <unistd.h>

/* What who, journalctl, lsblk, findmnt, dpkg, apt and rpm read. */
static const char *const records[] = {
    "/run/utmp",     "/run/log/journal",   "/run/udev/data", "/run/mount",     "/run/systemd/sessions",
    "/var/lib/dpkg", "/var/lib/apt/lists", "/var/lib/rpm",   "/var/cache/apt", NULL,
};
static const char *const beside_programs[] = { ".", "../lib", "../lib64", "../libexec", NULL };
/* Beside the roots, these are where secrets come and go. */
static const char *const changing[] = { "/etc", "/var/log", "/usr/local/etc", NULL };
/* Entries here come and go without any event, and each would be out of reach until the next scan. */
static const char *const unscanned[] = { "/proc", "/sys/fs/cgroup", NULL };
static const char *const bulk_names[] = {
    "node_modules", "vendor", "uploads", "**/storage/app", ".venv", "venv", NULL
};

RegionSettings region_settings(const json_t *hello, const char *const *programs, gint64 life)
{
    Patterns *bulk = list_to_hide(json_object_get(hello, "protected"));
    for (const char *const *name = bulk_names; *name; name++)
        patterns_add(bulk, *name);
    return (RegionSettings){ g_strdupv((char **)programs), bulk, life };
}

void region_settings_clear(RegionSettings *settings)
{
    g_clear_pointer(&settings->programs, g_strfreev);
    g_clear_pointer(&settings->bulk, patterns_free);
}

static GPtrArray *paths_new(void)
{
    return g_ptr_array_new_null_terminated(1, g_free, true);
}

static bool lies_under(const char *path, const GPtrArray *tops)
{
    for (guint i = 0; tops && i < tops->len; i++)
        if (path_within(path, tops->pdata[i]))
            return true;
    return false;
}

static void add_top(GPtrArray *tops, const GPtrArray *taken, const char *path)
{
    g_autofree char *physical = trail_physical(path);
    if (access(physical, F_OK) < 0 || lies_under(physical, tops) || lies_under(physical, taken))
        return;
    for (guint i = tops->len; i-- > 0;)
        if (path_within(tops->pdata[i], physical))
            g_ptr_array_remove_index(tops, i);
    g_ptr_array_add(tops, g_steal_pointer(&physical));
}

static void add_tops(GPtrArray *tops, const GPtrArray *taken, const char *const *paths)
{
    for (; *paths; paths++)
        add_top(tops, taken, *paths);
}

static GPtrArray *site_tops(const View *view)
{
    GPtrArray *tops = paths_new();
    add_tops(tops, NULL, view_roots(view));
    add_tops(tops, NULL, changing);
    return tops;
}

static GPtrArray *system_tops(char **programs, const GPtrArray *site)
{
    GPtrArray *tops = paths_new();
    add_tops(tops, site, system_folders);
    add_tops(tops, site, records);
    for (char **folder = programs; *folder; folder++)
        for (const char *const *name = beside_programs; (*folder)[0] == '/' && *name; name++) {
            g_autofree char *path = g_build_filename(*folder, *name, NULL);
            add_top(tops, site, path);
        }
    return tops;
}

Region *region_new(RegionKind kind, const RegionSettings *settings, const View *view, const Deadline *deadline,
                   GError **error)
{
    g_autoptr(GPtrArray) site = site_tops(view);
    g_autoptr(Region) region = g_new0(Region, 1);
    region->tops = kind == REGION_SITE ? g_ptr_array_ref(site) : system_tops(settings->programs, site);

    g_autoptr(GPtrArray) others = paths_new();
    add_tops(others, NULL, unscanned);
    if (kind == REGION_SYSTEM)
        add_tops(others, NULL, (const char *const *)site->pdata);
    g_autoptr(GPtrArray) scanned = paths_new();
    add_tops(scanned, others, (const char *const *)region->tops->pdata);
    region->survey = survey_new(view, (const char *const *)scanned->pdata, (const char *const *)others->pdata,
                                kind == REGION_SITE ? settings->bulk : NULL, settings->life, deadline, error);
    return region->survey ? g_steal_pointer(&region) : NULL;
}

void region_free(Region *region)
{
    if (!region)
        return;
    g_ptr_array_unref(region->tops);
    survey_free(region->survey);
    g_free(region);
}
