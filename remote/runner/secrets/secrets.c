/* One walk finds the hidden files, and inotify says when to walk again. */
#include "remote/runner/secrets/secrets.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/random.h"
#include "remote/runner/access/lists.h"
#include "remote/runner/access/walk.h"
#include "remote/runner/secrets/extract.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#define FOLDERS_LIMIT 4096
#define FOLDER_ENTRIES_LIMIT 2000
#define FILES_LIMIT 2000
#define SETTINGS_FILE_LIMIT ((size_t)256 << 10)
#define SETTINGS_VALUES_LIMIT 20000
#define DATA_LIMIT ((size_t)2 << 20)
/* How long a walk is trusted where inotify could not be had. */
#define UNWATCHED_LIFE (2 * G_TIME_SPAN_SECOND)

/* Large or busy, and no place for an application's secrets. */
static const char *const barren_folders[] = { ".git",  "node_modules", "vendor",  "venv",     ".venv",   "__pycache__",
                                              "cache", ".cache",       "session", "sessions", "uploads", NULL };

struct Secrets {
    Rules *rules;
    GMutex lock;
    int watcher;
    GHashTable *folders; /* watch descriptor to path; a file's watch is not in it */
    gint64 expires;      /* 0 until the first walk */
    char *fingerprint;
    json_t *settings; /* as keys. They stay, since a value that was just replaced or deleted may still open doors. */
    json_t *values;
    Digest edition;
    char *series;
    json_int_t number; /* of this edition in the series */
    Mask *mask;
};

typedef struct {
    Secrets *secrets;
    const View *view;
    Patterns *built_in;
    GQueue waiting; /* folders, shallowest first, so that the limits cut off the least likely places */
    unsigned folders, entries, files;
    json_t *data;
    size_t data_room;
} Harvest;

static int watch(Secrets *secrets, const char *path, guint32 events)
{
    int id = inotify_add_watch(secrets->watcher, path, events);
    if (id < 0 && access(path, R_OK) == 0)
        secrets->expires = MIN(secrets->expires, g_get_monotonic_time() + UNWATCHED_LIFE);
    return id;
}

static char *read_start(const WalkEntry *entry, size_t limit)
{
    struct stat status;
    if (fstatat(entry->folder, entry->name, &status, 0) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    auto_fd int fd = openat(entry->folder, entry->name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    size_t wanted = MIN((size_t)status.st_size, limit);
    g_autofree char *bytes = g_malloc(wanted + 1);
    ssize_t size = read(fd, bytes, wanted);
    if (size <= 0 || memchr(bytes, '\0', size))
        return NULL;
    size_t mark = size >= 3 && memcmp(bytes, "\uFEFF", 3) == 0 ? 3 : 0;
    return g_utf8_make_valid(bytes + mark, size - mark);
}

static void harvest_file(Harvest *harvest, const WalkEntry *entry)
{
    Secrets *secrets = harvest->secrets;
    bool owners =
        view_root_of(harvest->view, entry->path) && !patterns_cover(harvest->built_in, entry->path + 1, false);
    bool data = owners && is_data_file(entry->name);
    /* A hidden log would have us walk again at each line that it gains. */
    if (!data || !g_str_has_suffix(entry->name, ".log"))
        watch(secrets, entry->path, IN_MODIFY);
    g_autofree char *text =
        read_start(entry, data ? MAX(harvest->data_room, SETTINGS_FILE_LIMIT) : SETTINGS_FILE_LIMIT + 1);
    if (text && data)
        extract_data(harvest->data, entry->name, text, &harvest->data_room);
    if (text && strlen(text) < SETTINGS_FILE_LIMIT && json_object_size(secrets->settings) < SETTINGS_VALUES_LIMIT &&
        (!data || g_str_has_suffix(entry->name, ".json") || !strchr(entry->name, '.')))
        extract_settings(secrets->settings, entry->name, text);
}

static WalkStep visit(const WalkEntry *entry, void *data)
{
    Harvest *harvest = data;
    if (entry->hidden && view_forbids(harvest->view, entry->path))
        return WALK_SKIP;
    if (entry->type == S_IFDIR && !g_strv_contains(barren_folders, entry->name) && harvest->folders++ < FOLDERS_LIMIT)
        g_queue_push_tail(&harvest->waiting, g_strdup(entry->path));
    if (entry->type != S_IFDIR && entry->hidden && !g_str_has_suffix(entry->name, "_history") &&
        harvest->files++ < FILES_LIMIT)
        harvest_file(harvest, entry);
    return ++harvest->entries < FOLDER_ENTRIES_LIMIT || view_root_of(harvest->view, entry->path) == NULL ? WALK_SKIP
                                                                                                         : WALK_STOP;
}

static void harvest_tree(Harvest *harvest, const char *top)
{
    Walk walk = { .view = harvest->view, .flags = WALK_HIDDEN | WALK_SORTED, .data = harvest, .visit = visit };
    harvest->folders = 0;
    for (char *folder = g_strdup(top); folder; folder = g_queue_pop_head(&harvest->waiting)) {
        int id = watch(harvest->secrets, folder, IN_CREATE | IN_MOVED_TO | IN_ONLYDIR);
        harvest->entries = 0;
        walk_tree(&walk, folder, -1, NULL);
        g_hash_table_insert(harvest->secrets->folders, GINT_TO_POINTER(id), folder);
    }
}

/* A password that is also the project's name would mask every path, and so give itself away. */
static void publish(Secrets *secrets, const View *view, json_t *found)
{
    json_decref(secrets->values);
    secrets->values = json_array();
    g_autoptr(Digester) digester = digester_new();
    const char *value;
    json_t *unused;
    json_object_foreach(found, value, unused) {
        if (strstr(view_cwd(view), value))
            continue;
        json_array_append_new(secrets->values, json_string(value));
        digester_add(digester, value, strlen(value) + 1);
    }
    secrets->edition = digester_finish(digester);
    secrets->number++;
    mask_release(secrets->mask);
    secrets->mask = mask_new(secrets->values);
}

static void gather(Secrets *secrets, const View *view)
{
    if (secrets->watcher < 0)
        secrets->watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    secrets->expires = G_MAXINT64;
    g_free(secrets->fingerprint);
    secrets->fingerprint = g_strdup(view_fingerprint(view));

    g_autoptr(Patterns) built_in = list_built_in();
    json_auto_t *data = json_object();
    Harvest harvest = { .secrets = secrets, .view = view, .built_in = built_in, .data = data, .data_room = DATA_LIMIT };
    const char *root = view_root_of(view, view_cwd(view));
    if (root && !g_str_equal(root, view_cwd(view)))
        harvest_tree(&harvest, view_cwd(view));
    for (const char *const *top = view_roots(view); *top; top++)
        harvest_tree(&harvest, *top);
    harvest_tree(&harvest, "/etc");
    json_object_update(data, secrets->settings);
    publish(secrets, view, data);
}

static bool event_matters(const Secrets *secrets, const View *view, const struct inotify_event *event)
{
    if (event->len == 0)
        return event->mask & (IN_MODIFY | IN_Q_OVERFLOW);
    if (event->mask & IN_ISDIR)
        return !g_strv_contains(barren_folders, event->name);
    const char *folder = g_hash_table_lookup(secrets->folders, GINT_TO_POINTER(event->wd));
    g_autofree char *path = g_build_filename(folder ?: "/", event->name, NULL);
    struct stat status;
    return lstat(path, &status) == 0 && view_hides(view, path, &status);
}

/* Reads every pending event. */
static bool has_changed(const Secrets *secrets, const View *view)
{
    bool changed =
        g_get_monotonic_time() >= secrets->expires || !g_str_equal(secrets->fingerprint, view_fingerprint(view));
    _Alignas(struct inotify_event) char events[4096];
    for (ssize_t size; (size = read(secrets->watcher, events, sizeof events)) > 0;) {
        for (const char *at = events; !changed && at < events + size;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            changed = event_matters(secrets, view, event);
            at += sizeof *event + event->len;
        }
    }
    return changed;
}

/* Without the rules no op can run either, so the last values will do. */
static void refresh(Secrets *secrets)
{
    g_autoptr(View) view = view_open(secrets->rules, NULL);
    if (view && has_changed(secrets, view))
        gather(secrets, view);
}

Mask *secrets_mask(Secrets *secrets)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&secrets->lock);
    refresh(secrets);
    return mask_acquire(secrets->mask);
}

json_t *secrets_since(Secrets *secrets, const char *edition)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&secrets->lock);
    refresh(secrets);
    if (!secrets->values || g_strcmp0(edition, secrets->edition.hex) == 0)
        return NULL;
    return json_pack("{s:s, s:s, s:I, s:O}", "edition", secrets->edition.hex, "series", secrets->series, "number",
                     secrets->number, "values", secrets->values);
}

Secrets *secrets_new(Rules *rules)
{
    Secrets *secrets = g_new0(Secrets, 1);
    secrets->rules = rules;
    secrets->watcher = -1;
    secrets->series = random_id("series");
    secrets->folders = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    secrets->settings = json_object();
    g_mutex_init(&secrets->lock);
    return secrets;
}

void secrets_free(Secrets *secrets)
{
    fd_clear(&secrets->watcher);
    g_hash_table_unref(secrets->folders);
    g_free(secrets->fingerprint);
    g_free(secrets->series);
    json_decref(secrets->settings);
    json_decref(secrets->values);
    mask_release(secrets->mask);
    g_mutex_clear(&secrets->lock);
    g_free(secrets);
}
