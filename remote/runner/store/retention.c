#include "remote/runner/store/retention.h"

#include "remote/runner/store/record.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define HASH_LENGTH 64
#define DAY_S 86400

/* Adds each hash in the text to `names`, and returns the size of the blobs that were not in it. Nothing is parsed, so
 * records that a later release wrote keep their blobs too. */
static guint64 collect(const StoreWork *work, GBytes *text, GHashTable *names)
{
    size_t size = 0, run = 0;
    const char *bytes = g_bytes_get_data(text, &size);
    guint64 total = 0;
    for (size_t i = 0; i <= size; i++) {
        if (i < size && g_ascii_isxdigit(bytes[i])) {
            run++;
            continue;
        }
        char *name = run == HASH_LENGTH ? g_strndup(bytes + i - run, run) : NULL;
        struct stat status;
        if (name && g_hash_table_add(names, name) && fstatat(work->blobs, name, &status, 0) == 0)
            total += status.st_blocks * 512;
        run = 0;
    }
    return total;
}

static bool collect_folder(const StoreWork *work, int above, const char *name, GHashTable *names)
{
    auto_fd int folder = openat(above, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return errno == ENOENT;
    g_auto(GStrv) files = disk_list(folder, ".");
    for (char **file = files; file && *file; file++) {
        g_autoptr(GBytes) text = record_text(folder, *file);
        if (text)
            collect(work, text, names);
        else if (errno != EISDIR || !collect_folder(work, folder, *file, names))
            return false;
    }
    return files != NULL;
}

typedef struct {
    const char *name;
    struct timespec written;
} Dated;

static int newest_first(const void *a, const void *b)
{
    const struct timespec *x = &((const Dated *)a)->written, *y = &((const Dated *)b)->written;
    if (x->tv_sec != y->tv_sec)
        return x->tv_sec < y->tv_sec ? 1 : -1;
    return y->tv_nsec - x->tv_nsec;
}

static void drop_records(const StoreWork *work, const Retention *retention, const json_t *live_chains)
{
    g_auto(GStrv) names = disk_list(work->journal, ".");
    g_autoptr(GArray) records = g_array_new(false, false, sizeof(Dated));
    struct stat status;
    for (char **name = names; name && *name; name++)
        if (fstatat(work->journal, *name, &status, 0) == 0)
            g_array_append_vals(records, &(Dated){ *name, status.st_mtim }, 1);
    g_array_sort(records, newest_first);

    g_autoptr(GHashTable) counted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    guint64 total = 0;
    for (guint i = 0; i < records->len; i++) {
        const Dated *record = &g_array_index(records, Dated, i);
        g_autoptr(GBytes) text = record_text(work->journal, record->name);
        if (!text)
            continue;
        bool newest = total == 0, fence = g_bytes_get_size(text) == 0;
        total += g_bytes_get_size(text) + collect(work, text, counted);
        bool old = clock_now() / 1000 - record->written.tv_sec > retention->days * DAY_S;
        if (fence ? !old : newest || (!old && total <= retention->bytes))
            continue;
        json_auto_t *facts = record_parse_facts(text);
        if (!json_has_text(live_chains, field_text_or(facts, "chain_id", "")))
            unlinkat(work->journal, record->name, 0);
    }
}

void retention_apply(const StoreWork *work, const Retention *retention, const json_t *live_chains)
{
    drop_records(work, retention, live_chains);
    retention_sweep(work);
}

void retention_sweep(const StoreWork *work)
{
    g_autoptr(GHashTable) needed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (fsync(work->journal) < 0 || !collect_folder(work, work->top, "open", needed) ||
        !collect_folder(work, work->top, "journals", needed) || !collect_folder(work, work->top, "pins", needed))
        return;
    g_auto(GStrv) blobs = disk_list(work->blobs, ".");
    for (char **blob = blobs; blob && *blob; blob++)
        if (!g_hash_table_contains(needed, *blob))
            unlinkat(work->blobs, *blob, 0);
}
