#include "remote/runner/sandbox/grant.h"

#include "base/fd.h"
#include "remote/runner/access/walk.h"
#include "remote/runner/sandbox/landlock.h"

#include <fcntl.h>

static const char *const devices[] = { "/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", NULL };

typedef struct {
    const Grant *grant;
    int ruleset;
} Target;

static bool any_survey(const Grant *grant, bool (*test)(const Survey *, const char *), const char *folder)
{
    for (RegionKind kind = 0; kind < REGION_COUNT; kind++)
        if (test(grant->regions[kind]->survey, folder))
            return true;
    return false;
}

/* Allows an entry that is not hidden by its name, unless it is a mixed folder, which the caller must then enter. */
static WalkStep grant_entry(const Target *target, int folder, const char *name, const char *path, mode_t type)
{
    const Grant *grant = target->grant;
    if (type == S_IFDIR && any_survey(grant, survey_is_opaque, path))
        return WALK_SKIP;
    if (type == S_IFDIR && any_survey(grant, survey_is_mixed, path))
        return WALK_ON;
    if (type != S_IFDIR && type != S_IFREG)
        return WALK_SKIP;
    auto_fd int fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == type &&
        (type == S_IFDIR || status.st_nlink == 1 || !view_hides_entry(grant->view, path, type, &status, false)))
        landlock_grant(target->ruleset, fd, type == S_IFDIR, LANDLOCK_ACCESS_FS_READ_FILE);
    return WALK_SKIP;
}

static WalkStep grant_visited(const WalkEntry *entry, void *target)
{
    return grant_entry(target, entry->folder, entry->name, entry->path, entry->type);
}

bool grant_path(const Grant *grant, int ruleset, const char *path)
{
    Target target = { grant, ruleset };
    struct stat status;
    if (lstat(path, &status) < 0 || view_hides(grant->view, path, &status))
        return false;
    if (grant_entry(&target, AT_FDCWD, path, path, status.st_mode & S_IFMT) == WALK_ON)
        walk_tree(&(Walk){ grant->view, 0, grant->deadline, &target, grant_visited }, path, -1, NULL);
    return true;
}

int grant_regions(const Grant *grant, GError **error)
{
    auto_fd int ruleset = landlock_new(LANDLOCK_READS, error);
    if (ruleset < 0)
        return -1;
    for (RegionKind kind = 0; kind < REGION_COUNT; kind++) {
        const GPtrArray *tops = grant->regions[kind]->tops;
        for (guint i = 0; i < tops->len; i++)
            if (grant_path(grant, ruleset, tops->pdata[i]))
                landlock_grant_path(ruleset, tops->pdata[i], LANDLOCK_ACCESS_FS_READ_DIR);
    }
    for (const char *const *device = devices; *device; device++)
        landlock_grant_path(ruleset, *device, LANDLOCK_ACCESS_FS_READ_FILE);
    return deadline_check(grant->deadline, error) ? g_steal_fd(&ruleset) : -1;
}
