#include "remote/runner/access/policy.h"

#include "base/text.h"
#include "remote/runner/access/lists.h"
#include "remote/runner/access/trail.h"
#include "remote/runner/access/walk.h"

/* Links directly in a root or the working folder are always current. Deeper ones are sought within these bounds. */
#define DEEP_LINK_DEPTH 4
#define DEEP_LINK_ENTRIES 20000
#define DEEP_LINK_SECONDS 10
#define LAYER_LIMIT 512
/* File times advance in ticks, so a second change this soon after the first might leave the same time. */
#define TICK_MS 20
#define COARSE_TICK_MS 2000

/* A list applied to what lies beneath `folder`, or beneath each of its children, as if that stood at `prefix`. */
typedef struct {
    const Patterns *patterns;
    char *folder; /* without a final slash, so empty for the root folder */
    size_t length;
    bool each_child;
    char *prefix;
} Layer;

typedef struct {
    char *path;
    struct stat status; /* zeroed if there is no such file */
    bool recent;
} Stamp;

static void layer_clear(void *data)
{
    Layer *layer = data;
    g_free(layer->folder);
    g_free(layer->prefix);
}

static void layer_add(GArray *layers, const Patterns *patterns, const char *folder, bool each_child, const char *prefix)
{
    folder = folder[1] ? folder : "";
    for (guint i = 0; i < layers->len; i++) {
        const Layer *other = &g_array_index(layers, Layer, i);
        if (other->patterns == patterns && other->each_child == each_child && g_str_equal(other->folder, folder) &&
            g_str_equal(other->prefix, prefix))
            return;
    }
    Layer layer = { patterns, g_strdup(folder), strlen(folder), each_child, g_strdup(prefix) };
    if (!patterns_are_empty(patterns))
        g_array_append_val(layers, layer);
    else
        layer_clear(&layer);
}

/* The part of `path` that the layer judges, or NULL. */
static const char *layer_part(const Layer *layer, const char *path)
{
    if (strncmp(path, layer->folder, layer->length) != 0 || path[layer->length] != '/' || !path[layer->length + 1])
        return NULL;
    const char *slash = layer->each_child ? strchr(path + layer->length + 1, '/') : path + layer->length;
    return slash ? slash + 1 : NULL;
}

/* Makes patterns that speak of paths through `link` apply to the same files under `target`. */
static void layers_follow(GArray *layers, const char *link, const char *target, bool each_child)
{
    for (guint i = 0, count = layers->len; i < count && !g_str_equal(link, target); i++) {
        Layer layer = g_array_index(layers, Layer, i);
        const char *part = layer_part(&layer, link);
        if (!part || (!patterns_span_folders(layer.patterns) && path_within(target, layer.length ? layer.folder : "/")))
            continue;
        g_autofree char *prefix = g_strconcat(layer.prefix, part, "/", NULL);
        layer_add(layers, layer.patterns, target, each_child, prefix);
    }
}

static void hiding_follow(Policy *policy, const char *link, const char *target, bool each_child)
{
    layers_follow(policy->hide, link, target, each_child);
    layers_follow(policy->hide_anywhere, link, target, each_child);
}

static bool layers_list(const GArray *layers, const char *path, mode_t type)
{
    /* A link may stand for a folder, and a missing entry may become one. */
    bool either = type == S_IFLNK || type == 0;
    for (guint i = 0; i < layers->len; i++) {
        const Layer *layer = &g_array_index(layers, Layer, i);
        const char *part = layer_part(layer, path);
        if (part && (patterns_match_under(layer->patterns, layer->prefix, part, type == S_IFDIR) == MATCH_LISTED ||
                     (either && patterns_match_under(layer->patterns, layer->prefix, part, true) == MATCH_LISTED)))
            return true;
    }
    return false;
}

static bool is_above_a_root(const Policy *policy, const char *path)
{
    for (char **root = policy->roots; *root; root++)
        if (path_within(*root, path) && !g_str_equal(*root, path))
            return true;
    return false;
}

/* An owner who hides "data/" does not mean the site in /data/site. */
static bool is_listed(const Policy *policy, const char *path, mode_t type)
{
    return layers_list(policy->hide, path, type) ||
           (layers_list(policy->hide_anywhere, path, type) && !is_above_a_root(policy, path));
}

bool policy_hides(const Policy *policy, const char *path, mode_t type)
{
    return is_listed(policy, path, type) ||
           (g_hash_table_size(policy->hidden_paths) > 0 && g_hash_table_contains(policy->hidden_paths, path));
}

bool policy_shows(const Policy *policy, const char *path, mode_t type)
{
    return layers_list(policy->show, path, type);
}

static struct stat status_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status : (struct stat){ 0 };
}

static void stamp_clear(void *stamp)
{
    g_free(((Stamp *)stamp)->path);
}

/* Taken before the file is read, so that a change in between is noticed next time. */
static void stamp_add(Policy *policy, const char *folder, const char *name)
{
    Stamp stamp = { .path = g_build_filename(folder, name, NULL) };
    stamp.status = status_of(stamp.path);
    struct timespec changed = stamp.status.st_ctim;
    gint64 age = clock_now() - (changed.tv_sec * 1000 + changed.tv_nsec / 1000000);
    stamp.recent = age < (changed.tv_nsec ? TICK_MS : COARSE_TICK_MS);
    g_array_append_val(policy->stamps, stamp);
}

bool policy_is_current(const Policy *policy)
{
    for (guint i = 0; i < policy->stamps->len; i++) {
        const Stamp *stamp = &g_array_index(policy->stamps, Stamp, i);
        struct stat now = status_of(stamp->path);
        if (stamp->recent || now.st_ino != stamp->status.st_ino || now.st_dev != stamp->status.st_dev ||
            now.st_ctim.tv_sec != stamp->status.st_ctim.tv_sec || now.st_ctim.tv_nsec != stamp->status.st_ctim.tv_nsec)
            return false;
    }
    return g_get_monotonic_time() < policy->deep_links_expire;
}

/* Stamps the folder as the owner named it, reads its .jisrignore, and returns its physical path. */
static char *add_folder(Policy *policy, const char *named, GChecksum *checksum, GError **error)
{
    stamp_add(policy, named, NULL);
    stamp_add(policy, named, IGNORE_FILE);
    g_autofree char *folder = trail_physical(named);
    g_checksum_update(checksum, (const guchar *)folder, strlen(folder) + 1);
    Patterns *list = list_from_folder(folder, checksum, error);
    if (!list)
        return NULL;
    g_ptr_array_add(policy->lists, list);
    layer_add(policy->hide, list, folder, false, "");
    if (!patterns_are_empty(list)) {
        g_autofree char *file = g_build_filename(folder, IGNORE_FILE, NULL);
        g_ptr_array_add(policy->forbidden, trail_physical(file));
    }
    return g_steal_pointer(&folder);
}

/* The folder of releases, if the working folder is a link to one of them. */
static char *releases_folder(const Policy *policy, const PolicySettings *settings)
{
    g_autofree char *above = g_path_get_dirname(policy->cwd);
    if (g_file_test(settings->cwd, G_FILE_TEST_IS_SYMLINK))
        for (char **root = policy->roots; *root; root++)
            if (path_within(above, *root) && !g_str_equal(above, *root))
                return g_steal_pointer(&above);
    return NULL;
}

/* People write paths from the application's folder, which in a release layout is not the root; and what is hidden in
 * the current release is just as secret in the others. */
static void add_layers(Policy *policy, const PolicySettings *settings)
{
    g_autofree char *releases = releases_folder(policy, settings);
    const char *application = releases ?: policy->cwd;
    for (guint i = 0; i < policy->lists->len; i++)
        if (i >= g_strv_length(policy->roots) || path_within(policy->cwd, policy->roots[i]))
            layer_add(policy->hide, policy->lists->pdata[i], application, releases, "");
    layer_add(policy->hide, settings->built_in, "/", false, "");
    layer_add(policy->hide_anywhere, settings->hide, "/", false, "");
    layer_add(policy->hide, settings->hide, application, releases, "");
    layer_add(policy->show, settings->show, "/", false, "");
    layer_add(policy->show, settings->show, policy->cwd, false, "");
    for (size_t i = 0; settings->roots[i] && policy->roots[i]; i++) {
        layer_add(policy->hide, settings->hide, policy->roots[i], false, "");
        layer_add(policy->show, settings->show, policy->roots[i], false, "");
        hiding_follow(policy, settings->roots[i], policy->roots[i], false);
        layers_follow(policy->show, settings->roots[i], policy->roots[i], false);
    }
    if (!g_str_equal(settings->cwd, policy->cwd)) {
        hiding_follow(policy, settings->cwd, application, releases);
        layers_follow(policy->show, settings->cwd, policy->cwd, false);
    }
}

typedef struct {
    const Policy *policy;
    GPtrArray *links;
    unsigned depth;
    size_t entries_left;
} LinkSearch;

static WalkStep collect_link(const WalkEntry *entry, void *data)
{
    static const char *const passed_over[] = { "node_modules", "vendor", "proc", "sys", NULL };
    LinkSearch *search = data;
    if (search->entries_left-- == 0)
        return WALK_STOP;
    if (entry->type == S_IFLNK)
        g_ptr_array_add(search->links, g_strdup(entry->path));
    return entry->type == S_IFDIR && entry->depth < search->depth && !g_strv_contains(passed_over, entry->name) &&
                   !policy_hides(search->policy, entry->path, S_IFDIR)
               ? WALK_ON
               : WALK_SKIP;
}

static GPtrArray *find_links(const Policy *policy, unsigned depth, size_t entries)
{
    GPtrArray *links = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < policy->lists->len; i++) {
        LinkSearch search = { policy, links, depth, entries };
        walk_tree(&(Walk){ .visit = collect_link, .data = &search }, policy->roots[i] ?: policy->cwd, -1, NULL);
    }
    return links;
}

/* A link lends its name to its target: `.env -> live.conf` hides live.conf, and with `storage -> ../shared/storage`
 * the pattern "storage/private" holds there too. Only hiding is passed on, since a chain can make links. */
static void add_links(Policy *policy, const GPtrArray *links, GChecksum *checksum)
{
    for (guint i = 0; i < links->len; i++) {
        const char *link = links->pdata[i];
        bool hidden = is_listed(policy, link, S_IFLNK) && !policy_shows(policy, link, S_IFLNK);
        if (!hidden && !g_file_test(link, G_FILE_TEST_IS_DIR))
            continue;
        g_auto(Trail) trail = trail_follow(link, false);
        const char *target = trail.path->str;
        if (!trail.links || path_within(link, target) || (hidden && path_within(policy->cwd, target)))
            continue;
        if (hidden && g_hash_table_add(policy->hidden_paths, g_strdup(target)))
            g_checksum_update(checksum, (const guchar *)target, trail.path->len + 1);
        if (!hidden && policy->hide->len + policy->hide_anywhere->len < LAYER_LIMIT) {
            hiding_follow(policy, link, target, false);
            g_checksum_update(checksum, (const guchar *)link, strlen(link) + 1);
            g_checksum_update(checksum, (const guchar *)target, trail.path->len + 1);
        }
    }
}

static GArray *array_of(guint size, GDestroyNotify clear)
{
    GArray *array = g_array_new(false, false, size);
    g_array_set_clear_func(array, clear);
    return array;
}

Policy *policy_new(const PolicySettings *settings, const Policy *previous, GError **error)
{
    g_autoptr(Policy) policy = g_atomic_rc_box_new0(Policy);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    policy->roots = g_new0(char *, g_strv_length(settings->roots) + 1);
    policy->forbidden = g_ptr_array_new_with_free_func(g_free);
    policy->hidden_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    policy->hide = array_of(sizeof(Layer), layer_clear);
    policy->hide_anywhere = array_of(sizeof(Layer), layer_clear);
    policy->show = array_of(sizeof(Layer), layer_clear);
    policy->stamps = array_of(sizeof(Stamp), stamp_clear);
    policy->lists = g_ptr_array_new_with_free_func((GDestroyNotify)patterns_free);

    for (size_t i = 0; settings->roots[i]; i++) {
        if (!(policy->roots[i] = add_folder(policy, settings->roots[i], checksum, error)))
            return NULL;
        if (!policy->cwd && g_str_equal(settings->roots[i], settings->cwd))
            policy->cwd = g_strdup(policy->roots[i]);
    }
    if (!policy->cwd && !(policy->cwd = add_folder(policy, settings->cwd, checksum, error)))
        return NULL;
    for (char **own = settings->own; *own; own++)
        g_ptr_array_add(policy->forbidden, trail_physical(*own));
    add_layers(policy, settings);
    if (settings->store) {
        stamp_add(policy, settings->store, COPIES_FILE);
        if (!(policy->copies = copies_load(settings->store, checksum, error)))
            return NULL;
    }

    bool reuse = previous && g_get_monotonic_time() < previous->deep_links_expire &&
                 g_str_equal(previous->cwd, policy->cwd) &&
                 g_strv_equal((const char *const *)previous->roots, (const char *const *)policy->roots);
    policy->deep_links = reuse ? g_ptr_array_ref(previous->deep_links)
                               : find_links(policy, policy->roots[0] ? DEEP_LINK_DEPTH : 1, DEEP_LINK_ENTRIES);
    policy->deep_links_expire =
        reuse ? previous->deep_links_expire : g_get_monotonic_time() + DEEP_LINK_SECONDS * G_USEC_PER_SEC;
    g_autoptr(GPtrArray) near_links = find_links(policy, 1, G_MAXSIZE);
    add_links(policy, near_links, checksum);
    add_links(policy, policy->deep_links, checksum);
    policy->fingerprint = g_strdup(g_checksum_get_string(checksum));
    return g_steal_pointer(&policy);
}

static void policy_clear(void *data)
{
    Policy *policy = data;
    g_strfreev(policy->roots);
    g_free(policy->cwd);
    g_free(policy->fingerprint);
    g_ptr_array_unref(policy->forbidden);
    g_hash_table_unref(policy->hidden_paths);
    g_array_unref(policy->hide);
    g_array_unref(policy->hide_anywhere);
    g_array_unref(policy->show);
    g_array_unref(policy->stamps);
    g_ptr_array_unref(policy->lists);
    copies_free(policy->copies);
    g_clear_pointer(&policy->deep_links, g_ptr_array_unref);
}

Policy *policy_acquire(Policy *policy)
{
    return g_atomic_rc_box_acquire(policy);
}

void policy_release(Policy *policy)
{
    if (policy)
        g_atomic_rc_box_release_full(policy, policy_clear);
}
