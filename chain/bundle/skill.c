#include "chain/bundle/skill.h"

#include "chain/bundle/folder.h"

#include <sys/stat.h>

char *skill_file_in(const char *folder)
{
    static const char *const names[] = { SKILL_FILE, "skill.md" };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(folder, names[i], NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static bool is_left_out(const char *name)
{
    return g_str_equal(name, ".git") || (g_str_has_prefix(name, ".env") && !g_str_equal(name, ".env.example")) ||
           !g_utf8_validate(name, -1, NULL);
}

static bool add_paths(GPtrArray *paths, const char *folder, size_t prefix, unsigned depth, GError **error)
{
    if (depth > FOLDER_DEPTH_LIMIT)
        return fail(error, JISR_ERROR_TOO_LARGE, "%s lies more than %d folders deep in its skill.", folder,
                    FOLDER_DEPTH_LIMIT);
    g_auto(GStrv) names = folder_names(folder, error);
    if (!names)
        return false;
    for (char **name = names; *name; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        struct stat status;
        if (is_left_out(*name) || lstat(path, &status) < 0)
            continue;
        if (S_ISDIR(status.st_mode) && !add_paths(paths, path, prefix, depth + 1, error))
            return false;
        if (S_ISREG(status.st_mode))
            g_ptr_array_add(paths, g_strdup(path + prefix));
        if (paths->len > SKILL_FILE_LIMIT)
            return fail(error, JISR_ERROR_TOO_LARGE, "The skill in %.*s has more than %d files.", (int)prefix, path,
                        SKILL_FILE_LIMIT);
    }
    return true;
}

GStrv skill_paths(const Item *skill, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(skill->path);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (!add_paths(paths, folder, strlen(folder) + 1, 0, error))
        return NULL;
    g_ptr_array_add(paths, NULL);
    return (GStrv)g_ptr_array_free(g_steal_pointer(&paths), false);
}

GBytes *skill_read(const Item *skill, const char *path, GError **error)
{
    g_auto(GStrv) paths = skill_paths(skill, error);
    if (!paths)
        return NULL;
    if (!g_strv_contains((const char *const *)paths, path))
        return fail_null(error, JISR_ERROR_NOT_FOUND,
                         "The skill %s has no file %s. bundle_read {\"name\":\"%s\"} lists its files.", skill->name,
                         path, skill->name);
    g_autofree char *folder = g_path_get_dirname(skill->path);
    g_autofree char *whole = g_build_filename(folder, path, NULL);
    return folder_read_file(whole, SKILL_SIZE_LIMIT, error);
}
