#include "gateway/skills/shelf.h"

#include "base/random.h"
#include "base/text.h"
#include "chain/bundle/folder.h"

#include <stdio.h>

static char *shelf_path(const Gateway *gateway)
{
    return g_canonicalize_filename("bundle/skills", gateway->settings->state_dir);
}

static bool make_folder_above(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return g_mkdir_with_parents(folder, 0700) == 0 || fail_errno(error, "Cannot make %s", folder);
}

static bool move(const char *from, const char *to, GError **error)
{
    return make_folder_above(to, error) &&
           (rename(from, to) == 0 || fail_errno(error, "Cannot move %s to %s", from, to));
}

static char *retire(const Gateway *gateway, const char *folder, const char *name, GError **error)
{
    g_autofree char *unique = random_id(name);
    g_autofree char *kept = g_build_filename(gateway->settings->state_dir, "removed-skills", unique, NULL);
    return move(folder, kept, error) ? g_steal_pointer(&kept) : NULL;
}

static bool write_files(const char *folder, const GPtrArray *files, GError **error)
{
    for (unsigned i = 0; i < files->len; i++) {
        const SkillFile *file = files->pdata[i];
        if (!skill_path_is_inside(file->path))
            return fail(error, JISR_ERROR_INVALID, "%s is not a path within a skill. Nothing was added.", file->path);
        g_autofree char *path = g_build_filename(folder, file->path, NULL);
        if (!make_folder_above(path, error) ||
            !g_file_set_contents_full(path, g_bytes_get_data(file->content, NULL), g_bytes_get_size(file->content),
                                      G_FILE_SET_CONTENTS_DURABLE, file->executable ? 0700 : 0600, error))
            return false;
    }
    return true;
}

static bool check_loads(const char *name, const GPtrArray *files, GError **error)
{
    const SkillFile *main = skill_files_find(files, SKILL_FILE);
    json_auto_t *problems = json_array();
    g_autoptr(Item) item =
        main ? item_parse(ITEM_SKILL, ORIGIN_OWNER, name, main->content, &(Problems){ problems, SKILL_FILE }) : NULL;
    return (item && g_str_equal(item->name, name)) ||
           fail(error, JISR_ERROR_INVALID, "%s needs a " SKILL_FILE " that loads under that name and is not a link.",
                name);
}

static bool put_in_place(const Gateway *gateway, const char *staged, const char *folder, const char *name,
                         GError **error)
{
    if (g_file_test(folder, G_FILE_TEST_EXISTS)) {
        g_autofree char *kept = retire(gateway, folder, name, error);
        if (!kept)
            return false;
    }
    return move(staged, folder, error);
}

char *shelf_add(Gateway *gateway, const char *name, const GPtrArray *files, bool replace, GError **error)
{
    if (!check_loads(name, files, error))
        return NULL;
    g_autofree char *shelf = shelf_path(gateway);
    g_autofree char *folder = g_build_filename(shelf, name, NULL);
    if (!replace && g_file_test(folder, G_FILE_TEST_EXISTS))
        return fail_null(error, JISR_ERROR_CONFLICT, "You already have a skill %s. Give --replace to update it.", name);

    /* The loader passes over a name that starts with a dot. */
    g_autofree char *unique = random_id(".adding");
    g_autofree char *staged = g_build_filename(shelf, unique, NULL);
    bool added = write_files(staged, files, error) && put_in_place(gateway, staged, folder, name, error);
    if (!added)
        folder_remove(staged);
    bundle_reload(gateway->bundle);
    return added ? g_steal_pointer(&folder) : NULL;
}

char *shelf_remove(Gateway *gateway, const Item *skill, GError **error)
{
    g_autofree char *shelf = shelf_path(gateway);
    g_autofree char *path = g_canonicalize_filename(skill->path, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    if (!path_within(folder, shelf) || g_str_equal(folder, shelf))
        return fail_null(error, JISR_ERROR_REFUSED, "%s is not a skill that you added: it is in %s.", skill->name,
                         folder);
    char *kept = retire(gateway, folder, skill->name, error);
    bundle_reload(gateway->bundle);
    return kept;
}
