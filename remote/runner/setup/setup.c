#include "remote/runner/setup/setup.h"

#include "remote/runner/access/rules.h"
#include "remote/runner/store/store.h"

#include <unistd.h>

#define SITES_LIMIT 20
#define FOLDERS_LIMIT 2000
#define DEPTH_LIMIT 2

static const char *const usual_places[] = { "/var/www", "/srv", "/home", "/opt", "/usr/share/nginx" };

/* The first that a folder holds names its kind. */
static const struct {
    const char *file, *kind;
} markers[] = {
    { "artisan", "Laravel" },      { "wp-config.php", "WordPress" },
    { "symfony.lock", "Symfony" }, { "composer.json", "PHP" },
    { "manage.py", "Django" },     { "config.ru", "Rails" },
    { "package.json", "Node" },    { "compose.yaml", "Compose" },
    { "compose.yml", "Compose" },  { "docker-compose.yml", "Compose" },
    { "index.php", "PHP" },        { "index.html", "static" },
};

static bool holds(const char *folder, const char *name, GFileTest test)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_test(path, test);
}

const char *project_kind(const char *folder)
{
    for (size_t i = 0; i < G_N_ELEMENTS(markers); i++)
        if (holds(folder, markers[i].file, G_FILE_TEST_IS_REGULAR))
            return markers[i].kind;
    return NULL;
}

typedef struct {
    json_t *sites; /* by root */
    unsigned folders;
} Survey;

/* A home folder is never offered, even if it holds a marker: a chain could then change its start-up files. */
static void survey_folder(Survey *survey, const char *folder, unsigned depth)
{
    bool releases = holds(folder, "current", G_FILE_TEST_IS_SYMLINK) && holds(folder, "releases", G_FILE_TEST_IS_DIR);
    g_autofree char *application = g_build_filename(folder, releases ? "current" : NULL, NULL);
    g_autofree char *above = g_path_get_dirname(folder);
    bool home = g_str_equal(above, "/home") || g_strcmp0(folder, g_getenv("HOME")) == 0;
    if (!home && (releases || project_kind(application))) {
        json_object_set_new(
            survey->sites, folder,
            json_pack("{s:s*, s:s*}", "kind", project_kind(application), "cwd", releases ? "current" : NULL));
        return;
    }
    g_autoptr(GDir) listing = depth < DEPTH_LIMIT ? g_dir_open(folder, 0, NULL) : NULL;
    for (const char *name;
         listing && json_object_size(survey->sites) < SITES_LIMIT && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (*name != '.' && lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && survey->folders++ < FOLDERS_LIMIT)
            survey_folder(survey, path, depth + 1);
    }
}

/* {"sites": {root: {"kind"?, "cwd"?}}} */
static json_t *find_sites(G_GNUC_UNUSED Request *request, G_GNUC_UNUSED GError **error)
{
    Survey survey = { json_object() };
    if (g_getenv("HOME"))
        survey_folder(&survey, g_getenv("HOME"), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(usual_places); i++) {
        survey.folders = 0;
        survey_folder(&survey, usual_places[i], 0);
    }
    return json_pack("{s:o}", "sites", survey.sites);
}

static bool check_folder(const char *path, int rights, const char *setting, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return fail(error, JISR_ERROR_NOT_FOUND,
                    "%s is not a folder that this account can reach. Correct the host's %s.", path, setting);
    if (access(path, rights) < 0)
        return fail(error, JISR_ERROR_REFUSED,
                    "This account cannot %s %s. Set the host's SSH_USER or RUN_AS to the account that owns it.",
                    rights & W_OK ? "change" : "read", path);
    return true;
}

static json_t *check_roots(Request *request, GError **error)
{
    g_autoptr(View) view = view_open(request->runner->rules, error);
    if (!view)
        return NULL;
    for (const char *const *root = view_roots(view); *root; root++)
        if (!check_folder(*root, R_OK | W_OK | X_OK, "ROOTS", error))
            return NULL;
    return check_folder(view_cwd(view), R_OK | X_OK, "CWD", error) ? json_object() : NULL;
}

static json_t *check_store(Request *request, GError **error)
{
    g_autoptr(StoreWork) work = store_open(request->runner->store, &request->deadline, error);
    if (!work || !store_check_margin(work, error))
        return NULL;
    json_t *reply = json_object();
    field_set_text(reply, "path", work->path);
    return reply;
}

const Op setup_ops[] = {
    { "find_sites", find_sites },
    { "check_roots", check_roots },
    { "check_store", check_store },
    { 0 },
};
