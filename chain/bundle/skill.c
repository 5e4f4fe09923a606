#include "chain/bundle/skill.h"

#include "chain/bundle/folder.h"

#include <sys/stat.h>

typedef struct {
    const char *main; /* the path of its SKILL.md */
    const char *folder;
    const char *wanted;
    GPtrArray *files;
    size_t bytes;
} Reading;

static void skill_file_free(void *data)
{
    SkillFile *file = data;
    g_free(file->path);
    g_bytes_unref(file->content);
    g_free(file);
}

GPtrArray *skill_files_new(void)
{
    return g_ptr_array_new_with_free_func(skill_file_free);
}

void skill_files_add(GPtrArray *files, const char *path, GBytes *content, bool executable)
{
    SkillFile *file = g_new(SkillFile, 1);
    *file = (SkillFile){ g_strdup(path), content, executable };
    g_ptr_array_add(files, file);
}

const SkillFile *skill_files_find(const GPtrArray *files, const char *path)
{
    for (unsigned i = 0; i < files->len; i++)
        if (g_str_equal(((const SkillFile *)files->pdata[i])->path, path))
            return files->pdata[i];
    return NULL;
}

json_t *skill_files_paths(const GPtrArray *files)
{
    json_t *paths = json_array();
    for (unsigned i = 0; i < files->len; i++)
        json_array_append_new(paths, json_string(((const SkillFile *)files->pdata[i])->path));
    return paths;
}

Digest skill_file_digest(const SkillFile *file)
{
    return digest_of(g_bytes_get_data(file->content, NULL), g_bytes_get_size(file->content));
}

Digest skill_files_digest(const GPtrArray *files)
{
    g_autoptr(Digester) digester = digester_new();
    for (unsigned i = 0; i < files->len; i++) {
        const SkillFile *file = files->pdata[i];
        Digest content = skill_file_digest(file);
        digester_add(digester, file->path, strlen(file->path) + 1);
        digester_add(digester, content.hex, sizeof content.hex);
        digester_add(digester, file->executable ? "x" : "-", 1);
    }
    return digester_finish(digester);
}

bool skill_path_is_inside(const char *path)
{
    g_autofree char *normal = g_canonicalize_filename(path, "/");
    return *path && g_str_equal(normal + 1, path) && *path != '/';
}

char *skill_file_in(const char *folder)
{
    static const char *const names[] = { SKILL_FILE, SKILL_FILE_LOWER };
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

static bool add_file(Reading *reading, const char *path, const struct stat *status, GError **error)
{
    const char *relative = g_str_equal(path, reading->main) ? SKILL_FILE : path + strlen(reading->folder) + 1;
    bool wanted = skill_file_is_wanted(relative, reading->wanted);
    reading->bytes += wanted ? status->st_size : 0;
    if (!skill_check_size(reading->folder, reading->files->len + 1, reading->bytes, error))
        return false;
    GBytes *content = wanted ? folder_read_file(path, SKILL_SIZE_LIMIT, error) : NULL;
    if (wanted && !content)
        return false;
    skill_files_add(reading->files, relative, content, status->st_mode & S_IXUSR);
    return true;
}

static bool add_folder(Reading *reading, const char *folder, unsigned depth, GError **error)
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
        if (S_ISDIR(status.st_mode) && !add_folder(reading, path, depth + 1, error))
            return false;
        if (S_ISREG(status.st_mode) && !add_file(reading, path, &status, error))
            return false;
    }
    return true;
}

GPtrArray *skill_files_read(const char *path, const char *wanted, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(GPtrArray) files = skill_files_new();
    return add_folder(&(Reading){ path, folder, wanted, files }, folder, 0, error) ? g_steal_pointer(&files) : NULL;
}
