/* statvfs on a dead network mount never returns and cannot be interrupted. So each mount is asked on a thread that
 * nobody joins, and is not asked again until that has answered. */
#include "remote/runner/host/facts.h"

#include <mntent.h>
#include <sys/statvfs.h>

#define MOUNTS_MAX 64
#define ANSWER_MS 1500
/* A file system in memory is worth a row only when it is this full. */
#define MEMORY_SHOWN_PCT 80

typedef struct {
    char *mount;
    bool in_memory;
    gint64 asked;
    bool answered, known;
    struct statvfs status;
} Question;

struct Disks {
    GPtrArray *questions;
};

static GMutex mutex;
static GCond answered;
static GPtrArray *open_questions;

static void question_clear(void *question)
{
    g_free(((Question *)question)->mount);
}

static void question_release(void *question)
{
    g_atomic_rc_box_release_full(question, question_clear);
}

static void *answer(void *data)
{
    Question *question = data;
    struct statvfs status = { 0 };
    bool known = statvfs(question->mount, &status) == 0;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&mutex);
    question->status = status;
    question->known = known;
    question->answered = true;
    g_ptr_array_remove_fast(open_questions, question);
    g_cond_broadcast(&answered);
    return NULL;
}

static void ask(Disks *disks, const char *mount, bool in_memory)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&mutex);
    open_questions = open_questions ?: g_ptr_array_new_with_free_func(question_release);
    for (guint i = 0; i < open_questions->len; i++)
        if (g_str_equal(((Question *)open_questions->pdata[i])->mount, mount)) {
            g_ptr_array_add(disks->questions, g_atomic_rc_box_acquire(open_questions->pdata[i]));
            return;
        }
    Question *question = g_atomic_rc_box_new0(Question);
    *question = (Question){ g_strdup(mount), in_memory, g_get_monotonic_time() };
    g_ptr_array_add(disks->questions, question);
    g_autoptr(GThread) thread = g_thread_try_new("statvfs", answer, question, NULL);
    if (thread)
        g_ptr_array_add(open_questions, g_atomic_rc_box_acquire(question));
    else
        question->answered = true;
}

/* Images are always full, and each container has mounts that only repeat the disk beneath. */
static bool holds_data(const struct mntent *entry)
{
    static const char *const images[] = { "squashfs", "iso9660", "erofs", "fuse.snapfuse", NULL };
    static const char *const others[] = { "tmpfs", "zfs", "nfs", "nfs4", "ceph", "9p", "virtiofs", "fuse", NULL };
    static const char *const passed_over[] = { "/var/lib/docker/", "/var/lib/kubelet/", "/run/", "/sys/", "/proc/" };
    for (size_t i = 0; i < G_N_ELEMENTS(passed_over); i++)
        if (g_str_has_prefix(entry->mnt_dir, passed_over[i]))
            return false;
    return !g_strv_contains(images, entry->mnt_type) &&
           (entry->mnt_fsname[0] == '/' || g_str_equal(entry->mnt_dir, "/") ||
            g_strv_contains(others, entry->mnt_type) || g_str_has_prefix(entry->mnt_type, "fuse."));
}

Disks *disks_start(void)
{
    Disks *disks = g_new(Disks, 1);
    disks->questions = g_ptr_array_new_with_free_func(question_release);
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return disks;
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    char buffer[4 * PATH_MAX];
    for (struct mntent entry; disks->questions->len < MOUNTS_MAX && getmntent_r(mounts, &entry, buffer, sizeof buffer);)
        if (holds_data(&entry) &&
            g_hash_table_add(seen, g_strdup(entry.mnt_fsname[0] == '/' ? entry.mnt_fsname : entry.mnt_dir)))
            ask(disks, entry.mnt_dir, g_str_equal(entry.mnt_type, "tmpfs"));
    endmntent(mounts);
    return disks;
}

/* As df counts: rounded up, and without what is kept for root. */
static gint64 percent(guint64 used, guint64 available)
{
    return used ? (gint64)((used * 100 + used + available - 1) / (used + available)) : 0;
}

static json_t *gigabytes(guint64 bytes)
{
    return json_real((double)((bytes >> 20) * 10 >> 10) / 10);
}

static json_t *describe(const Question *question)
{
    const struct statvfs *status = &question->status;
    json_auto_t *row = json_object();
    field_set_text(row, "mount", question->mount);
    if (!question->answered) {
        field_set_flag(row, "stuck", true);
        return g_steal_pointer(&row);
    }
    gint64 used = percent(status->f_blocks - status->f_bfree, status->f_bavail);
    gint64 inodes = percent(status->f_files - status->f_ffree, status->f_ffree);
    if (!question->known || !status->f_blocks || (question->in_memory && MAX(used, inodes) < MEMORY_SHOWN_PCT))
        return NULL;
    json_object_set_new(row, "size_gb", gigabytes((guint64)status->f_blocks * status->f_frsize));
    json_object_set_new(row, "free_gb", gigabytes((guint64)status->f_bavail * status->f_frsize));
    field_set_int(row, "used_pct", used);
    if (status->f_files)
        field_set_int(row, "inodes_pct", inodes);
    if (status->f_flag & ST_RDONLY)
        field_set_flag(row, "read_only", true);
    return g_steal_pointer(&row);
}

json_t *disks_finish(Disks *disks)
{
    g_autoptr(GPtrArray) questions = disks->questions;
    g_free(disks);
    json_t *rows = json_array();
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&mutex);
    for (guint i = 0; i < questions->len; i++) {
        const Question *question = questions->pdata[i];
        while (!question->answered &&
               g_cond_wait_until(&answered, &mutex, question->asked + ANSWER_MS * G_TIME_SPAN_MILLISECOND))
            continue;
        json_array_append_new(rows, describe(question));
    }
    return rows;
}
