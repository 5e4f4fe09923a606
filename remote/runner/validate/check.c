#include "remote/runner/validate/check.h"

#include "remote/runner/access/place.h"
#include "remote/runner/validate/files.h"

static Verdict check_with(Scene *scene, const Validator *validator, const char *path, bool whole)
{
    g_autoptr(GBytes) content = whole ? NULL : file_content(path, VALIDATE_BYTES_MAX);
    if (!whole && !content)
        return verdict_of(VERDICT_UNCHECKED, "%s is not a file of at most %zu MiB that this account can read.", path,
                          VALIDATE_BYTES_MAX >> 20);
    return validator->check(&(Subject){ scene, path, content, .hidden = file_is_hidden(scene->view, path) });
}

static bool is_main_of_nginx(const Scene *scene, const char *path)
{
    g_autoptr(NginxConfig) config = nginx_config_read(scene->view, path);
    for (guint i = 0; i < config->directives->len; i++)
        if (directive_is(config->directives->pdata[i], "events") || directive_is(config->directives->pdata[i], "http"))
            return true;
    return false;
}

/* For a file with an unusual name or place. */
static Verdict check_as_told(Scene *scene, const Validator *validator, const char *path)
{
    if (validator->whole && !is_main_of_nginx(scene, path))
        return verdict_of(VERDICT_UNCHECKED,
                          "nginx does not load %s, and a fragment cannot be checked alone. It is checked when "
                          "file_manage enables it with a symlink. Leave `path` out to check what nginx loads now.",
                          path);
    return check_with(scene, validator, path, validator->whole);
}

Verdict check_path(Scene *scene, const char *kind, const char *path)
{
    const Validator *first = NULL;
    g_auto(Verdict) verdict = { VERDICT_VALID };
    bool served = false;
    bool orphaned = false;
    for (const Validator *validator = validators; validator->kind && verdict.kind == VERDICT_VALID; validator++) {
        if (!g_str_equal(validator->kind, kind))
            continue;
        first = first ?: validator;
        bool serves = validator_serves(validator, path);
        g_autofree char *main = serves && validator->whole ? validator->whole(scene, path) : NULL;
        orphaned |= serves && validator->paths && validator->whole && !main;
        if (!serves || (validator->whole && !main))
            continue;
        verdict_clear(&verdict);
        verdict = check_with(scene, validator, main ?: path, main);
        served = true;
    }
    if (!first)
        return verdict_of(VERDICT_UNCHECKED, "There is no such kind of configuration.");
    if (orphaned && !served)
        return verdict_of(VERDICT_UNCHECKED, "%s cannot be checked alone, and its main file is missing.", path);
    return served ? (Verdict){ verdict.kind, g_steal_pointer(&verdict.message) } : check_as_told(scene, first, path);
}

static char *find_usual(Scene *scene, const char *kind, GError **error)
{
    if (g_str_equal(kind, "nginx")) {
        const char *main = nginx_main(scene);
        return g_file_test(main, G_FILE_TEST_EXISTS)
                   ? g_strdup(main)
                   : fail_null(
                         error, JISR_ERROR_UNSUPPORTED,
                         "There is no %s, so nginx is not set up on this host. On Debian it comes with the package "
                         "nginx. If it runs in a container, use docker_write to exec `nginx -t`.",
                         main);
    }
    for (const Validator *validator = validators; validator->kind; validator++) {
        for (const char *const *usual = validator->usual; g_str_equal(validator->kind, kind) && usual && *usual;
             usual++) {
            g_autofree char *pattern = g_canonicalize_filename(*usual, view_cwd(scene->view));
            g_auto(GStrv) paths = files_matching(pattern);
            if (*paths)
                return g_strdup(paths[g_strv_length(paths) - 1]);
        }
    }
    return fail_null(error, JISR_ERROR_INVALID, "Give `path`: this host has no usual file of the kind \"%s\".", kind);
}

/* Even a line's number says something, so a hidden file is checked only as what its name shows it to be. */
static bool is_named_as(const char *kind, const char *path)
{
    for (const Validator *validator = validators; validator->kind; validator++)
        if (g_str_equal(validator->kind, kind) && validator->paths && validator_serves(validator, path))
            return true;
    return false;
}

static json_t *config_check(Request *request, GError **error)
{
    g_autoptr(View) view = view_open(request->runner->rules, error);
    if (!view)
        return NULL;
    g_auto(Scene) scene = { request->runner, view, &request->deadline };
    const char *kind = field_text_or(request->args, "kind", "");
    const char *given = field_text_or(request->args, "path", "");
    g_autofree char *path = *given ? NULL : find_usual(&scene, kind, error);
    if (*given) {
        g_autoptr(Place) seen = place_find(view, given, PLACE_HIDDEN, NULL);
        g_autoptr(Place) place =
            place_find(view, given, seen && is_named_as(kind, seen->path) ? PLACE_HIDDEN : 0, error);
        path = place ? g_strdup(place->path) : NULL;
    }
    if (!path)
        return NULL;

    g_auto(Verdict) verdict = check_path(&scene, kind, path);
    if (verdict.kind == VERDICT_UNCHECKED || verdict.kind == VERDICT_LATE)
        return fail_null(error, verdict.kind == VERDICT_LATE ? JISR_ERROR_TIMEOUT : JISR_ERROR_UNSUPPORTED,
                         "Nothing was checked. %s", verdict.message ?: "");
    json_t *reply = json_pack("{s:b}", "ok", verdict.kind == VERDICT_VALID);
    field_set_text(reply, "path", path);
    field_set_text(reply, "output", verdict.message ?: "");
    return reply;
}

const Op validate_ops[] = {
    { "config_check", config_check },
    { 0 },
};
