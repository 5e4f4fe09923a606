#include "remote/runner/snapshot/fence.h"

#include "base/text.h"
#include "remote/runner/access/trail.h"
#include "remote/runner/sandbox/landlock.h"
#include "remote/runner/snapshot/namespace.h"
#include "remote/runner/store/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LANDLOCK_ABI_TRUNCATE 3

/* Whoever can talk to one of these can have a daemon write anywhere. */
static const char *const control_sockets[] = {
    "/run/systemd/private",
    "/run/systemd/io.systemd.Manager",
    "/run/dbus",
    "/run/user",
    "/run/docker.sock",
    "/var/run/docker.sock",
    "/run/docker",
    "/run/containerd",
    "/run/podman",
    "/run/crio",
    "/run/k3s",
    "/run/libvirt",
    "/run/snapd.socket",
    "/var/snap/lxd/common/lxd/unix.socket",
    "/var/lib/incus/unix.socket",
};

static const char *const devices[] = { "/dev/null",    "/dev/zero", "/dev/full", "/dev/random",
                                       "/dev/urandom", "/dev/tty",  "/dev/ptmx" };

/* Whether this process can give a command a mount namespace. */
static bool fence_has_mounts(void)
{
    static _Atomic bool proved;
    pid_t pid = proved ? -1 : fork();
    if (pid == 0)
        _exit(namespace_unshare() ? EXIT_SUCCESS : EXIT_FAILURE);
    int status = -1;
    if (pid > 0 && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0)
        proved = true;
    return proved;
}

/* A path may hold any bytes, and JSON may not. */
static void add_path(json_t *list, const char *path)
{
    g_autofree char *escaped = g_uri_escape_string(path, "/", false);
    json_array_append_new(list, json_string(escaped));
}

static json_t *list_of(const GPtrArray *paths)
{
    json_t *list = json_array();
    for (guint i = 0; i < paths->len; i++)
        add_path(list, paths->pdata[i]);
    return list;
}

static GPtrArray *paths_of(const json_t *details, const char *key)
{
    GPtrArray *paths = g_ptr_array_new_null_terminated(1, g_free, true);
    FOR_TEXT(escaped, json_object_get(details, key))
        g_ptr_array_add(paths, g_uri_unescape_string(escaped, NULL));
    return paths;
}

json_t *fence_describe(const Runner *runner, const Fence *fence, GError **error)
{
    bool mounts = fence_has_mounts();
    if (!mounts && landlock_abi() > 0 && landlock_abi() < LANDLOCK_ABI_TRUNCATE)
        return fail_null(error, JISR_ERROR_UNSUPPORTED,
                         "Nothing was run: this account may not have a mount namespace, and without one this kernel "
                         "cannot stop a command from emptying files outside its scope. The owner can allow user "
                         "namespaces, or approve a chain with the scope \"shell:unconfined\".");
    if (fence->protected->len > FENCE_PROTECTED_MAX)
        return fail_null(error, JISR_ERROR_TOO_LARGE,
                         "The scope holds more than %d protected paths, so nothing was run. Name fewer in `paths`, or "
                         "ask the owner to put their folder in the host's PROTECTED setting.",
                         FENCE_PROTECTED_MAX);
    json_t *writable = list_of(fence->writable);
    if (fence->cache)
        add_path(writable, fence->cache);
    json_t *masked = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(control_sockets); i++)
        add_path(masked, control_sockets[i]);
    add_path(masked, runner->store_path);
    FOR_TEXT(path, json_object_get(runner->hello, "private"))
        add_path(masked, path);
    return json_pack("{s:s, s:b, s:o, s:o, s:o, s:O*}", "name", fence_confiner.name, "mounts", mounts, "writable",
                     writable, "protected", list_of(fence->protected), "masked", masked, "files", fence->files);
}

/* Grants all of `path` except `excepted`. A folder that holds an exception gets no right of its own. */
static bool grant_around(int ruleset, const char *path, char **excepted, GError **error)
{
    bool mixed = false;
    for (char **exception = excepted; exception && *exception; exception++) {
        if (g_str_equal(*exception, path))
            return true;
        mixed |= path_within(*exception, path);
    }
    auto_fd int fd = namespace_open(path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ENOENT || fail_errno(error, "Cannot open %s to the command", path);
    if (!mixed)
        return landlock_grant(ruleset, fd, S_ISDIR(status.st_mode), LANDLOCK_WRITES) ||
               fail_errno(error, "Cannot open %s to the command", path);
    g_auto(GStrv) names = disk_list(fd, ".");
    for (char **name = names; name && *name; name++) {
        g_autofree char *child = g_build_filename(path, *name, NULL);
        if (!grant_around(ruleset, child, excepted, error))
            return false;
    }
    return true;
}

static bool enter_landlock(char **writable, char **excepted, bool shared_memory, GError **error)
{
    auto_fd int ruleset = landlock_new(LANDLOCK_WRITES | LANDLOCK_DEVICES | LANDLOCK_SIGNALS, error);
    if (ruleset < 0)
        return false;
    for (char **path = writable; *path; path++)
        if (!grant_around(ruleset, *path, excepted, error))
            return false;
    const guint64 use = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_TRUNCATE | LANDLOCK_DEVICE_IOCTL;
    for (size_t i = 0; i < G_N_ELEMENTS(devices); i++)
        landlock_grant_path(ruleset, devices[i], use);
    if (shared_memory)
        landlock_grant_path(ruleset, SHARED_MEMORY, LANDLOCK_WRITES);
    return landlock_enter(ruleset, error);
}

/* A command that stays root keeps what it needs to work on other accounts' files, and nothing that could undo its
 * confinement. The next execve applies this. */
static bool limit_root(GError **error)
{
    const guint64 kept = 1 << CAP_CHOWN | 1 << CAP_DAC_OVERRIDE | 1 << CAP_FOWNER | 1 << CAP_FSETID | 1 << CAP_SETUID |
                         1 << CAP_SETGID | 1 << CAP_NET_BIND_SERVICE;
    for (unsigned long number = 0; prctl(PR_CAPBSET_READ, number) >= 0; number++)
        if (!(kept >> number & 1) && prctl(PR_CAPBSET_READ, number) == 1 && prctl(PR_CAPBSET_DROP, number) < 0)
            return fail_errno(error, "Cannot take root's privileges from the command");
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[2] = { 0 };
    bool known = syscall(SYS_capget, &header, sets) == 0;
    sets[0].inheritable = sets[1].inheritable = 0;
    return (known && syscall(SYS_capset, &header, sets) == 0) ||
           fail_errno(error, "Cannot take root's privileges from the command");
}

/* With no namespace, root could change any mode and talk to any daemon, so it may do neither at all. */
static bool filter_root(GError **error)
{
    static const char *const calls[] = { "chmod",       "fchmod",       "fchmodat",     "chown",         "fchown",
                                         "lchown",      "fchownat",     "setxattr",     "lsetxattr",     "fsetxattr",
                                         "removexattr", "lremovexattr", "fremovexattr", "io_uring_setup" };
    /* fchmodat2, setxattrat and removexattrat, which have the same numbers everywhere and which libseccomp may not
     * know. */
    static const int newer_calls[] = { 452, 463, 466 };
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int problem = filter ? seccomp_rule_add(filter, SCMP_ACT_ERRNO(EACCES), SCMP_SYS(socket), 1,
                                            SCMP_A0(SCMP_CMP_MASKED_EQ, G_MAXUINT32, AF_UNIX))
                         : -ENOMEM;
    for (size_t i = 0; i < G_N_ELEMENTS(calls) && !problem; i++)
        problem = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), seccomp_syscall_resolve_name(calls[i]), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(newer_calls) && !problem; i++)
        problem = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), newer_calls[i], 0);
    errno = -(problem ?: seccomp_load(filter));
    bool loaded = errno == 0 || fail_errno(error, "Cannot confine the command");
    seccomp_release(filter);
    return loaded;
}

static bool put_file(const char *scratch, const json_t *file, GError **error)
{
    g_autofree char *path = g_build_filename(scratch, field_text_or(file, "path", ""), NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(GBytes) content = text_from_base64(field_text_or(file, "base64", ""));
    g_mkdir_with_parents(folder, 0700);
    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, field_flag(file, "executable") ? 0700 : 0600);
    return (content && fd >= 0 && fd_write_all(fd, g_bytes_get_data(content, NULL), g_bytes_get_size(content))) ||
           fail_errno(error, "Cannot write %s", path);
}

/* With the account's own rights, since the folder is the account's to rearrange. */
static bool put_files(const json_t *files, const Account *account, const char *scratch, GError **error)
{
    if (json_array_size(files) && !scratch)
        return fail(error, JISR_ERROR_FAILED, "There is no room for the command's files in /tmp or /var/tmp.");
    if (!account_is_own(account))
        setfsuid(account->uid);
    bool written = true;
    FOR_JSON(file, files)
        written = written && put_file(scratch, file, error);
    setfsuid(geteuid());
    return written;
}

static bool enter(const json_t *details, const Account *account, const char *scratch, GError **error)
{
    g_autoptr(GPtrArray) writable = paths_of(details, "writable");
    g_autoptr(GPtrArray) protected = paths_of(details, "protected");
    g_autoptr(GPtrArray) masked = paths_of(details, "masked");
    if (scratch)
        g_ptr_array_add(writable, trail_physical(scratch));
    char **allowed = (char **)writable->pdata;
    if (!put_files(json_object_get(details, "files"), account, scratch, error) ||
        (account->uid == 0 && !limit_root(error)))
        return false;
    if (!field_flag(details, "mounts"))
        return enter_landlock(allowed, (char **)protected->pdata, false, error) &&
               (account->uid != 0 || filter_root(error));
    if (!namespace_unshare())
        return fail_errno(error, "Cannot give the command a mount namespace");
    return namespace_arrange(allowed, (char **)protected->pdata, (char **)masked->pdata, error) &&
           enter_landlock(allowed, NULL, namespace_add_shared_memory(allowed), error);
}

const Confiner fence_confiner = { "fence", enter };
