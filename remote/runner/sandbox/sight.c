#include "remote/runner/sandbox/sight.h"

#include "base/fd.h"
#include "base/text.h"
#include "remote/runner/access/lists.h"
#include "remote/runner/access/trail.h"
#include "remote/runner/access/walk.h"
#include "remote/runner/sandbox/landlock.h"
#include "remote/runner/sandbox/survey.h"

#include <fcntl.h>
#include <stdint.h>
#include <unistd.h>

/* Each rule pins an inode, even of a deleted file, so a ruleset is not added to for ever. */
#define ARRIVAL_LIMIT 1000
#define WIDENED_USES_LIMIT 200
/* A scan outlasts the call that began it. Otherwise a tree too large for one call could never be finished. */
#define SCAN_SECONDS 600

/* What who, journalctl, lsblk, findmnt, dpkg, apt and rpm read. */
static const char *const records[] = {
    "/run/utmp",     "/run/log/journal",   "/run/udev/data", "/run/mount",     "/run/systemd/sessions",
    "/var/lib/dpkg", "/var/lib/apt/lists", "/var/lib/rpm",   "/var/cache/apt", NULL,
};
static const char *const devices[] = { "/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", NULL };
static const char *const beside_programs[] = { ".", "../lib", "../lib64", "../libexec", NULL };
/* Beside the roots, these are where secrets come and go. */
static const char *const changing[] = { "/etc", "/var/log", "/usr/local/etc", NULL };
/* Entries here come and go without any event, and each would be out of reach until the next scan. */
static const char *const unscanned[] = { "/proc", "/sys/fs/cgroup", NULL };
static const char *const bulk_names[] = {
    "node_modules", "vendor", "uploads", "**/storage/app", ".venv", "venv", NULL
};

enum { WATCHED, SCANNED, PARTS };

struct Sight {
    GStrv programs;
    Patterns *bulk;
    GMutex mutex;
    GPtrArray *tops[PARTS];
    Survey *surveys[PARTS];
    int ruleset;
    unsigned arrivals;
    gint64 version;
    GHashTable *widened; /* rulesets, by what they add; dropped at any change */
    unsigned widened_uses;
};

typedef struct {
    const Sight *sight;
    const View *view;
    const Deadline *deadline;
    int ruleset;
} Grant;

static void close_ruleset(void *ruleset)
{
    close(GPOINTER_TO_INT(ruleset));
}

static void forget_widened(Sight *sight)
{
    g_hash_table_remove_all(sight->widened);
    sight->widened_uses = 0;
}

Sight *sight_new(const json_t *hello, const char *const *programs)
{
    Sight *sight = g_new0(Sight, 1);
    sight->programs = g_strdupv((char **)programs);
    sight->bulk = list_to_hide(json_object_get(hello, "protected"));
    for (const char *const *name = bulk_names; *name; name++)
        patterns_add(sight->bulk, *name);
    sight->ruleset = -1;
    sight->widened = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_ruleset);
    g_mutex_init(&sight->mutex);
    return sight;
}

void sight_free(Sight *sight)
{
    for (int part = 0; part < PARTS; part++) {
        g_clear_pointer(&sight->tops[part], g_ptr_array_unref);
        survey_free(sight->surveys[part]);
    }
    fd_clear(&sight->ruleset);
    g_hash_table_unref(sight->widened);
    g_mutex_clear(&sight->mutex);
    patterns_free(sight->bulk);
    g_strfreev(sight->programs);
    g_free(sight);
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

static GPtrArray *find_tops(const Sight *sight, const View *view, int part)
{
    GPtrArray *tops = g_ptr_array_new_null_terminated(1, g_free, true);
    const GPtrArray *taken = part == WATCHED ? NULL : sight->tops[WATCHED];
    add_tops(tops, taken, part == WATCHED ? view_roots(view) : system_folders);
    add_tops(tops, taken, part == WATCHED ? changing : records);
    for (char **folder = sight->programs; part == SCANNED && *folder; folder++)
        for (const char *const *name = beside_programs; (*folder)[0] == '/' && *name; name++) {
            g_autofree char *path = g_build_filename(*folder, *name, NULL);
            add_top(tops, taken, path);
        }
    return tops;
}

static bool survey_again(Sight *sight, const View *view, int part, GError **error)
{
    Deadline deadline = deadline_in(SCAN_SECONDS);
    g_clear_pointer(&sight->surveys[part], survey_free);
    g_clear_pointer(&sight->tops[part], g_ptr_array_unref);
    sight->tops[part] = find_tops(sight, view, part);

    g_autoptr(GPtrArray) others = g_ptr_array_new_null_terminated(1, g_free, true);
    add_tops(others, NULL, unscanned);
    for (guint i = 0; part == SCANNED && i < sight->tops[WATCHED]->len; i++)
        g_ptr_array_add(others, g_strdup(sight->tops[WATCHED]->pdata[i]));
    g_autoptr(GPtrArray) tops = g_ptr_array_new_null_terminated(1, NULL, true);
    for (guint i = 0; i < sight->tops[part]->len; i++)
        if (!lies_under(sight->tops[part]->pdata[i], others))
            g_ptr_array_add(tops, sight->tops[part]->pdata[i]);
    sight->surveys[part] = survey_new(view, (const char *const *)tops->pdata, (const char *const *)others->pdata,
                                      part == WATCHED ? sight->bulk : NULL, &deadline, error);
    return sight->surveys[part] != NULL;
}

static bool either_survey(const Sight *sight, bool (*test)(const Survey *, const char *), const char *folder)
{
    return test(sight->surveys[WATCHED], folder) || test(sight->surveys[SCANNED], folder);
}

/* Allows an entry that is not hidden by its name, unless it is a mixed folder, which the caller must then enter. */
static WalkStep grant_entry(const Grant *grant, int folder, const char *name, const char *path, mode_t type)
{
    if (type == S_IFDIR && either_survey(grant->sight, survey_is_opaque, path))
        return WALK_SKIP;
    if (type == S_IFDIR && either_survey(grant->sight, survey_is_mixed, path))
        return WALK_ON;
    if (type != S_IFDIR && type != S_IFREG)
        return WALK_SKIP;
    auto_fd int fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == type &&
        (type == S_IFDIR || status.st_nlink == 1 || !view_hides_entry(grant->view, path, type, &status, false)))
        landlock_grant(grant->ruleset, fd, type == S_IFDIR, LANDLOCK_ACCESS_FS_READ_FILE);
    return WALK_SKIP;
}

static WalkStep grant_visited(const WalkEntry *entry, void *grant)
{
    return grant_entry(grant, entry->folder, entry->name, entry->path, entry->type);
}

/* Whatever cannot be examined stays out of reach. Returns whether the path is visible. */
static bool grant_path(Grant *grant, const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0 || view_hides(grant->view, path, &status))
        return false;
    if (grant_entry(grant, AT_FDCWD, path, path, status.st_mode & S_IFMT) == WALK_ON)
        walk_tree(&(Walk){ grant->view, 0, grant->deadline, grant, grant_visited }, path, -1, NULL);
    return true;
}

static int make_ruleset(const Sight *sight, const View *view, const Deadline *deadline, GError **error)
{
    auto_fd int ruleset = landlock_new(LANDLOCK_READS, error);
    if (ruleset < 0)
        return -1;
    Grant grant = { sight, view, deadline, ruleset };
    for (int part = 0; part < PARTS; part++)
        for (guint i = 0; i < sight->tops[part]->len; i++)
            if (grant_path(&grant, sight->tops[part]->pdata[i]))
                landlock_grant_path(ruleset, sight->tops[part]->pdata[i], LANDLOCK_ACCESS_FS_READ_DIR);
    for (const char *const *device = devices; *device; device++)
        landlock_grant_path(ruleset, *device, LANDLOCK_ACCESS_FS_READ_FILE);
    return deadline_check(deadline, error) ? g_steal_fd(&ruleset) : -1;
}

/* Brings the surveys up to date, and the kept ruleset too unless that must be made again, which closes it. */
static bool refresh(Sight *sight, const View *view, const Deadline *deadline, GError **error)
{
    g_autoptr(GPtrArray) arrivals = g_ptr_array_new_with_free_func(g_free);
    for (int part = 0; part < PARTS; part++) {
        SurveyNews news =
            sight->surveys[part] ? survey_update(sight->surveys[part], view, deadline, arrivals) : SURVEY_STALE;
        if (news != SURVEY_CURRENT)
            fd_clear(&sight->ruleset);
        if (news != SURVEY_CURRENT || arrivals->len > 0)
            forget_widened(sight);
        if (news == SURVEY_STALE && !survey_again(sight, view, part, error))
            return false;
    }
    sight->arrivals += arrivals->len;
    sight->version += arrivals->len;
    if (sight->arrivals > ARRIVAL_LIMIT)
        fd_clear(&sight->ruleset);
    for (guint i = 0; sight->ruleset >= 0 && i < arrivals->len; i++)
        grant_path(&(Grant){ sight, view, deadline, sight->ruleset }, arrivals->pdata[i]);
    return true;
}

static int copy_ruleset(int ruleset, GError **error)
{
    int copy = fcntl(ruleset, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        error_set_errno(error, "Cannot start the command");
    return copy;
}

int sight_shared(Sight *sight, const View *view, const Deadline *deadline, gint64 *ret_version, GError **error)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sight->mutex);
    if (!refresh(sight, view, deadline, error))
        return -1;
    if (sight->ruleset < 0) {
        sight->arrivals = 0;
        sight->version++;
        if ((sight->ruleset = make_ruleset(sight, view, deadline, error)) < 0)
            return -1;
    }
    *ret_version = sight->version;
    return copy_ruleset(sight->ruleset, error);
}

static int grant_all(int ruleset, const char *const *paths)
{
    for (; ruleset >= 0 && paths && *paths; paths++)
        landlock_grant_path(ruleset, *paths, LANDLOCK_READS);
    return ruleset;
}

/* A rule holds an inode, so a path that leads to another one needs another ruleset. */
static char *identify(const char *const *paths)
{
    GString *key = g_string_new(NULL);
    for (; *paths; paths++) {
        struct stat status = { 0 };
        stat(*paths, &status);
        g_string_append_printf(key, "%ju:%ju ", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    }
    return g_string_free(key, false);
}

int sight_widened(Sight *sight, const View *view, const char *const *more, const Deadline *deadline, GError **error)
{
    if (more && g_strv_contains(more, "/"))
        return grant_all(landlock_new(LANDLOCK_READS, error), more);

    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sight->mutex);
    if (!refresh(sight, view, deadline, error))
        return -1;
    if (!more || !*more)
        return make_ruleset(sight, view, deadline, error);

    if (++sight->widened_uses > WIDENED_USES_LIMIT)
        forget_widened(sight);
    g_autofree char *key = identify(more);
    void *kept = NULL;
    if (!g_hash_table_lookup_extended(sight->widened, key, NULL, &kept)) {
        kept = GINT_TO_POINTER(grant_all(make_ruleset(sight, view, deadline, error), more));
        if (GPOINTER_TO_INT(kept) < 0)
            return -1;
        g_hash_table_insert(sight->widened, g_steal_pointer(&key), kept);
    }
    return copy_ruleset(GPOINTER_TO_INT(kept), error);
}
