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
    { "json", check_json, WORDS("*.json", "*.jsonc", "*.webmanifest", "*/composer.lock"), WORDS(FIXTURES) },
    { "yaml", check_yaml, WORDS("*.yml", "*.yaml"), WORDS(FIXTURES) },
    { "php", check_php, WORDS("*.php", "*.phtml"), WORDS("*.blade.php", "*/stubs/*", FIXTURES) },
    { "php", check_php_ini, WORDS("*/php.ini", "*/.user.ini", "*/etc/php*.ini") },
    { "php", check_php_fpm, WORDS("*/etc*/php-fpm.conf", "*/etc/*/fpm/pool.d/*.conf", "*/etc*/php-fpm.d/*.conf"),
      .whole = whole_of_php_fpm, .usual = WORDS("/etc/php/*/fpm/php-fpm.conf", "/etc/php-fpm.conf") },
    { "composer", check_composer, WORDS("*/composer.json"), WORDS(FIXTURES), .usual = WORDS("composer.json") },
    { "compose", check_compose,
      WORDS("*/compose.y*ml", "*/compose.*.y*ml", "*/docker-compose.y*ml", "*/docker-compose.*.y*ml"),
      WORDS("*compose.*/*", "*/.github/*", "*/templates/*", FIXTURES),
      .usual = WORDS("compose.y*ml", "docker-compose.y*ml") },
    { "sudoers", check_sudoers, WORDS("*/etc/sudoers", "*/sudoers.d/*"), WORDS("*/sudoers.d/*[.~]*"),
      .usual = WORDS("/etc/sudoers") },
    { "sshd", check_sshd, WORDS(SSHD_FILES) },
    { "sshd", check_sshd, WORDS(SSHD_FILES), .whole = whole_of_sshd, .usual = WORDS("/etc/ssh/sshd_config") },
    { "systemd", check_unit, WORDS(UNITS_IN("*/systemd/system/")), WORDS("*.wants/*", "*.requires/*"),
      .adopts = is_linked_unit },
    { "systemd", check_unit, WORDS("*/systemd/system/*.*.d/*.conf"), .whole = whole_of_drop_in },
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
    g_clear_pointer(&scene->nginx, nginx_config_release);
}
