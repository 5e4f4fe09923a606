/* log_read: the tail of a file, going on into its rotated copies when `since` reaches back before it; or that of a
 * unit's or a container's log. */
#include "base/fd.h"
#include "remote/runner/access/walk.h"
#include "remote/runner/read/names.h"
#include "remote/runner/read/read.h"
#include "remote/runner/read/stamp.h"
#include "remote/runner/read/tail.h"
#include "remote/runner/secrets/secrets.h"
#include "remote/runner/service/service.h"

#include <fcntl.h>

#define DEFAULT_LINES 100

typedef struct {
    char *path;
    gint64 written;
    gint64 number;
} Copy;

typedef struct {
    const Place *log;
    size_t stem;  /* the length of the name that all copies start with */
    GArray *list; /* of Copy */
} Copies;

static void copy_clear(void *copy)
{
    g_free(((Copy *)copy)->path);
}

/* The length of the name without its ".2.gz" or "-20270102". The number grows with age, so dates count downwards. */
static size_t split_name(const char *name, gint64 *ret_number)
{
    g_autoptr(GRegex) suffix = g_regex_new("[.-]\\d[\\d-]*(?:\\.(?:gz|xz|zst|bz2))?\\z", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int start = (int)strlen(name);
    *ret_number = G_MININT64;
    if (g_regex_match(suffix, name, 0, &match) && g_match_info_fetch_pos(match, 0, &start, NULL))
        *ret_number = g_ascii_strtoll(name + start + 1, NULL, 10) * (name[start] == '-' ? -1 : 1);
    return start;
}

static int by_age(const void *a, const void *b)
{
    const Copy *left = a;
    const Copy *right = b;
    if (left->written != right->written)
        return left->written > right->written ? -1 : 1;
    return (left->number > right->number) - (left->number < right->number);
}

static WalkStep collect_copy(const WalkEntry *entry, void *data)
{
    Copies *copies = data;
    struct stat status;
    Copy copy = { 0 };
    if (entry->type == S_IFREG && strncmp(entry->name, copies->log->name, copies->stem) == 0 &&
        split_name(entry->name, &copy.number) == copies->stem && entry->name[copies->stem] &&
        fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        copy.path = g_strdup(entry->path);
        copy.written = status.st_mtim.tv_sec;
        g_array_append_val(copies->list, copy);
    }
    return WALK_SKIP;
}

/* The rotated copies that are older than the log, which may be one itself, newest first. */
static GArray *older_copies(const View *view, const Place *log)
{
    gint64 number = 0;
    Copies copies = { log, split_name(log->name, &number), g_array_new(false, false, sizeof(Copy)) };
    g_array_set_clear_func(copies.list, copy_clear);
    g_autofree char *folder = g_path_get_dirname(log->path);
    walk_tree(&(Walk){ .view = view, .data = &copies, .visit = collect_copy }, folder, log->folder, NULL);
    g_array_sort(copies.list, by_age);
    for (guint i = 0; i < copies.list->len; i++) {
        if (g_str_equal(g_array_index(copies.list, Copy, i).path, log->path))
            return g_array_remove_range(copies.list, 0, i + 1);
    }
    return copies.list;
}

static bool add_place(Tail *tail, const Place *place, const char *path, gint64 before, GError **error)
{
    auto_fd int fd = place ? place_open(place, O_RDONLY, error) : -1;
    return fd >= 0 && tail_add_file(tail, path, fd, &place->status, before, error);
}

/* Says where reading can go on: at an offset in one file, or at the end of an older one. */
static void set_rest(json_t *reply, const char *path, gint64 before)
{
    g_autofree char *text = name_to_text(path);
    field_set_text(reply, "next_path", text);
    if (before < G_MAXINT64)
        field_set_int(reply, "next_before", before);
}

static bool read_log(Tail *tail, const View *view, const Place *log, gint64 before, json_t *reply, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(GArray) copies = NULL;
    const char *path = log->path;
    if (add_place(tail, log, path, before, &problem) && !tail->full && !tail->met_since)
        copies = older_copies(view, log);
    for (guint i = 0; copies && i < copies->len && !problem && !tail->full && !tail->met_since; i++) {
        const Copy *copy = &g_array_index(copies, Copy, i);
        if (tail->since == NO_STAMP)
            set_rest(reply, copy->path, G_MAXINT64);
        if (tail->since == NO_STAMP || copy->written < tail->since)
            break;
        g_autoptr(Place) place = place_find(view, path = copy->path, 0, &problem);
        tail->searched_to = G_MAXINT64;
        add_place(tail, place, path, G_MAXINT64, &problem);
    }
    /* Trouble in an older copy, or the end of the time, does not spoil what was found before it. */
    if (problem && path == log->path && !error_is(problem, JISR_ERROR_TIMEOUT))
        return fail_with(error, &problem);
    const LogLine *oldest = g_queue_peek_head(&tail->found);
    if (problem) {
        set_rest(reply, path, tail->searched_to);
        field_set_text(reply, "stopped", problem->message);
    } else if (tail->full) {
        set_rest(reply, oldest->path, oldest->offset);
    }
    field_set_flag(reply, "truncated", problem || tail->full);
    if (tail->since != NO_STAMP && !tail->met_stamp && !problem && log->status.st_size > 0 && before == G_MAXINT64)
        return fail(error, JISR_ERROR_INVALID,
                    "No line of %s has a time in a form that Jisr knows. Call again without `since`.", log->path);
    return true;
}

/* As in an editor, a pattern without capitals matches any case. An escape such as \S is not a capital. */
static bool has_capital(const char *pattern)
{
    for (const char *at = pattern; *at; at = g_utf8_next_char(at))
        if (g_unichar_isupper(g_utf8_get_char(at)) && (at == pattern || at[-1] != '\\'))
            return true;
    return false;
}

static Pattern *make_pattern(const Request *request, const char *text, GError **error)
{
    g_autoptr(Mask) mask = secrets_mask(request->runner->secrets);
    return pattern_new(text, !json_is_false(json_object_get(request->args, "regex")), !has_capital(text), mask, error);
}

static bool read_file(const Request *request, Tail *tail, json_t *reply, GError **error)
{
    g_autoptr(View) view = view_open(request->runner->rules, error);
    g_autoptr(Place) log = view ? name_find(view, field_text(request->args, "path"), error) : NULL;
    if (!log)
        return false;
    g_autofree char *path = name_to_text(log->path);
    field_set_text(reply, "path", path);
    field_set_int(reply, "size", log->status.st_size);
    return read_log(tail, view, log, field_int(request->args, "before", G_MAXINT64), reply, error);
}

/* The daemon applies `since`. One line more than is wanted tells whether there are others. */
static bool read_service(const Request *request, Tail *tail, json_t *reply, GError **error)
{
    gint64 lines = MAX((gint64)tail->lines + 1, tail->matcher ? SERVICE_LOG_SEARCHED : 0);
    auto_fd int fd = service_log_open(request, lines, tail->since, error);
    struct stat status;
    tail->since = NO_STAMP;
    if (fd < 0 || (fstat(fd, &status) < 0 && !fail_errno(error, "Cannot read the log")) ||
        !tail_add_file(tail, "The log", fd, &status, G_MAXINT64, error))
        return false;
    field_copy(reply, request->args, "unit", "container", NULL);
    field_set_flag(reply, "truncated", tail->full);
    if (tail->full)
        field_set_text(reply, "more",
                       "For earlier lines call log_read with more `lines` and `max_bytes`, or a `pattern`.");
    else if (tail->matcher)
        field_set_format(reply, "more", "A pattern is sought in the last %d lines at most.", SERVICE_LOG_SEARCHED);
    return true;
}

json_t *op_log_read(Request *request, GError **error)
{
    const json_t *args = request->args;
    const char *text = field_text_or(args, "pattern", "");
    g_autoptr(Pattern) pattern = *text ? make_pattern(request, text, error) : NULL;
    if (*text && !pattern)
        return NULL;

    const char *since = field_text_or(args, "since", "");
    Deadline deadline = deadline_for_partial(request);
    g_autoptr(Matcher) matcher = pattern ? matcher_new(pattern, &deadline) : NULL;
    g_autoptr(GTimeZone) zone = *since ? g_time_zone_new_local() : NULL;
    g_auto(Tail) tail = {
        .lines = field_int(args, "lines", DEFAULT_LINES),
        .bytes = field_int(args, "max_bytes", PAGE_BYTES),
        .matcher = matcher,
        .since = NO_STAMP,
        .zone = zone,
        .deadline = &deadline,
    };
    json_auto_t *reply = json_object();
    if ((*since && !stamp_parse_since(since, zone, clock_now() / 1000, &tail.since, error)) ||
        !(*field_text_or(args, "path", "") ? read_file : read_service)(request, &tail, reply, error))
        return NULL;

    GString *content = g_string_sized_new(tail.weight);
    for (const GList *link = tail.found.head; link; link = link->next) {
        const GString *line = ((const LogLine *)link->data)->text;
        g_string_append_c(g_string_append_len(content, line->str, line->len), '\n');
    }
    request->reply_body = g_string_free_to_bytes(content);
    field_set_int(reply, "lines", tail.found.length);
    return g_steal_pointer(&reply);
}
