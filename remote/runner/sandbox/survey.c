#include "remote/runner/sandbox/survey.h"

#include "base/fd.h"
#include "remote/runner/access/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#define EVENTS (IN_CREATE | IN_MOVED_TO | IN_MOVED_FROM | IN_ATTRIB | IN_MOVE_SELF | IN_ONLYDIR | IN_DONT_FOLLOW)
#define EVENT_BYTES 16384
#define LIFE_IN_SCANS 100
/* The last part of its life, in which the next one is made. */
#define RENEWAL_PARTS 10

struct Survey {
    const Patterns *bulk;
    GStrv others;
    char *fingerprint;
    int inotify;
    GMutex mutex;        /* guards the rest while a scan's threads run */
    GHashTable *watched; /* from a watch to its Folder */
    GHashTable *mixed, *opaque;
    unsigned bulk_watches;
    bool partial; /* some of the bulk is not watched */
    bool blind;   /* a folder that needs a watch has none */
    bool narrowed;
    gint64 due, expires;
};

typedef struct {
    bool in_bulk;
    char path[];
} Folder;

typedef struct {
    Survey *survey;
    const View *view;
    bool in_bulk; /* where it starts */
} Scan;

bool survey_is_mixed(const Survey *survey, const char *folder)
{
    return g_hash_table_contains(survey->mixed, folder);
}

bool survey_is_opaque(const Survey *survey, const char *folder)
{
    return g_hash_table_contains(survey->opaque, folder);
}

gint64 survey_due(const Survey *survey)
{
    return survey->partial ? survey->due : G_MAXINT64;
}

static void note_hidden(Survey *survey, const char *path)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&survey->mutex);
    for (char *folder = g_path_get_dirname(path); g_hash_table_add(survey->mixed, folder);) {
        survey->narrowed = true;
        folder = g_path_get_dirname(folder);
    }
}

static bool note_unlisted(const char *path, int problem, void *data)
{
    Survey *survey = ((Scan *)data)->survey;
    if (problem == EACCES && access(path, X_OK) < 0)
        return true;
    note_hidden(survey, path);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&survey->mutex);
    survey->narrowed |= g_hash_table_add(survey->opaque, g_strdup(path));
    return true;
}

/* Before the folder is listed, so that no entry falls between the listing and the watch. */
static void watch(Survey *survey, const char *path, bool in_bulk)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&survey->mutex);
    if (!survey->bulk || (in_bulk && survey->bulk_watches++ >= SURVEY_BULK_WATCH_LIMIT)) {
        survey->partial = true;
        return;
    }
    errno = ENOSPC;
    bool room = g_hash_table_size(survey->watched) < SURVEY_WATCH_LIMIT;
    int id = room ? inotify_add_watch(survey->inotify, path, EVENTS) : -1;
    if (id < 0) {
        survey->blind |= errno != EACCES && errno != ENOENT && errno != ENOTDIR;
        return;
    }
    /* A bind mount can show one folder under two names, and events would be judged by only one of them. */
    const Folder *known = g_hash_table_lookup(survey->watched, GINT_TO_POINTER(id));
    survey->blind |= known && !g_str_equal(known->path, path);
    size_t size = strlen(path) + 1;
    Folder *folder = g_malloc(sizeof *folder + size);
    folder->in_bulk = in_bulk;
    memcpy(folder->path, path, size);
    g_hash_table_insert(survey->watched, GINT_TO_POINTER(id), folder);
}

static bool is_bulk(const Survey *survey, const char *folder)
{
    return !survey->bulk || patterns_match(survey->bulk, folder + 1, true) == MATCH_LISTED;
}

/* A folder's context is non-NULL if it is, or lies in, a bulk tree. */
static void *enter(const WalkFolder *folder G_GNUC_UNUSED, const char *path, int fd G_GNUC_UNUSED, void *above,
                   void *data)
{
    const Scan *scan = data;
    return above || scan->in_bulk || is_bulk(scan->survey, path) ? data : NULL;
}

static bool has_hidden_name_elsewhere(const Scan *scan, const WalkEntry *entry)
{
    struct stat status;
    return entry->type == S_IFREG && !entry->status && !entry->context &&
           fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_nlink > 1 &&
           view_hides_entry(scan->view, entry->path, S_IFREG, &status, false);
}

/* A link is judged by where it leads, and sysfs lets nobody read a file that has no read bit. */
static bool can_be_read(const WalkEntry *entry)
{
    return entry->type != S_IFLNK && !(entry->status && !(entry->status->st_mode & (S_IRUSR | S_IRGRP)) &&
                                       g_str_has_prefix(entry->path, "/sys/"));
}

static WalkStep visit(const WalkEntry *entry, void *data)
{
    const Scan *scan = data;
    if (entry->hidden || has_hidden_name_elsewhere(scan, entry)) {
        if (can_be_read(entry))
            note_hidden(scan->survey, entry->path);
        return WALK_SKIP;
    }
    if (entry->type != S_IFDIR || g_strv_contains((const char *const *)scan->survey->others, entry->path))
        return WALK_SKIP;
    watch(scan->survey, entry->path, entry->context);
    return WALK_ON;
}

static bool scan_folder(Scan *scan, const char *path, WalkFlags flags, const Deadline *deadline, GError **error)
{
    watch(scan->survey, path, scan->in_bulk);
    Walk walk = { scan->view, WALK_HIDDEN | flags, deadline, scan, visit, note_unlisted, enter };
    if (walk_tree(&walk, path, -1, NULL))
        return true;
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        note_unlisted(path, EACCES, scan);
    return deadline_check(deadline, error);
}

Survey *survey_new(const View *view, const char *const *tops, const char *const *others, const Patterns *bulk,
                   gint64 life, const Deadline *deadline, GError **error)
{
    gint64 started = g_get_monotonic_time();
    g_autoptr(Survey) survey = g_new(Survey, 1);
    *survey = (Survey){
        .bulk = bulk,
        .others = g_strdupv((char **)others),
        .fingerprint = g_strdup(view_fingerprint(view)),
        .inotify = bulk ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1,
        .watched = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .mixed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .opaque = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    g_mutex_init(&survey->mutex);
    for (const char *const *top = tops; *top; top++)
        if (!scan_folder(&(Scan){ survey, view }, *top, WALK_THREADS, deadline, error))
            return NULL;
    life = MAX(life, (g_get_monotonic_time() - started) * LIFE_IN_SCANS);
    survey->expires = started + life;
    survey->due = survey->expires - life / RENEWAL_PARTS;
    return g_steal_pointer(&survey);
}

void survey_free(Survey *survey)
{
    if (!survey)
        return;
    fd_clear(&survey->inotify);
    g_hash_table_unref(survey->watched);
    g_hash_table_unref(survey->mixed);
    g_hash_table_unref(survey->opaque);
    g_mutex_clear(&survey->mutex);
    g_strfreev(survey->others);
    g_free(survey->fingerprint);
    g_free(survey);
}

/* For an entry that has appeared, or changed its mode. Returns false if the survey has lost track. */
static bool consider(Scan *scan, const char *path, guint32 what, const Deadline *deadline)
{
    struct stat status;
    if (lstat(path, &status) < 0 || S_ISLNK(status.st_mode))
        return true;
    Survey *survey = scan->survey;
    if (view_hides_entry(scan->view, path, status.st_mode & S_IFMT, &status, false)) {
        note_hidden(survey, path);
        /* Rights stay with an inode, whatever its name or mode becomes; and its other names are now hidden too. */
        survey->narrowed |= !(what & IN_CREATE);
        return S_ISDIR(status.st_mode) || status.st_nlink == 1;
    }
    if (!S_ISDIR(status.st_mode) || g_strv_contains((const char *const *)survey->others, path))
        return true;
    g_hash_table_remove(survey->opaque, path);
    return scan_folder(scan, path, 0, deadline, NULL);
}

static bool take_event(Survey *survey, const View *view, const struct inotify_event *event, const Deadline *deadline,
                       GPtrArray *arrivals)
{
    /* A folder that moves takes the names of all the watches beneath it along. */
    if (event->mask & (IN_Q_OVERFLOW | IN_MOVE_SELF | IN_UNMOUNT))
        return false;
    if (event->mask & IN_IGNORED)
        g_hash_table_remove(survey->watched, GINT_TO_POINTER(event->wd));
    const Folder *folder = g_hash_table_lookup(survey->watched, GINT_TO_POINTER(event->wd));
    if (!folder || event->len == 0)
        return true;
    bool mixed = survey_is_mixed(survey, folder->path);
    if (event->mask & IN_MOVED_FROM) {
        survey->narrowed |= mixed;
        return true;
    }
    if ((event->mask & IN_ATTRIB) && !(event->mask & IN_ISDIR) && !view_heeds_mode(view, folder->path))
        return true;
    g_autofree char *path = g_build_filename(folder->path, event->name, NULL);
    if (mixed)
        g_ptr_array_add(arrivals, g_strdup(path));
    Scan scan = { survey, view, folder->in_bulk || is_bulk(survey, folder->path) };
    return consider(&scan, path, event->mask, deadline);
}

SurveyNews survey_update(Survey *survey, const View *view, const Deadline *deadline, GPtrArray *arrivals)
{
    if (!g_str_equal(survey->fingerprint, view_fingerprint(view)) ||
        (survey->partial && g_get_monotonic_time() > survey->expires))
        return SURVEY_STALE;
    survey->narrowed = false;
    _Alignas(struct inotify_event) char events[EVENT_BYTES];
    for (ssize_t size;
         !survey->blind && survey->inotify >= 0 && (size = read(survey->inotify, events, sizeof events)) > 0;)
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;
            if (!take_event(survey, view, event, deadline, arrivals))
                return SURVEY_STALE;
            at += sizeof *event + event->len;
        }
    return survey->blind ? SURVEY_STALE : survey->narrowed ? SURVEY_NARROWED : SURVEY_CURRENT;
}
