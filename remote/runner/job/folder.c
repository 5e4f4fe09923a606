#include "remote/runner/job/folder.h"

#include "base/text.h"
#include "remote/runner/job/job.h"
#include "remote/runner/store/disk.h"
#include "remote/runner/store/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define STATUS "status"
#define NEXT_STATUS "status.new"
#define CONTROL "control"
#define BLOCK_BYTES 512

char *job_folder_path(const Runner *runner, const char *id)
{
    const char *gateway = field_text(runner->hello, "gateway_id");
    return id && record_check_id(id, NULL) && record_check_id(gateway, NULL)
               ? g_build_filename(runner->store_path, "jobs", gateway, id, NULL)
               : NULL;
}

int job_folder_open(const char *path)
{
    auto_fd int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (folder < 0 || fstat(folder, &status) < 0)
        return -1;
    errno = EPERM;
    return status.st_uid == geteuid() ? g_steal_fd(&folder) : -1;
}

static void remove_job(int parent, const char *name)
{
    static const char *const files[] = { JOB_LOG, CONTROL, NEXT_STATUS, STATUS };
    int saved = errno;
    auto_fd int folder = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        unlinkat(folder, files[i], 0);
    unlinkat(parent, name, AT_REMOVEDIR);
    errno = saved;
}

int job_folder_create(const char *path, const json_t *status, int *ret_control)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    if (g_mkdir_with_parents(parent, 0700) < 0 || !g_mkdtemp_full(draft, 0700))
        return -1;
    auto_fd int folder = job_folder_open(draft);
    auto_fd int control = folder >= 0 && mkfifoat(folder, CONTROL, 0600) == 0
                              ? openat(folder, CONTROL, O_RDWR | O_NONBLOCK | O_CLOEXEC)
                              : -1;
    /* Renaming never replaces a folder that holds something. */
    if (control < 0 || !job_folder_save(folder, status) || rename(draft, path) < 0) {
        errno = errno == ENOTEMPTY ? EEXIST : errno;
        remove_job(AT_FDCWD, draft);
        return -1;
    }
    *ret_control = g_steal_fd(&control);
    return g_steal_fd(&folder);
}

bool job_folder_flush(int folder)
{
    Flush *flush = flush_new();
    for (const char *const *name = WORDS(".", "..", "../..", "../../.."); *name; name++) {
        auto_fd int fd = openat(folder, *name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        flush_add(flush, fd);
    }
    bool flushed = flush_run(flush);
    flush_free(flush);
    return flushed;
}

int job_folder_control(int folder)
{
    return openat(folder, CONTROL, O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
}

bool job_folder_save(int folder, const json_t *status)
{
    g_autofree char *text = json_encode(status);
    auto_fd int fd = openat(folder, NEXT_STATUS, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    return fd >= 0 && fd_write_all(fd, text, strlen(text)) && renameat(folder, NEXT_STATUS, folder, STATUS) == 0;
}

json_t *job_folder_status(int folder)
{
    /* In this order, since a keeper saves its last status before it lets go. */
    auto_fd int control = job_folder_control(folder);
    bool deserted = control < 0 && errno == ENXIO;
    auto_fd int fd = openat(folder, STATUS, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    g_autoptr(GBytes) text = fd < 0 ? NULL : fd_read_all(fd, MESSAGE_HEAD_LIMIT);
    json_t *status = text ? json_decode(g_bytes_get_data(text, NULL), g_bytes_get_size(text), NULL) : NULL;
    if (deserted && job_is_live(status))
        field_set_text(status, "state", "lost");
    return status;
}

typedef struct {
    const char *name;
    gint64 changed;
    guint64 log_bytes;
} Ended;

static int newest_first(const void *a, const void *b)
{
    gint64 difference = ((const Ended *)b)->changed - ((const Ended *)a)->changed;
    return (difference > 0) - (difference < 0);
}

static GArray *find_ended(int parent, char **names)
{
    GArray *ended = g_array_new(false, false, sizeof(Ended));
    for (char **name = names; name && *name; name++) {
        auto_fd int folder = openat(parent, *name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        auto_fd int control = job_folder_control(folder);
        struct stat status;
        struct stat log = { 0 };
        if (control >= 0 || fstat(folder, &status) < 0)
            continue;
        fstatat(folder, JOB_LOG, &log, AT_SYMLINK_NOFOLLOW);
        Ended job = { *name, status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000,
                      (guint64)log.st_blocks * BLOCK_BYTES };
        g_array_append_val(ended, job);
    }
    g_array_sort(ended, newest_first);
    return ended;
}

void job_folder_prune(const char *path)
{
    g_autofree char *parent_path = g_path_get_dirname(path);
    auto_fd int parent = job_folder_open(parent_path);
    g_auto(GStrv) names = parent < 0 ? NULL : disk_list(parent, ".");
    g_autoptr(GArray) ended = find_ended(parent, names);
    gint64 oldest = g_get_real_time() - JOBS_KEPT_DAYS * G_TIME_SPAN_DAY;
    guint64 bytes = 0;
    for (guint i = 0; i < ended->len; i++) {
        const Ended *job = &g_array_index(ended, Ended, i);
        bytes += job->log_bytes;
        if (i >= JOBS_KEPT || job->changed < oldest || bytes > JOB_LOGS_KEPT_BYTES)
            remove_job(parent, job->name);
    }
}
