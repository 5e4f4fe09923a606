/* file_search: several threads search a tree, and the answer is still the first matches in path order. Only the files
 * that can be among those are kept, and once there are enough of them, all that sorts later is passed over. */
#include "base/fd.h"
#include "base/text.h"
#include "remote/runner/access/walk.h"
#include "remote/runner/read/gitignore.h"
#include "remote/runner/read/glob.h"
#include "remote/runner/read/names.h"
#include "remote/runner/read/read.h"
#include "remote/runner/read/scan.h"
#include "remote/runner/secrets/secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>

#define DEFAULT_RESULTS 100

typedef struct {
    char *path;
    json_t *rows;
    size_t weight;
} Hit;

typedef enum { SKIP_IGNORED, SKIP_BINARY, SKIP_UNREADABLE, SKIP_DEEP, SKIP_KINDS } Skip;

typedef struct {
    const View *view;
    Pattern *pattern;
    Glob glob;
    Deadline deadline;
    bool gitignore;
    Gitignore *above;
    gint64 context;
    size_t most, bytes;
    char *cursor_path; /* physical; with `cursor_line`, the last match of the page before */
    gint64 cursor_line;

    Scanner scanners[WALK_THREAD_LIMIT];
    atomic_uint skipped[SKIP_KINDS];
    atomic_bool full;
    GMutex mutex;
    GArray *hits; /* in path order */
    GError *error;
} Search;

static void hit_clear(void *data)
{
    Hit *hit = data;
    g_free(hit->path);
    json_decref(hit->rows);
}

static void search_clear(Search *search)
{
    for (size_t i = 0; i < WALK_THREAD_LIMIT; i++) {
        matcher_free(search->scanners[i].matcher);
        line_reader_clear(&search->scanners[i].reader);
    }
    pattern_free(search->pattern);
    glob_clear(&search->glob);
    gitignore_free(search->above);
    g_free(search->cursor_path);
    g_array_unref(search->hits);
    g_clear_error(&search->error);
    g_mutex_clear(&search->mutex);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

/* Keeps the hits that fill a page, and at least one match more, which shows that the page is not all. */
static void keep_hit(Search *search, const char *path, json_t *rows)
{
    Hit hit = { g_strdup(path), rows };
    FOR_JSON(row, rows)
        hit.weight += scan_row_weight(row, 0);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&search->mutex);
    guint at = search->hits->len;
    while (at > 0 && walk_compare(g_array_index(search->hits, Hit, at - 1).path, path) > 0)
        at--;
    g_array_insert_val(search->hits, at, hit);

    size_t count = 0;
    size_t weight = 0;
    for (guint i = 0; i < search->hits->len; i++) {
        const Hit *kept = &g_array_index(search->hits, Hit, i);
        count += json_array_size(kept->rows);
        weight += kept->weight;
        if (count > search->most || (count > 1 && weight > search->bytes)) {
            g_array_set_size(search->hits, i + 1);
            search->full = true;
        }
    }
}

static bool is_off_the_page(Search *search, const char *path)
{
    if (search->cursor_path && walk_compare(path, search->cursor_path) < 0 && !path_within(search->cursor_path, path))
        return true;
    if (!search->full)
        return false;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&search->mutex);
    return walk_compare(path, g_array_index(search->hits, Hit, search->hits->len - 1).path) > 0;
}

static WalkStep search_file(Search *search, unsigned thread, const char *path, int fd, gint64 size)
{
    Scanner *scanner = &search->scanners[thread];
    if (!scanner->matcher)
        *scanner = (Scanner){ .matcher = matcher_new(search->pattern, &search->deadline),
                              .deadline = &search->deadline,
                              .context = search->context,
                              .most = search->most + 1,
                              .bytes = search->bytes };
    g_autoptr(GError) problem = NULL;
    gint64 after = g_strcmp0(path, search->cursor_path) == 0 ? search->cursor_line : 0;
    json_t *rows = scan_file(scanner, fd, size, after, &problem);
    if (rows)
        keep_hit(search, path, rows);
    if (scanner->reader.binary || scanner->reader.problem)
        search->skipped[scanner->reader.binary ? SKIP_BINARY : SKIP_UNREADABLE]++;
    if (!problem)
        return WALK_ON;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&search->mutex);
    if (!search->error)
        g_propagate_prefixed_error(&search->error, g_steal_pointer(&problem), "In %s: ", path);
    return WALK_STOP;
}

static bool note_failure(G_GNUC_UNUSED const char *path, int problem, void *data)
{
    ((Search *)data)->skipped[problem == ENAMETOOLONG ? SKIP_DEEP : SKIP_UNREADABLE] += problem != ENOENT;
    return true;
}

static WalkStep visit(const WalkEntry *entry, void *data)
{
    Search *search = data;
    bool is_folder = entry->type == S_IFDIR;
    if ((!is_folder && entry->type != S_IFREG) || is_off_the_page(search, entry->path) ||
        glob_prunes(&search->glob, entry->relative, is_folder) ||
        (!is_folder && !glob_wants(&search->glob, entry->relative, false)))
        return WALK_SKIP;
    if (gitignore_ignores(entry->context ?: search->above, entry->path, is_folder)) {
        search->skipped[SKIP_IGNORED]++;
        return WALK_SKIP;
    }
    if (is_folder)
        return WALK_ON;

    auto_fd int fd = openat(entry->folder, entry->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        note_failure(entry->path, errno, search);
        return WALK_SKIP;
    }
    /* Only the file that was really opened can tell its type, and whether it has other names. */
    if (!S_ISREG(status.st_mode) || ((status.st_nlink > 1 || entry->status) &&
                                     view_hides_entry(search->view, entry->path, S_IFREG, &status, false)))
        return WALK_SKIP;
    return search_file(search, entry->thread, entry->path, fd, status.st_size);
}

static void *enter(const WalkFolder *folder, const char *path, int fd, void *above, void *data)
{
    const Search *search = data;
    Gitignore *outer = above ?: search->above;
    Gitignore *chain = walk_folder_has(folder, GITIGNORE) ? gitignore_push(outer, path, fd) : outer;
    return chain == outer ? above : chain;
}

static bool search_place(Search *search, const Place *place, GError **error)
{
    bool is_folder = S_ISDIR(place->status.st_mode);
    auto_fd int fd = is_folder ? place_open_folder(place, error) : place_open(place, O_RDONLY, error);
    if (fd < 0)
        return false;
    g_autoptr(GError) problem = NULL;
    Walk walk = {
        .view = search->view,
        .flags = WALK_SORTED | WALK_THREADS,
        .deadline = &search->deadline,
        .data = search,
        .visit = visit,
        .failed = note_failure,
        .enter = search->gitignore ? enter : NULL,
        .leave = gitignore_pop,
    };
    search->above = is_folder && search->gitignore ? gitignore_above(search->view, place->path) : NULL;
    if (!is_folder)
        search_file(search, 0, place->path, fd, place->status.st_size);
    else if (!walk_tree(&walk, place->path, fd, &problem) && !search->error)
        search->error = g_steal_pointer(&problem);
    return !search->error || error_is(search->error, JISR_ERROR_TIMEOUT) || fail_with(error, &search->error);
}

/* Returns whether some were left out. */
static bool list_matches(const Search *search, json_t *matches)
{
    size_t weight = 0;
    for (guint i = 0; i < search->hits->len; i++) {
        const Hit *hit = &g_array_index(search->hits, Hit, i);
        g_autofree char *path = name_for_call(search->view, hit->path);
        FOR_JSON(row, hit->rows) {
            weight += scan_row_weight(row, strlen(path));
            if (json_array_size(matches) == search->most || (weight > search->bytes && json_array_size(matches) > 0))
                return true;
            json_t *match = json_pack("{s:s}", "path", path);
            json_object_update(match, row);
            json_array_append_new(matches, match);
        }
    }
    return search->full;
}

static json_t *make_reply(const Search *search)
{
    static const char *const skip_names[SKIP_KINDS] = { "skipped_ignored", "skipped_binary", "skipped_unreadable",
                                                        "skipped_over_" G_STRINGIFY(WALK_DEPTH_LIMIT) "_levels" };
    json_t *matches = json_array();
    bool cut = list_matches(search, matches);
    json_t *reply = json_pack("{s:o, s:b}", "matches", matches, "truncated", cut || search->error);
    const json_t *last = json_array_get(matches, json_array_size(matches) - 1);
    if (search->error)
        field_set_flag(reply, "timed_out", true);
    else if (cut)
        field_set_format(reply, "cursor", "%s:%" G_GINT64_FORMAT, field_text(last, "path"), field_int(last, "line", 0));
    /* In a search that stopped early the counts would depend on the threads' luck. */
    for (size_t i = 0; i < SKIP_KINDS && !cut; i++)
        if (search->skipped[i])
            field_set_int(reply, skip_names[i], search->skipped[i]);
    return reply;
}

static bool take_cursor(Search *search, const char *cursor, GError **error)
{
    if (!*cursor)
        return true;
    const char *colon = strrchr(cursor, ':');
    if (!colon || !g_ascii_string_to_signed(colon + 1, 10, 0, G_MAXINT64, &search->cursor_line, NULL))
        return fail(error, JISR_ERROR_INVALID,
                    "The cursor is not one that file_search gave. Leave it out to start over.");
    g_autofree char *text = g_strndup(cursor, colon - cursor);
    g_autofree char *name = name_from_text(text);
    search->cursor_path = g_canonicalize_filename(name, view_cwd(search->view));
    return true;
}

json_t *op_file_search(Request *request, GError **error)
{
    const json_t *args = request->args;
    g_autoptr(View) view = view_open(request->runner->rules, error);
    g_autoptr(Place) place = view ? name_find(view, field_text_or(args, "path", "."), error) : NULL;
    if (!place)
        return NULL;
    g_auto(Search) search = {
        .view = view,
        .deadline = deadline_for_partial(request),
        .gitignore = !field_flag(args, "include_ignored"),
        .context = field_int(args, "context", 0),
        .most = field_int(args, "max_results", DEFAULT_RESULTS),
        .bytes = field_int(args, "max_bytes", PAGE_BYTES),
        .hits = g_array_new(false, false, sizeof(Hit)),
    };
    g_mutex_init(&search.mutex);
    g_array_set_clear_func(search.hits, hit_clear);
    g_autoptr(Mask) mask = secrets_mask(request->runner->secrets);
    search.pattern = pattern_new(field_text_or(args, "pattern", ""), field_flag(args, "regex"),
                                 field_flag(args, "ignore_case"), mask, error);
    if (!search.pattern || !glob_parse(&search.glob, field_text(args, "glob"), error) ||
        !take_cursor(&search, field_text_or(args, "cursor", ""), error) || !search_place(&search, place, error))
        return NULL;
    return make_reply(&search);
}
