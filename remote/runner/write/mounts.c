#include "remote/runner/write/mounts.h"

#include "remote/runner/store/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOUNTINFO_MAX ((size_t)16 << 20)
/* Mounting takes a new process, so a survey holds until one starts; in case it does not, only this long. */
#define SURVEY_LIFETIME (2 * G_USEC_PER_SEC)
/* Up to this many new process ids are tried one by one, which costs less than reading all of /proc again. */
#define NEW_PIDS_MAX 64

/* Mounts belong to the machine, so one survey serves all threads. */
static struct {
    GMutex lock;
    gint64 expires;
    gint64 last_pid;
    GHashTable *namespaces; /* the id of its first mount → a process in it */
    GHashTable *mounts; /* the last name of either end → a GPtrArray of paths through /proc that reach the mount */
} survey;

/* The number in a small file of /proc that follows its `skip`th blank; 0 if there is none. */
static gint64 read_number(const char *path, unsigned skip)
{
    char text[64] = { 0 };
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *at = fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? text : NULL;
    while (at && skip--)
        at = strchr(at + 1, ' ');
    return at ? g_ascii_strtoll(at, NULL, 10) : 0;
}

static void note_process(gint64 pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%" G_GINT64_FORMAT "/mountinfo", pid);
    void *first_mount = GINT_TO_POINTER(pid > 0 ? read_number(path, 0) : 0);
    if (first_mount && !g_hash_table_contains(survey.namespaces, first_mount))
        g_hash_table_insert(survey.namespaces, first_mount, GINT_TO_POINTER(pid));
}

static void note_mount(const char *end, const char *reach)
{
    const char *name = strrchr(end, '/') ?: end;
    GPtrArray *paths = g_hash_table_lookup(survey.mounts, name);
    if (!paths)
        g_hash_table_insert(survey.mounts, g_strdup(name), paths = g_ptr_array_new_with_free_func(g_free));
    g_ptr_array_add(paths, g_strdup(reach));
}

/* False if the process has gone. */
static bool read_mounts(int pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mountinfo", pid);
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GBytes) text = fd < 0 ? NULL : fd_read_all(fd, MOUNTINFO_MAX);
    g_auto(GStrv) lines = text ? g_strsplit(g_bytes_get_data(text, NULL), "\n", -1) : NULL;
    for (char **line = lines; line && *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", 6);
        if (g_strv_length(fields) < 6 || g_str_equal(fields[3], "/"))
            continue;
        g_autofree char *source = g_strcompress(fields[3]);
        g_autofree char *target = g_strcompress(fields[4]);
        g_autofree char *reach = g_strdup_printf("/proc/%d/root%s", pid, target);
        note_mount(source, reach);
        note_mount(target, reach);
    }
    return lines != NULL;
}

static bool read_namespaces(void)
{
    g_hash_table_remove_all(survey.mounts);
    bool whole = true;
    GHashTableIter each;
    g_hash_table_iter_init(&each, survey.namespaces);
    for (void *pid; g_hash_table_iter_next(&each, NULL, &pid);)
        whole &= read_mounts(GPOINTER_TO_INT(pid));
    return whole;
}

static void refresh(void)
{
    if (!survey.mounts) {
        survey.namespaces = g_hash_table_new(NULL, NULL);
        survey.mounts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    }
    gint64 now = g_get_monotonic_time(), known = survey.last_pid;
    survey.last_pid = read_number("/proc/loadavg", 4);
    gint64 started = survey.last_pid - known;
    if (now < survey.expires && known > 0 && started >= 0 && started <= NEW_PIDS_MAX) {
        /* The last one known is tried again: it may have entered a namespace since. */
        for (gint64 pid = known; started > 0 && pid <= survey.last_pid; pid++)
            note_process(pid);
        if (started == 0 || read_namespaces())
            return;
    }
    g_hash_table_remove_all(survey.namespaces);
    note_process(getpid());
    g_auto(GStrv) names = disk_list(AT_FDCWD, "/proc");
    for (char **name = names; name && *name; name++)
        if (g_ascii_isdigit(**name))
            note_process(g_ascii_strtoll(*name, NULL, 10));
    survey.expires = read_namespaces() ? now + SURVEY_LIFETIME : now;
}

bool mounts_involve(const char *path)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&survey.lock);
    refresh();
    const GPtrArray *candidates = g_hash_table_lookup(survey.mounts, strrchr(path, '/'));
    struct stat ours, theirs;
    if (!candidates || lstat(path, &ours) < 0)
        return false;
    /* One that cannot be looked at counts, since keeping an inode for nothing does no harm. */
    for (guint i = 0; i < candidates->len; i++)
        if (stat(candidates->pdata[i], &theirs) < 0 || (theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino))
            return true;
    return false;
}
