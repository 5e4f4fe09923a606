/* nginx, whose fragments mean nothing alone, so the whole configuration is tested.
 *
 * Once `nginx -t` has parsed and loaded everything, it goes on to create the pid file and the logs and to bind the
 * ports. The sandbox stops it there. The two mistakes that it would still have found in the files are sought here. */
#include "remote/runner/process/command.h"
#include "remote/runner/validate/files.h"
#include "remote/runner/validate/program.h"

#include <errno.h>

#define USUAL_MAIN "/etc/nginx/nginx.conf"
#define ASK_MILLISECONDS 10000
#define STOPPED "\\[emerg\\].* (open|mkdir|chown|bind|socket)\\(.* failed"
#define OPTION "--conf-path="

static char *ask_for_main(const Scene *scene)
{
    g_auto(Outcome) outcome = { 0 };
    Deadline deadline = command_patience(scene->deadline, ASK_MILLISECONDS);
    Command command = { WORDS("nginx", "-V"), .cwd = "/", .exceptions.readable = WORDS("/") };
    if (!command_run(scene->runner, &command, &deadline, &outcome, NULL) || !outcome_succeeded(&outcome))
        return NULL;
    const char *named = strstr(outcome.err->str, OPTION);
    const char *prefix = strstr(outcome.err->str, "--prefix=");
    prefix = prefix ? strchr(prefix, '=') + 1 : "/usr/local/nginx";
    named = named ? named + strlen(OPTION) : "conf/nginx.conf";
    g_autofree char *folder = g_strdup_printf("/%.*s", (int)strcspn(prefix + 1, " \n"), prefix + (*prefix == '/'));
    g_autofree char *file = g_strndup(named, strcspn(named, " \n"));
    return g_canonicalize_filename(file, folder);
}

/* Every write asks, so the answer is kept for as long as PATH leads to the same program. */
const char *nginx_main(const Scene *scene)
{
    static GMutex mutex;
    static const char *known_program, *known_main;
    g_autofree char *program = command_find(scene->runner, "nginx");
    if (!program)
        return USUAL_MAIN;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&mutex);
    if (g_strcmp0(program, known_program) != 0) {
        g_autofree char *main = ask_for_main(scene);
        if (!main)
            return USUAL_MAIN;
        known_program = g_intern_string(program);
        known_main = g_intern_string(main);
    }
    return known_main;
}

char *whole_of_nginx(Scene *scene, const char *path)
{
    const NginxConfig *config = scene->nginx = scene->nginx ?: nginx_config_recall(scene->view, nginx_main(scene));
    return g_hash_table_size(config->files) > 0 && nginx_config_needs(config, path) ? g_strdup(config->main) : NULL;
}

/* Whether testing it would run code that a chain could have written. It then gets no socket and no hidden file. */
static bool runs_code(const View *view, const NginxConfig *config)
{
    for (guint i = 0; i < config->directives->len; i++) {
        const Directive *directive = config->directives->pdata[i];
        if (path_matches(directive->words[0], WORDS("perl", "perl_*", "ssl_engine")))
            return true;
        /* OpenSSL takes an engine's name for the path of a library. */
        if (g_str_has_suffix(directive->words[0], "ssl_certificate_key") &&
            g_str_has_prefix(directive_value(directive), "engine:"))
            return true;
        if (!directive_is(directive, "load_module"))
            continue;
        const char *module = directive_value(directive);
        g_autofree char *physical = *module == '/' ? file_resolve(module) : NULL;
        if (physical ? view_root_of(view, physical) || !path_matches(physical, WORDS("/usr/*", "/opt/*"))
                     : strstr(module, "..") != NULL)
            return true;
    }
    return false;
}

static bool lacks_log_folder(const Directive *directive)
{
    const char *log = directive_value(directive);
    if (!(directive_is(directive, "access_log") || directive_is(directive, "error_log")) || *log != '/' ||
        strchr(log, '$'))
        return false;
    g_autofree char *folder = g_path_get_dirname(log);
    struct stat status;
    return stat(folder, &status) < 0 && errno == ENOENT;
}

static char *zone_of(const Directive *directive)
{
    if (directive_is(directive, "limit_conn"))
        return g_strdup(directive_value(directive));
    for (char **word = directive->words; *word; word++)
        if (g_str_has_prefix(*word, "zone="))
            return g_strndup(*word + strlen("zone="), strcspn(*word + strlen("zone="), ":"));
    return NULL;
}

static Verdict check_what_follows(const NginxConfig *config, char *warnings)
{
    g_auto(Verdict) valid = { VERDICT_VALID, warnings };
    g_autoptr(GHashTable) zones = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < config->directives->len; i++) {
        const Directive *directive = config->directives->pdata[i];
        if (directive_is(directive, "limit_req_zone") || directive_is(directive, "limit_conn_zone"))
            g_hash_table_add(zones, zone_of(directive) ?: g_strdup(""));
    }
    for (guint i = 0; i < config->directives->len; i++) {
        const Directive *directive = config->directives->pdata[i];
        bool limits = directive_is(directive, "limit_req") || directive_is(directive, "limit_conn");
        g_autofree char *zone = limits && !config->incomplete ? zone_of(directive) : NULL;
        const char *problem = zone && !g_hash_table_contains(zones, zone) ? "names a zone that is not declared"
                              : lacks_log_folder(directive)               ? "names a folder that does not exist"
                                                                          : NULL;
        if (problem)
            return verdict_of(VERDICT_INVALID, "%s:%u: %s %s, so nginx would not start.", directive->file,
                              directive->line, directive->hidden ? "this line" : directive->words[0], problem);
    }
    return (Verdict){ VERDICT_VALID, g_steal_pointer(&valid.message) };
}

static bool names_hosts(const NginxConfig *config)
{
    for (guint i = 0; i < config->directives->len; i++) {
        const Directive *directive = config->directives->pdata[i];
        bool connects = g_str_has_suffix(directive->words[0], "_pass") || directive_is(directive->parent, "upstream") ||
                        path_matches(directive->words[0], WORDS("resolver", "ssl_stapling"));
        if (connects)
            return true;
    }
    return false;
}

Verdict check_nginx(const Subject *subject)
{
    g_autoptr(NginxConfig) config = nginx_config_read(subject->scene->view, subject->path);
    bool untrusted = runs_code(subject->scene->view, config);
    Program program = {
        WORDS("nginx", "-t", "-c", subject->path),
        "nginx",
        /* It looks up the names of its upstreams as it parses. */
        .sockets = !untrusted && !config->incomplete && names_hosts(config),
        .reads_hidden = config->has_hidden || config->incomplete,
        .blind = untrusted,
        .place = ".* in (/.*):(\\d+)$",
        .noise = "syntax is ok$|test (failed|is successful)$|could not open error log|\"user\" directive makes "
                 "sense|" STOPPED " \\((1|13|30): [^)]*\\)$|"
                 "open\\(\\) \".*\\.pid\" failed",
        .passed = "^nginx: the configuration file .* syntax is ok$[\\s\\S]*" STOPPED,
        .blocked = "\\[emerg\\].*Permission denied",
    };
    Verdict verdict = program_check(subject, &program);
    return verdict.kind == VERDICT_VALID ? check_what_follows(config, verdict.message) : verdict;
}
