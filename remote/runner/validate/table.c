#include "remote/runner/validate/validator.h"

#include <fnmatch.h>

#define UNITS_IN(folder) \
    folder "*.service", folder "*.socket", folder "*.timer", folder "*.path", folder "*.mount", folder "*.target"

/* Tests keep broken files on purpose. */
#define FIXTURES "*/[Ff]ixtures/*", "*/__fixtures__/*", "*/testdata/*"
#define SSHD_FILES "*/sshd_config", "*/sshd_config.d/*.conf"

/* A file may have several rows, and must pass them all. For a path that no row of a kind serves, config_check takes
 * that kind's first. */
const Validator validators[] = {
    { "json", check_json, LIST("*.json", "*.jsonc", "*.webmanifest", "*/composer.lock"), LIST(FIXTURES) },
    { "yaml", check_yaml, LIST("*.yml", "*.yaml"), LIST(FIXTURES) },
    { "php", check_php, LIST("*.php", "*.phtml"), LIST("*.blade.php", "*/stubs/*", FIXTURES) },
    { "php", check_php_ini, LIST("*/php.ini", "*/.user.ini", "*/etc/php*.ini") },
    { "php", check_php_fpm, LIST("*/etc*/php-fpm.conf", "*/etc/*/fpm/pool.d/*.conf", "*/etc*/php-fpm.d/*.conf"),
      .whole = whole_of_php_fpm, .usual = LIST("/etc/php/*/fpm/php-fpm.conf", "/etc/php-fpm.conf") },
    { "composer", check_composer, LIST("*/composer.json"), LIST(FIXTURES), .usual = LIST("composer.json") },
    { "compose", check_compose,
      LIST("*/compose.y*ml", "*/compose.*.y*ml", "*/docker-compose.y*ml", "*/docker-compose.*.y*ml"),
      LIST("*compose.*/*", "*/.github/*", "*/templates/*", FIXTURES),
      .usual = LIST("compose.y*ml", "docker-compose.y*ml") },
    { "sudoers", check_sudoers, LIST("*/etc/sudoers", "*/sudoers.d/*"), LIST("*/sudoers.d/*[.~]*"),
      .usual = LIST("/etc/sudoers") },
    { "sshd", check_sshd, LIST(SSHD_FILES) },
    { "sshd", check_sshd, LIST(SSHD_FILES), .whole = whole_of_sshd, .usual = LIST("/etc/ssh/sshd_config") },
    { "systemd", check_unit, LIST(UNITS_IN("*/systemd/system/")), LIST("*.wants/*", "*.requires/*"),
      .adopts = is_linked_unit },
    { "systemd", check_unit, LIST("*/systemd/system/*.*.d/*.conf"), .whole = whole_of_drop_in },
    { "nginx", check_nginx, .whole = whole_of_nginx },
    { 0 },
};

bool path_matches(const char *path, const char *const *patterns)
{
    for (; patterns && *patterns; patterns++)
        if (fnmatch(*patterns, path, 0) == 0)
            return true;
    return false;
}

bool validator_serves(const Validator *validator, const char *path)
{
    return !validator->paths || (path_matches(path, validator->paths) && !path_matches(path, validator->except)) ||
           (validator->adopts && validator->adopts(path));
}

Verdict verdict_of(VerdictKind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Verdict verdict = { kind, g_strdup_vprintf(format, arguments) };
    va_end(arguments);
    return verdict;
}

void verdict_clear(Verdict *verdict)
{
    g_clear_pointer(&verdict->message, g_free);
}

void scene_clear(Scene *scene)
{
    g_clear_pointer(&scene->nginx, nginx_config_free);
}
