#include "remote/runner/sandbox/landlock.h"

#include "base/fd.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SCOPE_SIGNAL (1ULL << 1)
#define FILE_RIGHTS                                                                                                  \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_TRUNCATE | \
     LANDLOCK_DEVICE_IOCTL)

int landlock_abi(void)
{
    static atomic_int known;
    if (known <= 0)
        known = (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return MAX(known, 0);
}

static guint64 known_rights(void)
{
    static const int count_by_abi[] = { 0, 13, 14, 15, 15, 16 };
    return (1ULL << count_by_abi[MIN((size_t)landlock_abi(), G_N_ELEMENTS(count_by_abi) - 1)]) - 1;
}

int landlock_new(guint64 handled, GError **error)
{
    if (landlock_abi() == 0) {
        error_set(error, JISR_ERROR_UNSUPPORTED,
                  "Its kernel offers no Landlock, which needs Linux 5.13 or later with \"landlock\" in "
                  "/sys/kernel/security/lsm, and a container that lets its system calls through.");
        return -1;
    }
    const struct {
        guint64 files, network, scopes;
    } attributes = {
        .files = (handled | LANDLOCK_ACCESS_FS_REFER) & known_rights(),
        .scopes = (handled & LANDLOCK_SIGNALS) && landlock_abi() >= LANDLOCK_ABI_SIGNALS ? SCOPE_SIGNAL : 0,
    };
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
    if (ruleset < 0)
        error_set_errno(error, "Cannot make a Landlock ruleset");
    return ruleset;
}

bool landlock_grant(int ruleset, int fd, bool is_folder, guint64 rights)
{
    const struct landlock_path_beneath_attr rule = { rights & known_rights() & (is_folder ? ~0ULL : FILE_RIGHTS), fd };
    return !rule.allowed_access || syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

bool landlock_grant_path(int ruleset, const char *path, guint64 rights)
{
    auto_fd int fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && landlock_grant(ruleset, fd, S_ISDIR(status.st_mode), rights);
}

bool landlock_enter(int ruleset, GError **error)
{
    return (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0) ||
           fail_errno(error, "Cannot enter the Landlock sandbox");
}
