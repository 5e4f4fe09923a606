#include "remote/runner/access/rules.h"

#include "base/fd.h"
#include "base/text.h"
#include "remote/runner/access/lists.h"
#include "remote/runner/access/policy.h"
#include "remote/runner/access/walk.h"

#include <fcntl.h>
#include <time.h>

#define CENSUS_SECONDS 20

/* The last two are where /etc/resolv.conf usually leads. */
const char *const system_folders[] = {
    "/etc",
    "/var/log",
    "/proc",
    "/sys",
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/run/systemd/resolve",
    "/run/resolvconf",
    NULL,
};

/* The hidden files that have more than one name. */
typedef struct {
    GHashTable *files; /* of file_identity; NULL if the count could not be finished */
    char *fingerprint;
    gint64 taken;  /* monotonic */
    time_t second; /* by the clock that stamps files */
} Census;

struct Rules {
    PolicySettings settings;
    GMutex policy_mutex;
    Policy *policy;
    GMutex census_mutex;
    Census census;
};

struct View {
    Rules *rules; /* NULL while the census itself looks */
    Policy *policy;
    gint64 opened;
};

static GStrv absolute_paths(const json_t *paths, const char *another)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    FOR_TEXT(path, paths)
        g_strv_builder_add(builder, path);
    if (another)
        g_strv_builder_add(builder, another);
    GStrv list = g_strv_builder_end(builder);
    for (char **path = list; *path; path++) {
        g_autofree char *given = *path;
        *path = g_canonicalize_filename(given, NULL);
    }
    return list;
}

Rules *rules_new(const json_t *hello, const char *store_path, GError **error)
{
    FOR_TEXT(root, json_object_get(hello, "roots"))
        if (root[0] != '/')
            return fail_null(error, JISR_ERROR_INVALID,
                             "The root \"%s\" is not an absolute path. Correct this host's ROOTS setting.", root);
    Rules *rules = g_new0(Rules, 1);
    PolicySettings *settings = &rules->settings;
    settings->roots = absolute_paths(json_object_get(hello, "roots"), NULL);
    settings->own = absolute_paths(json_object_get(hello, "private"), store_path);
    settings->cwd = g_canonicalize_filename(field_text_or(hello, "cwd", "."), settings->roots[0] ?: "/");
    settings->store = g_strdup(store_path);
    settings->built_in = list_built_in();
    settings->hide = list_to_hide(json_object_get(hello, "hide"));
    settings->show = list_to_show(json_object_get(hello, "show"));
    g_mutex_init(&rules->policy_mutex);
    g_mutex_init(&rules->census_mutex);
    return rules;
}

static void census_clear(Census *census)
{
    g_clear_pointer(&census->files, g_hash_table_unref);
    g_clear_pointer(&census->fingerprint, g_free);
}

void rules_free(Rules *rules)
{
    if (!rules)
        return;
    g_strfreev(rules->settings.roots);
    g_strfreev(rules->settings.own);
    g_free(rules->settings.cwd);
    g_free(rules->settings.store);
    patterns_free(rules->settings.built_in);
    patterns_free(rules->settings.hide);
    patterns_free(rules->settings.show);
    policy_release(rules->policy);
    census_clear(&rules->census);
    g_mutex_clear(&rules->policy_mutex);
    g_mutex_clear(&rules->census_mutex);
    g_free(rules);
}

View *view_open(Rules *rules, GError **error)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&rules->policy_mutex);
    if (!rules->policy || !policy_is_current(rules->policy)) {
        g_autoptr(Policy) previous = g_steal_pointer(&rules->policy);
        if (!(rules->policy = policy_new(&rules->settings, previous, error)))
            return NULL;
    }
    View *view = g_new(View, 1);
    *view = (View){ rules, policy_acquire(rules->policy), g_get_monotonic_time() };
    return view;
}

void view_free(View *view)
{
    if (view)
        policy_release(view->policy);
    g_free(view);
}

const char *view_cwd(const View *view)
{
    return view->policy->cwd;
}

const char *const *view_roots(const View *view)
{
    return (const char *const *)view->policy->roots;
}

const char *view_fingerprint(const View *view)
{
    return view->policy->fingerprint;
}

static const char *folder_holding(const char *const *folders, const char *path)
{
    while (*folders && !path_within(path, *folders))
        folders++;
    return *folders;
}

const char *view_root_of(const View *view, const char *path)
{
    return folder_holding(view_roots(view), path);
}

bool view_check_root(const View *view, const char *path, GError **error)
{
    if (view_root_of(view, path))
        return true;
    g_autofree char *roots = g_strjoinv(", ", view->policy->roots);
    return fail(error, JISR_ERROR_OUTSIDE_ROOTS,
                "%s is outside the folders that may be changed: %s. Only the owner can add one, in this host's ROOTS "
                "setting.",
                path, *roots ? roots : "there are none");
}

bool view_reaches(const View *view, const char *path)
{
    return view_root_of(view, path) || folder_holding(system_folders, path);
}

bool view_heeds_mode(const View *view, const char *path)
{
    static const char *const always[] = { "/etc", "/proc", "/sys", NULL };
    /* Programs installed under /usr/local keep their configuration and data there. */
    return folder_holding(always, path) || (path_within(path, "/usr/local") && !view_root_of(view, path));
}

bool view_forbids(const View *view, const char *path)
{
    const GPtrArray *forbidden = view->policy->forbidden;
    for (guint i = 0; i < forbidden->len; i++)
        if (path_within(path, forbidden->pdata[i]))
            return true;
    const char *name = strrchr(path, '/') + 1;
    return name[0] == '.' && g_ascii_strcasecmp(name, IGNORE_FILE) == 0;
}

typedef struct {
    View view;
    GHashTable *files;
} Count;

static WalkStep count_file(const WalkEntry *entry, void *data)
{
    Count *count = data;
    struct stat status;
    if (entry->type == S_IFDIR)
        return view_forbids(&count->view, entry->path) || g_str_equal(entry->path, "/proc") ||
                       g_str_equal(entry->path, "/sys")
                   ? WALK_SKIP
                   : WALK_ON;
    if (entry->hidden && fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_nlink > 1)
        g_hash_table_add(count->files, file_identity(&status));
    return WALK_ON;
}

static void census_take(Census *census, const View *view)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    census_clear(census);
    *census = (Census){ NULL, g_strdup(view_fingerprint(view)), g_get_monotonic_time(), now.tv_sec };

    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Count count = { { .policy = view->policy }, files };
    Deadline deadline = deadline_in(CENSUS_SECONDS);
    Walk walk = {
        .view = &count.view, .flags = WALK_HIDDEN, .deadline = &deadline, .data = &count, .visit = count_file
    };
    walk_tree(&walk, "/etc", -1, NULL);
    for (const char *const *root = view_roots(view); *root; root++)
        walk_tree(&walk, *root, -1, NULL);
    if (deadline_check(&deadline, NULL))
        census->files = g_steal_pointer(&files);
}

/* Linking or renaming a file sets its change time, so a census stays true of each file that is older. */
static bool has_hidden_twin(const View *view, const struct stat *status)
{
    if (!view->rules || !S_ISREG(status->st_mode) || status->st_nlink < 2)
        return false;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&view->rules->census_mutex);
    Census *census = &view->rules->census;
    if (g_strcmp0(census->fingerprint, view_fingerprint(view)) != 0 ||
        (census->taken <= view->opened && status->st_ctim.tv_sec >= census->second))
        census_take(census, view);
    g_autofree char *identity = file_identity(status);
    return !census->files || g_hash_table_contains(census->files, identity);
}

static bool is_private(const View *view, const char *path, const struct stat *status)
{
    mode_t needed = S_ISDIR(status->st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
    return (status->st_mode & needed) != needed && view_heeds_mode(view, path);
}

bool view_hides_entry(const View *view, const char *path, mode_t type, const struct stat *status, bool above_hidden)
{
    if (view_forbids(view, path))
        return true;
    bool hidden = above_hidden || policy_hides(view->policy, path, type) ||
                  (type == S_IFREG && copies_hold(view->policy->copies, path, status)) ||
                  (status && (is_private(view, path, status) || has_hidden_twin(view, status)));
    return hidden && !policy_shows(view->policy, path, type);
}

bool view_hides(const View *view, const char *path, const struct stat *status)
{
    bool hidden = false;
    g_autofree char *above = g_strdup(path);
    for (char *slash = strchr(above + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        struct stat folder;
        bool known = view_heeds_mode(view, above) && lstat(above, &folder) == 0;
        hidden = view_hides_entry(view, above, S_IFDIR, known ? &folder : NULL, hidden);
        *slash = '/';
    }
    return view_hides_entry(view, path, status ? status->st_mode & S_IFMT : 0, status, hidden);
}
