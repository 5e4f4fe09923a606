#include "remote/runner/snapshot/reach.h"

#include "base/text.h"
#include "remote/runner/access/place.h"
#include "remote/runner/snapshot/classes.h"
#include "remote/runner/store/disk.h"

#define SCOPE_PREFIX "path:"

static void add_sorted(json_t *paths, const char *path)
{
    size_t at = 0;
    while (at < json_array_size(paths) && strcmp(json_string_value(json_array_get(paths, at)), path) < 0)
        at++;
    if (!json_has_text(paths, path))
        json_array_insert_new(paths, at, json_from_bytes(path, strlen(path)));
}

static void add_named(json_t *named, const View *view, const char *path)
{
    if (view_root_of(view, path) && !view_forbids(view, path))
        add_sorted(named, path);
    for (const char *const *root = view_roots(view); *root; root++)
        if (path_within(*root, path))
            add_sorted(named, *root);
}

bool reach_names(const json_t *reach, const char *path)
{
    static const char *const endings[] = { "", "-wal", "-shm", "-journal" };
    FOR_TEXT(named, json_object_get(reach, "named"))
        for (size_t i = 0; i < G_N_ELEMENTS(endings) && g_str_has_prefix(path, named); i++)
            if (g_str_equal(path + strlen(named), endings[i]))
                return true;
    return false;
}

/* Choosing a path must not lift the protection of a folder above it. */
static bool check_unprotected(const json_t *reach, const Classes *classes, const char *chosen, GError **error)
{
    g_autofree char *path = g_strdup(chosen);
    for (; *path && !reach_names(reach, path); *strrchr(path, '/') = '\0') {
        auto_fd int folder = disk_folder_of(path);
        struct stat status;
        if (folder < 0 || lstat(path, &status) < 0)
            continue;
        Ruling ruling = classes_judge(classes, folder, path, status.st_mode & S_IFMT);
        if (ruling.class == CLASS_PROTECTED)
            return fail(error, JISR_ERROR_OUT_OF_SCOPE,
                        "%s is %s, so a command may write there only if the scope names it. Call chain_return with "
                        "action \"replan\", and add \"" SCOPE_PREFIX "%s\" to the scope.",
                        path, ruling.why, chosen);
    }
    return true;
}

json_t *reach_new(const Runner *runner, const View *view, const Permit *permit, const json_t *paths, GError **error)
{
    json_t *tops = json_array();
    json_t *named = json_array();
    json_auto_t *reach = json_pack("{s:o, s:o}", "tops", tops, "named", named);
    if (!permit->chain_id)
        add_named(named, view, "/");
    FOR_TEXT(entry, permit->scope)
        if (g_str_has_prefix(entry, SCOPE_PREFIX "/"))
            add_named(named, view, entry + strlen(SCOPE_PREFIX));
    if (json_array_size(paths) == 0) {
        json_array_extend(tops, named);
        return g_steal_pointer(&reach);
    }

    g_autoptr(Classes) classes = classes_new(runner->hello, view);
    FOR_TEXT(path, paths) {
        g_autoptr(Place) place = place_find_writable(view, permit, path, PLACE_HIDDEN, error);
        if (!place || !check_unprotected(reach, classes, place->path, error))
            return NULL;
        add_sorted(tops, place->path);
        FOR_TEXT(inner, named)
            if (path_within(inner, place->path))
                add_sorted(tops, inner);
    }
    return g_steal_pointer(&reach);
}

bool reach_covers(const json_t *reach, const char *path)
{
    FOR_TEXT(top, json_object_get(reach, "tops"))
        if (path_within(path, top))
            return true;
    return false;
}

static bool covers_a_top(const json_t *reach, const json_t *other)
{
    FOR_TEXT(top, json_object_get(other, "tops"))
        if (reach_covers(reach, top))
            return true;
    return false;
}

bool reach_overlaps(const json_t *reach, const json_t *other)
{
    return covers_a_top(reach, other) || covers_a_top(other, reach);
}
