/* PHP source, php.ini, PHP-FPM's pools, and composer.json. None of them runs the application's code. */
#include "remote/runner/validate/files.h"
#include "remote/runner/validate/program.h"

#define PHP_PLACE " in (/.*) on line (\\d+)$"

Verdict check_php(const Subject *subject)
{
    /* Whether <? opens code depends on the web server's settings. A page that prints XML shows that it does not. */
    size_t size = 0;
    const char *source = g_bytes_get_data(subject->content, &size) ?: "";
    const char *tags = memmem(source, size, "<?xml", strlen("<?xml")) ? "short_open_tag=0" : "short_open_tag=1";
    return program_check(subject, &(Program){ WORDS("php", "-n", "-d", tags, "-l", "./source.php"), "php-cli",
                                              .copy = "source.php", .place = PHP_PLACE,
                                              .noise = "^No syntax errors detected|^Errors parsing " });
}

Verdict check_php_ini(const Subject *subject)
{
    const char *code = "exit(parse_ini_file('./settings.ini', true) === false ? 1 : 0);";
    return program_check(subject, &(Program){ WORDS("php", "-n", "-r", code), "php-cli", .copy = "settings.ini",
                                              .place = PHP_PLACE, .noise = "^ in Command line code" });
}

char *whole_of_php_fpm(G_GNUC_UNUSED Scene *scene, const char *path)
{
    g_autofree char *main =
        g_canonicalize_filename(g_str_has_suffix(path, "/php-fpm.conf") ? "." : "../../php-fpm.conf", path);
    return g_file_test(main, G_FILE_TEST_EXISTS) ? g_steal_pointer(&main) : NULL;
}

Verdict check_php_fpm(const Subject *subject)
{
    /* Debian keeps each version in /etc/php/VERSION/fpm. */
    g_autofree char *above = g_canonicalize_filename("../..", subject->path);
    const char *version = strrchr(above, '/') + 1;
    g_autofree char *name = g_strconcat("php-fpm", g_ascii_isdigit(*version) ? version : "", NULL);
    g_autofree char *pools = g_canonicalize_filename("../*[lm].d/*.conf", subject->path);

    /* The test would open the real log for writing. */
    g_autofree char *text = g_strdup_printf("include=\"%s\"\n[global]\nerror_log=/dev/null\n", subject->path);
    g_autoptr(GBytes) wrapper = g_bytes_new(text, strlen(text));
    Subject wrapped = *subject;
    wrapped.content = wrapper;
    return program_check(&wrapped,
                         &(Program){ WORDS(name, "-n", "-t", "-y", "./wrapper.conf"), "php-fpm", .copy = "wrapper.conf",
                                     .reads_hidden = files_any_hidden(subject->scene->view, pools),
                                     .place = "(?:ERROR|WARNING): \\[(/.*?):(\\d+)\\]",
                                     .noise = " NOTICE: |ERROR: (FPM init|failed to (load|post)|Unable to inc)",
                                     .blocked = "Permission denied|Operation not permitted" });
}

Verdict check_composer(const Subject *subject)
{
    Verdict verdict = program_check(
        subject, &(Program){ WORDS("composer", "validate", "--no-plugins", "--no-interaction", "--no-ansi",
                                   "--no-check-all", "--no-check-publish", "--no-check-lock"),
                             "composer", .copy = "composer.json", .blind = true,
                             .noise = "^(PHP )?Deprecat|^ .*(\\(\\) | )at /|^Exception trace|^See "
                                      "https://|^validate \\[|could not detect the root package" });
    /* Its warnings are advice for those who publish a package. */
    if (verdict.kind == VERDICT_VALID)
        verdict_clear(&verdict);
    return verdict;
}
