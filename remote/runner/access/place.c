#include "remote/runner/access/place.h"

#include "base/fd.h"
#include "base/text.h"
#include "remote/runner/access/trail.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#define SCOPE_PREFIX "path:"

void place_free(Place *place)
{
    if (!place)
        return;
    fd_clear(&place->folder);
    g_free(place->path);
    g_free(place);
}

static bool refuse_outside(const View *view, const char *path, GError **error)
{
    g_autofree char *roots = g_strjoinv(", ", (char **)view_roots(view));
    return fail(error, JISR_ERROR_OUTSIDE_ROOTS,
                "%s leads outside what may be read: the roots (%s), /etc, /var/log, /proc, /sys and the system's "
                "programs. Only the owner can add a root, in this host's ROOTS setting.",
                path, *roots ? roots : "none");
}

static bool refuse_hidden(const char *path, bool forbidden, GError **error)
{
    if (forbidden)
        return fail(error, JISR_ERROR_HIDDEN, "%s is Jisr's own, and no tool may read or change it.", path);
    return fail(error, JISR_ERROR_HIDDEN,
                "%s is hidden, or leads to something hidden, because it may hold secrets. Work without it, or ask the "
                "owner, who can lift the rule with this host's SHOW setting.%s",
                path,
                strstr(path, ".env") || strstr(path, "wp-config")
                    ? " To change one setting unseen, call file_manage with action \"set_env\", `key` and `value`."
                    : "");
}

static bool leads_to_readable(const View *view, const char *folder)
{
    for (const char *const *root = view_roots(view); *root; root++)
        if (path_within(*root, folder))
            return true;
    return view_reaches(view, folder) || path_within(view_cwd(view), folder) || g_str_equal(folder, "/var");
}

/* Success after "secret/.." would tell that the folder exists. */
static bool check_folders_left(const View *view, const Trail *trail, const char *path, GError **error)
{
    for (guint i = 0; trail->left && i < trail->left->len; i++) {
        if (!leads_to_readable(view, trail->left->pdata[i]))
            return refuse_outside(view, path, error);
        if (view_hides(view, trail->left->pdata[i], NULL))
            return refuse_hidden(path, false, error);
    }
    return true;
}

/* Applies the rules to the end of the trail and to each link on it. */
static bool check_trail(const View *view, const Trail *trail, const char *path, PlaceFlags flags, bool *ret_hidden,
                        GError **error)
{
    bool hidden = false;
    bool forbidden = view_forbids(view, trail->path->str);
    for (guint i = 0; trail->links && i < trail->links->len; i++) {
        hidden |= view_hides(view, trail->links->pdata[i], NULL) && view_reaches(view, trail->links->pdata[i]);
        forbidden |= view_forbids(view, trail->links->pdata[i]);
    }
    if (hidden && !(flags & PLACE_HIDDEN))
        return refuse_hidden(path, forbidden, error);
    if (!view_reaches(view, trail->path->str))
        return refuse_outside(view, path, error);
    if (trail->problem == EXDEV)
        return fail(error, JISR_ERROR_HIDDEN,
                    "%s passes through one of /proc's links to a process's files, which are never followed. Name "
                    "the file by its own path.",
                    path);
    hidden |= view_hides(view, trail->path->str, trail->problem ? NULL : &trail->status);
    if (forbidden || (hidden && !(flags & PLACE_HIDDEN)))
        return refuse_hidden(path, forbidden, error);
    *ret_hidden = hidden;
    return check_folders_left(view, trail, path, error);
}

static bool check_scope(const Permit *permit, const char *physical, GError **error)
{
    if (!permit->chain_id)
        return true;
    FOR_TEXT(entry, permit->scope)
        if (g_str_has_prefix(entry, SCOPE_PREFIX "/") && path_within(physical, entry + strlen(SCOPE_PREFIX)))
            return true;
    return fail(error, JISR_ERROR_OUT_OF_SCOPE,
                "%s is outside the chain's approved scope. To widen it, call chain_return with action \"replan\", "
                "and add \"" SCOPE_PREFIX "%s\" to the scope.",
                physical, physical);
}

bool place_check_writable(const View *view, const Permit *permit, const char *physical, GError **error)
{
    if (view_forbids(view, physical))
        return refuse_hidden(physical, true, error);
    return view_check_root(view, physical, error) && check_scope(permit, physical, error);
}

static bool check_existence(const Trail *trail, const char *path, PlaceFlags flags, GError **error)
{
    /* With a broken trail the rest of the path is only text, and after a ".." it could name anything. */
    PlaceFlags allowing = trail->folder >= 0     ? PLACE_MISSING | PLACE_MISSING_FOLDERS
                          : trail->climbed_blind ? 0
                                                 : PLACE_MISSING_FOLDERS;
    if (!trail->problem || (trail->problem == ENOENT && (flags & allowing)))
        return true;
    if (trail->problem == ENOENT)
        return fail(error, JISR_ERROR_NOT_FOUND, "%s does not exist. Call file_list to see what is there.",
                    trail->climbed_blind ? path : trail->path->str);
    if (trail->problem == ELOOP)
        return fail(error, JISR_ERROR_INVALID,
                    "%s leads through a loop, or over %d links. Call file_list to see where they point.", path,
                    LINK_LIMIT);
    errno = trail->problem;
    return fail_errno(error, "Cannot reach %s", path);
}

static Place *find(const View *view, const Permit *permit, const char *path, PlaceFlags flags, GError **error)
{
    if (!path || !*path || strlen(path) >= PATH_MAX)
        return fail_null(error, JISR_ERROR_INVALID, "A path must have 1 to %d bytes. \".\" is the working folder.",
                         PATH_MAX - 1);
    /* Taken as written it would make a folder named "~", which nobody can safely remove from a shell. */
    if (path[0] == '~' && (!path[1] || path[1] == '/'))
        return fail_null(error, JISR_ERROR_INVALID,
                         "\"~\" is not expanded. Give an absolute path, or one from the working folder %s.",
                         view_cwd(view));
    g_autofree char *absolute = path[0] == '/' ? g_strdup(path) : g_strconcat(view_cwd(view), "/", path, NULL);
    g_auto(Trail) trail = trail_follow(absolute, flags & PLACE_KEEP_LINK);
    bool hidden = false;
    if (!check_trail(view, &trail, path, flags, &hidden, error))
        return NULL;
    if (permit && !place_check_writable(view, permit, trail.path->str, error))
        return NULL;
    if (!check_existence(&trail, path, flags, error))
        return NULL;

    Place *place = g_new0(Place, 1);
    place->path = g_string_free(g_steal_pointer(&trail.path), false);
    place->name = place->path[1] ? strrchr(place->path, '/') + 1 : ".";
    place->folder = g_steal_fd(&trail.folder);
    place->exists = !trail.problem;
    place->hidden = hidden;
    if (place->exists)
        place->status = trail.status;
    return place;
}

Place *place_find(const View *view, const char *path, PlaceFlags flags, GError **error)
{
    return find(view, NULL, path, flags, error);
}

Place *place_find_writable(const View *view, const Permit *permit, const char *path, PlaceFlags flags, GError **error)
{
    if (!permit)
        return fail_null(error, JISR_ERROR_NO_CHAIN, "A change needs a live chain. Call chain_start.");
    return find(view, permit, path, flags, error);
}

static const char *kind_of(mode_t mode)
{
    switch (mode & S_IFMT) {
    case S_IFREG:
        return "a file";
    case S_IFDIR:
        return "a folder, which file_list shows";
    case S_IFLNK:
        return "a symbolic link";
    case S_IFIFO:
        return "a named pipe";
    case S_IFSOCK:
        return "a socket";
    default:
        return "a device";
    }
}

static bool check_type(const Place *place, mode_t type, GError **error)
{
    if (!place->exists)
        return fail(error, JISR_ERROR_NOT_FOUND, "%s does not exist.", place->path);
    if ((place->status.st_mode & S_IFMT) != type)
        return fail(error, JISR_ERROR_INVALID, "%s is not a %s: it is %s.", place->path,
                    type == S_IFDIR ? "folder" : "regular file", kind_of(place->status.st_mode));
    return true;
}

static bool check_same(const Place *place, int fd, GError **error)
{
    if (fd < 0 && errno != ELOOP && errno != ENOTDIR)
        return fail_errno(error, "Cannot open %s", place->path);
    struct stat now;
    if (fd < 0 || fstat(fd, &now) < 0 || now.st_ino != place->status.st_ino || now.st_dev != place->status.st_dev ||
        ((now.st_mode ^ place->status.st_mode) & S_IFMT))
        return fail(error, JISR_ERROR_CONFLICT, "%s was replaced while it was being opened. Call again.", place->path);
    return true;
}

static int open_same(const Place *place, mode_t type, int flags, GError **error)
{
    if (!check_type(place, type, error))
        return -1;
    auto_fd int fd = openat(place->folder, place->name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return check_same(place, fd, error) ? g_steal_fd(&fd) : -1;
}

int place_open(const Place *place, int access, GError **error)
{
    return open_same(place, S_IFREG, access, error);
}

int place_open_folder(const Place *place, GError **error)
{
    return open_same(place, S_IFDIR, O_RDONLY | O_DIRECTORY, error);
}
