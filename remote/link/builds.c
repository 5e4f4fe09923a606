#include "remote/link/builds.h"

#include <stdint.h>
#include <sys/stat.h>

const Architecture architectures[] = {
    { "x86_64", "x86_64|amd64" },
    { "aarch64", "aarch64|arm64" },
    { 0 },
};

char *build_path(const char *runners, const char *arch)
{
    return g_strdup_printf("%s/jisr-runner-%s", runners, arch);
}

bool build_identify(const char *runners, const char *arch, Digest *ret_digest, size_t *ret_size)
{
    static GMutex lock;
    static GHashTable *digests;

    g_autofree char *path = build_path(runners, arch);
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    g_autofree char *version = g_strdup_printf("%ju %jd.%ld %s", (uintmax_t)status.st_ino,
                                               (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec, path);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    digests = digests ?: g_hash_table_new(g_str_hash, g_str_equal);
    Digest *digest = g_hash_table_lookup(digests, version);
    if (!digest) {
        g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, NULL);
        if (!file)
            return false;
        digest = g_new(Digest, 1);
        *digest = digest_of(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
        g_hash_table_insert(digests, g_steal_pointer(&version), digest);
    }
    *ret_digest = *digest;
    *ret_size = status.st_size;
    return true;
}
