#include "remote/runner/service/survey.h"

#include "remote/runner/service/client.h"
#include "remote/runner/service/unit.h"
#include "remote/runner/validate/files.h"
#include "remote/runner/validate/validator.h"

#define PHP_MILLISECONDS 20000
#define PHP_FACTS                                                                                            \
    "echo \"\\n\", json_encode(array('version' => PHP_VERSION, 'cli_ini' => (string) php_ini_loaded_file()," \
    " 'modules' => get_loaded_extensions()));"

/* Those whose name holds `part`, the failed ones first. */
static json_t *find_units(const Request *request, const char *part, GError **error)
{
    g_autofree char *text = client_output(
        request, WORDS("systemctl", "list-units", "--all", "--type=service,timer", "--plain", "--no-legend", "--full"),
        NULL, error);
    if (!text)
        return NULL;
    json_auto_t *rows = client_rows(text, WORDS("unit", "load", "state", "sub_state", "description"), false);
    json_t *units = json_array();
    size_t failed = 0;
    FOR_JSON(row, rows) {
        bool absent = field_is(row, "load", "not-found") && field_is(row, "state", "inactive");
        json_object_del(row, "load");
        if (!absent && strcasestr(field_text(row, "unit"), part))
            json_array_insert(units, field_is(row, "state", "failed") ? failed++ : json_array_size(units), row);
    }
    return units;
}

static json_t *list(const Request *request, GError **error)
{
    json_t *units = find_units(request, field_text_or(request->args, "unit", ""), error);
    return units ? json_pack("{s:o}", "units", units) : NULL;
}

static json_t *status(const Request *request, GError **error)
{
    json_auto_t *unit = unit_show(request, field_text(request->args, "unit"), error);
    json_t *result = unit ? unit_describe(unit) : NULL;
    if (result)
        unit_add_log(result, request, unit);
    return result;
}

static void add_once(json_t *object, const char *key, const char *text)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    json_add_once(json_object_get(object, key), text);
}

static void describe_directive(json_t *site, const Directive *directive)
{
    static const struct {
        const char *directives, *field;
    } fields[] = {
        { "listen", "listen" },   { "root", "roots" },     { "*_pass", "upstreams" },
        { "access_log", "logs" }, { "error_log", "logs" }, { "ssl_certificate", "certificates" },
    };
    for (char **name = directive->words + 1; directive_is(directive, "server_name") && *name; name++)
        add_once(site, "names", *name);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (!path_matches(directive->words[0], WORDS(fields[i].directives)))
            continue;
        g_autofree char *all = g_strjoinv(" ", directive->words + 1);
        add_once(site, fields[i].field, directive_is(directive, "listen") ? all : directive_value(directive));
    }
}

static json_t *nginx_sites(const Request *request, GError **error)
{
    g_autoptr(View) view = view_open(request->runner->rules, error);
    if (!view)
        return NULL;
    g_autoptr(NginxConfig) config =
        nginx_config_read(view, nginx_main(&(Scene){ request->runner, view, &request->deadline }));
    if (g_hash_table_size(config->files) == 0)
        return fail_null(error, JISR_ERROR_UNSUPPORTED,
                         "%s cannot be read, so nginx may not be installed. On Debian it comes with the package nginx.",
                         config->main);
    json_t *result = json_pack("{s:[]}", "sites");
    g_autoptr(GHashTable) blocks = g_hash_table_new(NULL, NULL); /* each directive's site */
    for (guint i = 0; i < config->directives->len; i++) {
        Directive *directive = config->directives->pdata[i];
        json_t *site = g_hash_table_lookup(blocks, directive->parent);
        if (directive->hidden) {
            add_once(result, "hidden_files", directive->file);
        } else if (directive_is(directive, "server") && directive_is(directive->parent, "upstream")) {
            g_autofree char *member =
                g_strjoin(" ", directive_value(directive->parent), directive_value(directive), NULL);
            add_once(result, "upstream_servers", member);
        } else if (directive_is(directive, "server") && directive->parent) {
            json_array_append_new(json_object_get(result, "sites"), site = json_pack("{s:[]}", "names"));
            field_set_text(site, "file", directive->file);
            field_set_int(site, "line", directive->line);
        } else if (site) {
            describe_directive(site, directive);
        }
        g_hash_table_insert(blocks, directive, site);
    }
    field_set_text(result, "main", config->main);
    if (config->incomplete)
        field_set_text(result, "note", "Part of the configuration could not be read.");
    return result;
}

static void add_pools(json_t *pools, const char *path)
{
    g_autoptr(GBytes) text = file_content(path, VALIDATE_BYTES_MAX);
    g_auto(GStrv) lines = g_strsplit((text ? g_bytes_get_data(text, NULL) : NULL) ?: "", "\n", -1);
    json_t *pool = NULL;
    for (char **line = lines; *line; line++) {
        (*line)[strcspn(*line, ";")] = '\0';
        g_auto(GStrv) pair = g_strsplit(g_strstrip(*line), "=", 2);
        if (**line == '[') {
            json_array_append_new(pools, pool = json_object());
            json_object_set_new(pool, "pool", json_from_bytes(*line + 1, strcspn(*line + 1, "]")));
            field_set_text(pool, "file", path);
        } else if (pool && pair[0] && pair[1] &&
                   g_strv_contains(WORDS("listen", "user", "pm", "pm.max_children"), g_strchomp(pair[0]))) {
            field_set_text(pool, pair[0], g_strchug(pair[1]));
        }
    }
}

static json_t *ask_php(const Request *request, GError **error)
{
    g_autofree char *found = command_find(request->runner, "php");
    if (!found)
        return fail_null(error, JISR_ERROR_UNSUPPORTED,
                         "php is not installed on this host. On Debian it comes with the package php-cli.");
    g_auto(Outcome) outcome = { 0 };
    Deadline deadline = command_patience(&request->deadline, PHP_MILLISECONDS);
    if (!command_run(request->runner, &(Command){ WORDS("php", "-r", PHP_FACTS), .cwd = "/" }, &deadline, &outcome,
                     error) ||
        !client_check("php", &outcome, error))
        return NULL;
    /* Start-up warnings come first. */
    const char *facts = strrchr(outcome.out->str, '\n') ?: "";
    return json_decode(facts, strlen(facts), error);
}

static json_t *php(const Request *request, GError **error)
{
    g_autoptr(View) view = view_open(request->runner->rules, error);
    if (!view)
        return NULL;
    json_auto_t *pools = json_array();
    for (const char *const *pattern = WORDS("/etc/php/*/fpm/pool.d/*.conf", "/etc/php-fpm.d/*.conf"); *pattern;
         pattern++) {
        g_auto(GStrv) paths = files_matching(*pattern);
        for (char **path = paths; *path; path++)
            if (!file_is_hidden(view, *path))
                add_pools(pools, *path);
    }
    g_autoptr(GError) problem = NULL;
    json_t *result = ask_php(request, &problem);
    if (!result && json_array_size(pools) == 0) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return NULL;
    }
    result = result ?: json_object();
    field_set_text(result, "note", problem ? problem->message : NULL);
    g_auto(GStrv) settings = files_matching("/etc/php/*/fpm/php.ini");
    json_object_set_new(result, "fpm_ini", json_from_strv((const char *const *)settings));
    json_object_set(result, "fpm_pools", pools);
    json_object_set_new(result, "fpm_units", find_units(request, "fpm", NULL) ?: json_null());
    return result;
}

json_t *op_service_read(Request *request, GError **error)
{
    static const struct {
        const char *name;
        json_t *(*run)(const Request *request, GError **error);
    } actions[] = { { "list", list }, { "status", status }, { "nginx_sites", nginx_sites }, { "php", php } };
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++)
        if (field_is(request->args, "action", actions[i].name))
            return actions[i].run(request, error);
    return fail_null(error, JISR_ERROR_INVALID, "There is no such action.");
}
