/* service_write: check, act, and watch what becomes of the unit. */
#include "remote/runner/service/client.h"
#include "remote/runner/service/unit.h"
#include "remote/runner/validate/check.h"
#include "remote/runner/validate/files.h"

#define RELOAD_POLL_SECONDS 0.5
#define RELOAD_POLLS 16

static bool is_unit(const json_t *unit, const char *const *patterns)
{
    return path_matches(field_text(unit, "Id"), patterns);
}

static bool is_ssh(const json_t *unit)
{
    return is_unit(unit, WORDS("ssh.service", "sshd.service", "ssh.socket", "sshd.socket", "dropbear.service"));
}

/* The configuration that the unit's program is about to read, if a validator knows it. */
static char *configuration_of(Scene *scene, const json_t *unit, const char **ret_kind)
{
    const char *id = field_text(unit, "Id");
    if (is_unit(unit, WORDS("nginx.service"))) {
        *ret_kind = "nginx";
        return file_resolve(nginx_main(scene));
    }
    if (is_unit(unit, WORDS("ssh.s*", "sshd.s*"))) {
        *ret_kind = "sshd";
        return g_strdup("/etc/ssh/sshd_config");
    }
    *ret_kind = "php";
    if (is_unit(unit, WORDS("php[0-9]*-fpm.service")))
        return g_strdup_printf("/etc/php/%.*s/fpm/php-fpm.conf", (int)strcspn(id + 3, "-"), id + 3);
    return is_unit(unit, WORDS("php-fpm.service")) ? g_strdup("/etc/php-fpm.conf") : NULL;
}

static bool check_first(Scene *scene, const char *kind, const char *path, json_t *notes, GError **error)
{
    g_auto(Verdict) verdict = check_path(scene, kind, path);
    if (verdict.kind == VERDICT_INVALID || verdict.kind == VERDICT_LATE)
        return fail(
            error, verdict.kind == VERDICT_LATE ? JISR_ERROR_TIMEOUT : JISR_ERROR_CHECK_FAILED,
            "The unit was left as it is, because the %s check did not pass:\n%s\nCorrect that, then call again.", kind,
            verdict.message);
    field_set_flag(notes, "validated",
                   verdict.kind == VERDICT_VALID && !json_is_false(json_object_get(notes, "validated")));
    field_set_text(notes, "validation", verdict.message);
    return true;
}

static bool validate(const Request *request, const json_t *unit, json_t *notes, GError **error)
{
    g_autoptr(View) view = view_open(request->runner->rules, error);
    if (!view)
        return false;
    g_auto(Scene) scene = { request->runner, view, &request->deadline };
    const char *file = field_is(unit, "NeedDaemonReload", "yes") ? field_text(unit, "FragmentPath") : NULL;
    const char *kind = NULL;
    g_autofree char *path = configuration_of(&scene, unit, &kind);
    return (!file || check_first(&scene, "systemd", file, notes, error)) &&
           (!path || check_first(&scene, kind, path, notes, error));
}

static bool systemctl(const Request *request, const char *const *words, GError **error)
{
    g_autofree char *output = client_output(request, WORDS("systemctl", "--no-ask-password"), words, error);
    return output != NULL;
}

static bool check_can_reload(const json_t *unit, GError **error)
{
    const char *id = field_text(unit, "Id");
    if (!field_is(unit, "ActiveState", "active") && !field_is(unit, "ActiveState", "reloading"))
        return fail(error, JISR_ERROR_CONFLICT, "%s is not running, so it cannot reload. Use the action \"start\".",
                    id);
    return field_is(unit, "CanReload", "yes") || field_is(unit, "NeedDaemonReload", "yes") ||
           fail(error, JISR_ERROR_UNSUPPORTED, "%s has no way to reload. Use the action \"restart\".", id);
}

static bool prepare(const Request *request, const char *action, const json_t *unit, json_t *notes, GError **error)
{
    const char *id = field_text(unit, "Id");
    if (g_str_equal(action, "stop"))
        return !is_ssh(unit) || fail(error, JISR_ERROR_REFUSED,
                                     "Stopping %s would lock out both Jisr and the owner. Reload or restart it.", id);
    if ((g_str_equal(action, "reload") && !check_can_reload(unit, error)) || !validate(request, unit, notes, error))
        return false;
    if (field_is(unit, "NeedDaemonReload", "yes")) {
        if (!systemctl(request, WORDS("daemon-reload"), error))
            return false;
        field_set_flag(notes, "daemon_reloaded", true);
    }
    /* A unit that has failed too often refuses to start, even once it is repaired. */
    if (field_is(unit, "ActiveState", "failed"))
        systemctl(request, WORDS("reset-failed", "--", id), NULL);
    return true;
}

/* The ids of nginx's workers, or NULL. */
static GStrv workers_of(const json_t *unit)
{
    const char *pid = field_text_or(unit, "MainPID", "0");
    g_autofree char *path = g_strdup_printf("/proc/%s/task/%s/children", pid, pid);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) && *text ? g_strsplit(g_strchomp(text), " ", -1) : NULL;
}

/* nginx reports a reload as done once the signal is sent. Only new workers show that it took the configuration. */
static bool has_new_workers(const Request *request, const json_t *unit, GStrv old)
{
    for (int poll = 0; poll < RELOAD_POLLS; poll++) {
        g_auto(GStrv) now = workers_of(unit);
        for (char **worker = now; worker && *worker; worker++)
            if (!g_strv_contains((const char *const *)old, *worker))
                return true;
        if (!client_pause(request, RELOAD_POLL_SECONDS))
            break;
    }
    return false;
}

static bool same(const json_t *a, const json_t *b, const char *property)
{
    return g_strcmp0(field_text(a, property), field_text(b, property)) == 0;
}

/* `early` is the unit just after the action, and `late` a little after that. */
static const char *find_problem(const char *action, const json_t *early, const json_t *late)
{
    bool active = field_is(late, "ActiveState", "active") || field_is(late, "ActiveState", "reloading");
    if (g_str_equal(action, "stop"))
        return active ? "Something has started it again." : NULL;
    if (field_is(late, "Type", "oneshot") && field_is(late, "Result", "success"))
        return NULL;
    if (!active)
        return "It did not stay up.";
    return same(early, late, "InvocationID") && same(early, late, "NRestarts")
               ? NULL
               : "It did not stay up, and systemd has started it again.";
}

static json_t *watch(const Request *request, const char *action, const json_t *before, const Outcome *outcome,
                     GStrv workers)
{
    const char *id = field_text(before, "Id");
    json_auto_t *early = unit_show(request, id, NULL);
    bool waits = early && outcome_succeeded(outcome) && !g_str_equal(action, "stop") &&
                 !field_is(early, "Type", "oneshot") && client_pause(request, WATCH_SECONDS);
    json_auto_t *late = waits ? unit_show(request, id, NULL) : json_incref(early);

    const char *problem = NULL;
    if (field_flag(outcome->facts, "timed_out"))
        problem = "systemd is still at it. Follow it with service_read.";
    else if (!outcome_succeeded(outcome))
        problem = g_strstrip(outcome->err->str);
    else if (late)
        problem = find_problem(action, early, late);
    else if (!g_str_equal(action, "stop"))
        problem = "It was done, but the unit's state could not be read afterwards.";
    if (!problem && workers && !has_new_workers(request, late, workers))
        problem = "nginx goes on with its old configuration. Its error log says why; a port may be taken.";

    json_t *result = json_pack("{s:b}", "ok", !problem);
    field_set_text(result, "problem", problem);
    json_object_update_new(result, unit_describe(late));
    if (problem)
        unit_add_log(result, request, before);
    return result;
}

json_t *op_service_write(Request *request, GError **error)
{
    const char *action = field_text_or(request->args, "action", "");
    if (!g_strv_contains(WORDS("start", "stop", "restart", "reload"), action))
        return fail_null(error, JISR_ERROR_INVALID, "There is no such action.");
    json_auto_t *unit = unit_show(request, field_text(request->args, "unit"), error);
    json_auto_t *notes = json_object();
    if (!unit || !prepare(request, action, unit, notes, error))
        return NULL;

    bool reloads_nginx = g_str_equal(action, "reload") && is_unit(unit, WORDS("nginx.service"));
    g_auto(GStrv) workers = reloads_nginx ? workers_of(unit) : NULL;
    g_auto(Outcome) outcome = { 0 };
    if (!client_run(request, WORDS("systemctl", "--no-ask-password", action, "--", field_text(unit, "Id")), NULL,
                    &outcome, error) ||
        !client_check_reached("systemctl", &outcome, error))
        return NULL;
    json_t *result = watch(request, action, unit, &outcome, workers);
    json_object_update(result, notes);
    return result;
}
