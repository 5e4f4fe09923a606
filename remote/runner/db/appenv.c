/* Hands the gateway the application's settings file, which no tool may read. The gateway keeps it in memory. */
#include "remote/wire/appenv.h"
#include "base/digest.h"
#include "base/fd.h"
#include "remote/runner/access/rules.h"
#include "remote/runner/db/db.h"

#include <fcntl.h>
#include <unistd.h>

#define FILE_BYTES_MAX ((size_t)1 << 20)

/* The first file that is there tells which program reads the .env. */
static const struct {
    const char *file, *dialect;
} markers[] = {
    { "artisan", "phpdotenv" },
    { "symfony.lock", "symfony" },
    { "bin/console", "symfony" },
    { "composer.json", "phpdotenv" },
    { "node_modules/dotenv-expand", "node-expand" },
    { "node_modules/next", "node-expand" },
    { "package.json", "node" },
    { "compose.yaml", "compose" },
    { "compose.yml", "compose" },
    { "docker-compose.yml", "compose" },
    { "docker-compose.yaml", "compose" },
};

static const char *const usual_files[] = { ".env", "wp-config.php", "public/wp-config.php", "public_html/wp-config.php",
                                           "../wp-config.php" };
static const char *const symfony_layers[] = { ".env.local", ".env.prod", ".env.prod.local" };
static const char *const usual_sockets[] = { "/run/mysqld/mysqld.sock", "/var/lib/mysql/mysql.sock",
                                             "/run/postgresql/.s.PGSQL.5432" };

static bool exists(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return access(path, F_OK) == 0;
}

static bool append_file(GByteArray *text, const View *view, const char *path, GError **error)
{
    g_autofree char *physical = realpath(path, NULL);
    if (physical && view_forbids(view, physical))
        return fail(error, JISR_ERROR_HIDDEN,
                    "%s is Jisr's own. The owner must set the host's APP_ENV to the application's file.", path);
    auto_fd int fd = physical ? open(physical, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    g_autoptr(GBytes) bytes = fd < 0 ? NULL : fd_read_all(fd, FILE_BYTES_MAX);
    if (!bytes)
        return fail_errno(error, "Cannot read %s for the database's connection details", path);
    g_byte_array_append(text, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    g_byte_array_append(text, (const guint8 *)"\n", 1);
    return true;
}

static char *find_file(const View *view, const char *named, GError **error)
{
    if (named)
        return g_canonicalize_filename(named, view_cwd(view));
    for (size_t i = 0; i < G_N_ELEMENTS(usual_files); i++)
        if (exists(view_cwd(view), usual_files[i]))
            return g_canonicalize_filename(usual_files[i], view_cwd(view));
    return fail_null(error, JISR_ERROR_NOT_FOUND,
                     "%s has no .env or wp-config.php to say where the database is. The owner can name the file in "
                     "the host's APP_ENV setting.",
                     view_cwd(view));
}

/* Returns {"path", "dialect"?, "print"}. */
static json_t *read_settings(const View *view, const char *named, GByteArray *text, GError **error)
{
    g_autofree char *path = find_file(view, named, error);
    if (!path || !append_file(text, view, path, error))
        return NULL;
    g_autofree char *folder = g_path_get_dirname(path);
    const char *dialect = g_str_has_suffix(path, ".php") ? "wordpress" : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(markers) && !dialect; i++)
        dialect = exists(folder, markers[i].file) ? markers[i].dialect : NULL;

    bool layered = g_strcmp0(dialect, "symfony") == 0 && g_str_has_suffix(path, "/.env");
    for (size_t i = 0; layered && i < G_N_ELEMENTS(symfony_layers); i++) {
        g_autofree char *layer = g_build_filename(folder, symfony_layers[i], NULL);
        if (exists(folder, symfony_layers[i]) && !append_file(text, view, layer, error))
            return NULL;
    }
    g_autofree char *all = g_strdup_printf("%s %s %s", digest_of(text->data, text->len).hex, dialect ?: "", path);
    json_t *found = json_pack("{s:s*, s:s}", "dialect", dialect, "print", digest_of_text(all).hex);
    field_set_text(found, "path", path);
    return found;
}

bool app_env_check(const View *view, const json_t *expected, GError **error)
{
    if (!expected)
        return true;
    g_autoptr(GByteArray) text = g_byte_array_new();
    g_autoptr(GError) problem = NULL;
    json_auto_t *found = read_settings(view, field_text(expected, "path"), text, &problem);
    const char *print = error_is(problem, JISR_ERROR_NOT_FOUND) ? APP_ENV_ABSENT : field_text(found, "print");
    return (print && field_is(expected, "print", print)) || fail(error, JISR_ERROR_CONFLICT, APP_ENV_CHANGED);
}

json_t *op_app_env(Request *request, GError **error)
{
    g_autoptr(View) view = view_open(request->runner->rules, error);
    g_autoptr(GByteArray) text = g_byte_array_new();
    json_t *reply = view ? read_settings(view, field_text(request->args, "path"), text, error) : NULL;
    if (!reply)
        return NULL;
    json_t *sockets = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(usual_sockets); i++)
        if (exists("/", usual_sockets[i]))
            json_array_append_new(sockets, json_string(usual_sockets[i]));
    request->reply_body = g_byte_array_free_to_bytes(g_steal_pointer(&text));
    json_object_set_new(reply, "sockets", sockets);
    return reply;
}
