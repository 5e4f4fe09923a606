/* file_list: one page of a folder's entries, depth first in byte order. A cursor is the name of the last entry shown,
 * so paging needs no state and survives changes to the folder. Hidden entries are named, and nothing more. */
#include "base/fd.h"
#include "base/text.h"
#include "remote/runner/access/walk.h"
#include "remote/runner/read/glob.h"
#include "remote/runner/read/names.h"
#include "remote/runner/read/read.h"
#include "remote/runner/roster.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

/* About what an entry weighs besides its name. */
#define BRIEF_BYTES 26
#define DETAIL_BYTES 130

typedef struct {
    const View *view;
    Glob glob;
    gint64 depth;
    bool detail;
    char *cursor;
    json_t *entries;
    GArray *users, *groups; /* with `detail` */
    size_t weight;
    GString *reached; /* the last entry that was dealt with */
    bool full;
} Listing;

static void listing_clear(Listing *listing)
{
    glob_clear(&listing->glob);
    g_free(listing->cursor);
    json_decref(listing->entries);
    g_clear_pointer(&listing->users, g_array_unref);
    g_clear_pointer(&listing->groups, g_array_unref);
    g_string_free(listing->reached, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Listing, listing_clear)

static void add_detail(const Listing *listing, json_t *row, const struct stat *status)
{
    g_autofree char *user = roster_label(listing->users, status->st_uid);
    g_autofree char *group = roster_label(listing->groups, status->st_gid);
    g_autofree char *modified = clock_format(CLAMP(status->st_mtim.tv_sec, 0, G_MAXUINT32) * 1000);
    field_set_int(row, "size", status->st_size);
    field_set_format(row, "mode", "%04o", status->st_mode & ALLPERMS);
    field_set_format(row, "owner", "%s:%s", user, group);
    field_set_text(row, "modified", modified);
}

static void add_entry(Listing *listing, const WalkEntry *entry)
{
    static const char *const types[DT_WHT + 2] = {
        [DT_REG] = "file",    [DT_DIR] = "dir",    [DT_LNK] = "link",   [DT_FIFO] = "fifo",
        [DT_SOCK] = "socket", [DT_CHR] = "device", [DT_BLK] = "device",
    };
    g_autofree char *name = name_to_text(entry->relative);
    json_t *row = json_pack("{s:s, s:s}", "name", name, "type", types[IFTODT(entry->type)] ?: "other");
    json_array_append_new(listing->entries, row);
    listing->weight += strlen(name) + (listing->detail ? DETAIL_BYTES : BRIEF_BYTES);
    if (entry->hidden) {
        field_set_flag(row, "hidden", true);
        return;
    }
    if (listing->detail)
        add_detail(listing, row, entry->status);
    char target[PATH_MAX];
    ssize_t size = entry->type == S_IFLNK ? readlinkat(entry->folder, entry->name, target, sizeof target - 1) : -1;
    if (size > 0) {
        target[size] = '\0';
        g_autofree char *text = name_to_text(target);
        field_set_text(row, "target", text);
        listing->weight += strlen(text) + BRIEF_BYTES;
    }
}

static WalkStep visit(const WalkEntry *entry, void *data)
{
    Listing *listing = data;
    bool is_folder = entry->type == S_IFDIR;
    if ((entry->hidden && view_forbids(listing->view, entry->path)) ||
        glob_prunes(&listing->glob, entry->relative, is_folder))
        return WALK_SKIP;
    WalkStep onward = !entry->hidden && entry->depth < listing->depth ? WALK_ON : WALK_SKIP;
    if (walk_compare(entry->relative, listing->cursor) <= 0)
        return path_within(listing->cursor, entry->relative) ? onward : WALK_SKIP;

    if (glob_wants(&listing->glob, entry->relative, is_folder)) {
        listing->full = listing->weight >= PAGE_BYTES;
        if (listing->full)
            return WALK_STOP;
        add_entry(listing, entry);
    }
    g_string_assign(listing->reached, entry->relative);
    return onward;
}

static bool note_failure(const char *path, int problem, void *data)
{
    Listing *listing = data;
    g_autofree char *name = name_for_call(listing->view, path);
    const char *why = problem == ENAMETOOLONG
                          ? "Not entered, at " G_STRINGIFY(WALK_DEPTH_LIMIT) " levels. Give it as `path`"
                          : strerrordesc_np(problem);
    json_t *row = json_pack("{s:s, s:s}", "name", name, "error", why);
    json_t *last = json_array_get(listing->entries, json_array_size(listing->entries) - 1);
    if (last && g_str_has_suffix(name, field_text(last, "name")))
        field_copy(last, row, "error", NULL);
    else
        json_array_append(listing->entries, row);
    json_decref(row);
    listing->weight += strlen(name) + 2 * BRIEF_BYTES;
    listing->full = listing->weight >= PAGE_BYTES;
    return !listing->full;
}

static bool list_place(Listing *listing, const Place *place, const Deadline *deadline, GError **error)
{
    if (!S_ISDIR(place->status.st_mode)) {
        add_entry(listing, &(WalkEntry){ .relative = place->name,
                                         .name = place->name,
                                         .folder = place->folder,
                                         .type = place->status.st_mode & S_IFMT,
                                         .status = &place->status });
        return true;
    }
    auto_fd int fd = place_open_folder(place, error);
    if (fd < 0)
        return false;
    Walk walk = {
        .view = listing->view,
        .flags = WALK_HIDDEN | WALK_SORTED | (listing->detail ? WALK_STATUS : 0),
        .deadline = deadline,
        .data = listing,
        .visit = visit,
        .failed = note_failure,
    };
    g_autoptr(GError) problem = NULL;
    if (walk_tree(&walk, place->path, fd, &problem))
        return true;
    listing->full = error_is(problem, JISR_ERROR_TIMEOUT) && listing->reached->len > 0;
    return listing->full || fail_with(error, &problem);
}

json_t *op_file_list(Request *request, GError **error)
{
    const json_t *args = request->args;
    g_autoptr(View) view = view_open(request->runner->rules, error);
    g_autoptr(Place) place = view ? name_find(view, field_text_or(args, "path", "."), error) : NULL;
    if (!place)
        return NULL;
    const char *glob = field_text_or(args, "glob", "");
    bool detail = field_flag(args, "detail");
    g_auto(Listing) listing = {
        .view = view,
        .depth = field_int(args, "depth", *glob ? G_MAXINT64 : 1),
        .detail = detail,
        .cursor = name_from_text(field_text_or(args, "cursor", "")),
        .entries = json_array(),
        .users = detail ? roster_read(ROSTER_USERS) : NULL,
        .groups = detail ? roster_read(ROSTER_GROUPS) : NULL,
        .reached = g_string_new(NULL),
    };
    Deadline deadline = deadline_for_partial(request);
    if (!glob_parse(&listing.glob, glob, error) || !list_place(&listing, place, &deadline, error))
        return NULL;

    g_autofree char *path = name_to_text(place->path);
    g_autofree char *cursor = listing.full ? name_to_text(listing.reached->str) : NULL;
    return json_pack("{s:s, s:O, s:b, s:s*}", "path", path, "entries", listing.entries, "truncated", listing.full,
                     "cursor", cursor);
}
