#include "remote/runner/snapshot/classes.h"

#include "base/text.h"
#include "remote/runner/access/patterns.h"
#include "remote/runner/store/disk.h"

#include <fcntl.h>
#include <unistd.h>

#define UPLOADS "an upload folder"
#define DATABASE "a database"
#define CACHE "a cache; clear it, or let the application fill it again"

/* The first row that fits decides. A name such as "vendor" or "media" is also used for source, which must be saved, so
 * those rows ask for a telling file as well. */
static const struct {
    Ruling ruling;
    const char *patterns; /* gitignore syntax, separated by spaces */
    const char *beside, *inside;
} defaults[] = {
    { { CLASS_SAVED }, "**/.git/** **/views/**/uploads/ **/templates/**/uploads/ Thumbs.db" },
    { { CLASS_PROTECTED, UPLOADS }, "uploads/ **/storage/app/ **/public/system/ **/sites/*/files/ **/pub/media/" },
    { { CLASS_PROTECTED, UPLOADS }, "**/public/upload/ **/public/media/ **/wp-content/blogs.dir/ mediafiles/" },
    { { CLASS_PROTECTED, UPLOADS }, "media/", .beside = "manage.py" },
    { { CLASS_PROTECTED, UPLOADS }, "storage/", .beside = "config.ru" },
    { { CLASS_PROTECTED, DATABASE }, "*.sqlite *.sqlite3 *.db *.rdb *.aof *.duckdb appendonlydir/" },
    { { CLASS_PROTECTED, DATABASE }, "*.sqlite-* *.sqlite3-* *.db-wal *.db-shm *.db-journal" },
    { { CLASS_PROTECTED, DATABASE }, "*/", .inside = "PG_VERSION" },
    { { CLASS_PROTECTED, DATABASE }, "*/", .inside = "ibdata1" },
    { { CLASS_PROTECTED, DATABASE }, "*/", .inside = "WiredTiger" },
    { { CLASS_VOLATILE, "installed packages; run npm ci, or the project's own installer" }, "node_modules/" },
    { { CLASS_SAVED }, "**/wp-content/**/vendor/" },
    { { CLASS_VOLATILE, "installed packages; run composer install" }, "vendor/", .beside = "composer.lock" },
    { { CLASS_VOLATILE, "installed gems; run bundle install" }, "**/vendor/bundle/ **/shared/bundle/" },
    { { CLASS_VOLATILE, "a virtual environment; install its requirements again" },
      "venv/ .venv/ env/",
      .inside = "pyvenv.cfg" },
    { { CLASS_VOLATILE, "Laravel's caches; run php artisan optimize:clear" },
      "**/bootstrap/cache/ **/storage/framework/cache/ **/storage/framework/views/ **/storage/framework/testing/" },
    { { CLASS_VOLATILE, CACHE }, "**/var/cache/ **/wp-content/cache/ **/tmp/cache/ **/.next/cache/ .cache/ .turbo/" },
    { { CLASS_VOLATILE, CACHE }, "__pycache__/ .pytest_cache/ .mypy_cache/ .ruff_cache/ .parcel-cache/" },
    { { CLASS_VOLATILE, CACHE }, ".phpunit.cache/ .phpunit.result.cache **/storage/debugbar/" },
    { { CLASS_VOLATILE, "sessions" }, "**/storage/framework/sessions/ **/var/sessions/ **/tmp/sessions/" },
    { { CLASS_VOLATILE, "a running program's state" }, "**/tmp/pids/ **/tmp/sockets/ *.pid" },
    { { CLASS_VOLATILE, "logs" }, "**/storage/logs/ **/var/log/ *.log *.log.[0-9]* *.log-[0-9]* error_log" },
};

struct Classes {
    const View *view;
    Patterns *owners_protected, *owners_volatile;
    Patterns *defaults[G_N_ELEMENTS(defaults)];
};

static Patterns *patterns_from(const json_t *lines)
{
    Patterns *patterns = patterns_new(PATTERNS_EXACT_CASE);
    FOR_TEXT(line, lines)
        patterns_add(patterns, line);
    return patterns;
}

Classes *classes_new(const json_t *hello, const View *view)
{
    Classes *classes = g_new0(Classes, 1);
    classes->view = view;
    classes->owners_protected = patterns_from(json_object_get(hello, "protected"));
    classes->owners_volatile = patterns_from(json_object_get(hello, "volatile"));
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++) {
        g_autofree char *lines = g_strdelimit(g_strdup(defaults[i].patterns), " ", '\n');
        classes->defaults[i] = patterns_new(PATTERNS_EXACT_CASE);
        patterns_add_lines(classes->defaults[i], lines);
    }
    return classes;
}

void classes_free(Classes *classes)
{
    patterns_free(classes->owners_protected);
    patterns_free(classes->owners_volatile);
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++)
        patterns_free(classes->defaults[i]);
    g_free(classes);
}

/* The owner may have written a pattern from any folder above, such as the root, a release, or "/". */
static Match match_owners(const Patterns *patterns, const char *path, bool is_folder)
{
    Match match = MATCH_NONE;
    for (const char *slash = path; slash && match == MATCH_NONE && !patterns_are_empty(patterns);
         slash = strchr(slash + 1, '/'))
        match = patterns_match(patterns, slash + 1, is_folder);
    return match;
}

static bool has_markers(size_t row, int folder, const char *path)
{
    g_autofree char *inside =
        defaults[row].inside ? g_strconcat(disk_name_of(path), "/", defaults[row].inside, NULL) : NULL;
    const char *marker = inside ?: defaults[row].beside;
    return !marker || faccessat(folder, marker, F_OK, 0) == 0;
}

Ruling classes_judge(const Classes *classes, int folder, const char *path, mode_t type)
{
    if (view_forbids(classes->view, path))
        return (Ruling){ CLASS_PROTECTED, "Jisr's own" };
    if (type == S_IFSOCK)
        return (Ruling){ CLASS_VOLATILE, "a socket; restart the program that listens on it" };
    if (type == S_IFLNK)
        return (Ruling){ CLASS_SAVED };
    Match protected = match_owners(classes->owners_protected, path, type == S_IFDIR);
    Match unsaved = match_owners(classes->owners_volatile, path, type == S_IFDIR);
    if (protected == MATCH_LISTED)
        return (Ruling){ CLASS_PROTECTED, "in the host's PROTECTED setting" };
    if (unsaved == MATCH_LISTED)
        return (Ruling){ CLASS_VOLATILE, "in the host's VOLATILE setting" };
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++) {
        Match owners = defaults[i].ruling.class == CLASS_PROTECTED ? protected : unsaved;
        if (owners != MATCH_EXCEPTED &&
            patterns_match(classes->defaults[i], path + 1, type == S_IFDIR) == MATCH_LISTED &&
            has_markers(i, folder, path))
            return defaults[i].ruling;
    }
    return (Ruling){ CLASS_SAVED };
}
