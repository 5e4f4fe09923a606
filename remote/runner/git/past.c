#include "remote/runner/git/past.h"

#define BATCH_COMMITS 1000
#define REMEMBERED_MAX 16
#define ID_LENGTH_LEAST 40

struct Past {
    GMutex mutex;
    GHashTable *examined, *blobs, *aliases; /* sets of commits, of contents, and of paths */
};

/* No content and the empty one, in SHA-1 and in SHA-256, are no secret. */
static const char *const harmless[] = {
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
    NULL,
};

GArray *deltas_parse(const GString *raw)
{
    GArray *deltas = g_array_new(false, false, sizeof(Delta));
    FOR_FIELD(field, raw) {
        if (field[0] != ':' || !strchr(field, ' '))
            continue;
        Delta delta = { field, .status = strrchr(field, ' ')[1] };
        if (field[1] != ':' && (delta.status == 'R' || delta.status == 'C'))
            delta.source = field = field_after(raw, field);
        delta.path = field = field_after(raw, field);
        g_array_append_val(deltas, delta);
    }
    return deltas;
}

static GHashTable *set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void past_clear(void *data)
{
    Past *past = data;
    g_hash_table_unref(past->examined);
    g_hash_table_unref(past->blobs);
    g_hash_table_unref(past->aliases);
    g_mutex_clear(&past->mutex);
}

void past_close(Past *past)
{
    g_atomic_rc_box_release_full(past, past_clear);
}

static Past *recall(const Repo *repo)
{
    static GMutex mutex;
    static GHashTable *remembered;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&mutex);
    remembered = remembered ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)past_close);
    g_autofree char *key = g_strconcat(view_fingerprint(repo->view), repo->top, NULL);
    Past *past = g_hash_table_lookup(remembered, key);
    if (!past) {
        if (g_hash_table_size(remembered) >= REMEMBERED_MAX)
            g_hash_table_remove_all(remembered);
        past = g_atomic_rc_box_new0(Past);
        *past = (Past){ .examined = set_new(), .blobs = set_new(), .aliases = set_new() };
        g_mutex_init(&past->mutex);
        g_hash_table_insert(remembered, g_steal_pointer(&key), past);
    }
    return g_atomic_rc_box_acquire(past);
}

static void note_blobs(Past *past, const Delta *delta)
{
    g_auto(GStrv) words = g_strsplit(delta->head, " ", -1);
    for (char **word = words; *word; word++)
        if (strlen(*word) >= ID_LENGTH_LEAST && (*word)[strspn(*word, "0")] && !g_strv_contains(harmless, *word))
            g_hash_table_add(past->blobs, g_strdup(*word));
}

/* Adds to `telling` the commits that touch a hidden file. In `raw`, a commit's id comes before its files. */
static void note_contents(Past *past, const Repo *repo, const GString *raw, GString *telling)
{
    g_autoptr(GHashTable) visible = g_hash_table_new(g_str_hash, g_str_equal);
    const char *commit = NULL;
    FOR_FIELD(field, raw) {
        if (field[0] != ':') {
            commit = field;
            continue;
        }
        Delta delta = { field, .path = field_after(raw, field) };
        field = delta.path;
        if (g_hash_table_contains(visible, field) || !repo_hides(repo, field)) {
            g_hash_table_add(visible, (char *)field);
            continue;
        }
        note_blobs(past, &delta);
        if (commit)
            g_string_append_printf(telling, "%s\n", g_steal_pointer(&commit));
    }
}

/* A template that a hidden file was copied from stays visible. */
static bool note_aliases(Past *past, const Repo *repo, const char *commits, GError **error)
{
    Git git = { WORDS("diff-tree", "--stdin", "-r", "-z", "--no-abbrev", "-C", "--diff-filter=RC"), .input = commits };
    g_autoptr(GString) raw = repo_run(repo, &git, error);
    g_autoptr(GArray) deltas = raw ? deltas_parse(raw) : NULL;
    for (guint i = 0; deltas && i < deltas->len; i++) {
        const Delta *delta = &g_array_index(deltas, Delta, i);
        bool from_hidden = delta->source && repo_hides(repo, delta->source);
        if (!from_hidden && !(delta->source && delta->status == 'R' && repo_hides(repo, delta->path)))
            continue;
        note_blobs(past, delta);
        g_hash_table_add(past->aliases, g_strdup(from_hidden ? delta->path : delta->source));
    }
    return raw != NULL;
}

static bool examine(Past *past, const Repo *repo, char *const *commits, size_t count, GError **error)
{
    g_autoptr(GString) input = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(input, "%s\n", commits[i]);
    Git git = { WORDS("diff-tree", "--stdin", "-r", "-z", "--no-abbrev", "--no-renames", "--root", "-c", "--raw"),
                .input = input->str };
    g_autoptr(GError) problem = NULL;
    g_autoptr(GString) raw = repo_run(repo, &git, &problem);
    if (error_is(problem, JISR_ERROR_TOO_LARGE) && count > 1)
        return examine(past, repo, commits, count / 2, error) &&
               examine(past, repo, commits + count / 2, count - count / 2, error);
    if (!raw)
        return fail_with(error, &problem);
    g_autoptr(GString) telling = g_string_new(NULL);
    note_contents(past, repo, raw, telling);
    if (telling->len && !note_aliases(past, repo, telling->str, error))
        return false;
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(past->examined, g_strdup(commits[i]));
    return true;
}

static bool catch_up(Past *past, const Repo *repo, char **commits, GError **error)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&past->mutex);
    g_autoptr(GPtrArray) fresh = g_ptr_array_new();
    for (; *commits; commits++)
        if (**commits && !g_hash_table_contains(past->examined, *commits))
            g_ptr_array_add(fresh, *commits);
    for (guint at = 0; at < fresh->len; at += BATCH_COMMITS)
        if (!examine(past, repo, (char **)fresh->pdata + at, MIN(BATCH_COMMITS, fresh->len - at), error))
            return false;
    return true;
}

Past *past_open(const Repo *repo, const char *const *commits, GError **error)
{
    g_autoptr(GString) list =
        repo_run(repo, &(Git){ WORDS("rev-list", "--all", "--reflog"), commits, .paths = WORDS(NULL) }, error);
    if (!list)
        return NULL;
    g_auto(GStrv) all = g_strsplit_set(list->str, "\n", -1);
    g_autoptr(Past) past = recall(repo);
    return catch_up(past, repo, all, error) ? g_steal_pointer(&past) : NULL;
}

bool past_withholds(Past *past, const Repo *repo, const char *path, const char *ids)
{
    if (repo_hides(repo, path))
        return true;
    g_auto(GStrv) words = g_strsplit(ids, " ", -1);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&past->mutex);
    for (char **word = words; *word; word++)
        if (g_hash_table_contains(past->blobs, *word))
            return true;
    return g_hash_table_contains(past->aliases, path);
}
