#include "remote/runner/service/docker.h"

#include "base/text.h"
#include "remote/runner/job/job.h"
#include "remote/runner/process/exec.h"
#include "remote/runner/read/stamp.h"
#include "remote/runner/service/client.h"
#include "remote/runner/service/container.h"
#include "remote/runner/validate/files.h"
#include "remote/runner/validate/validator.h"

#define LABEL(name) "{{.Label \"" COMPOSE_LABEL name "\"}}"

typedef struct {
    const char *action;
    const char *const *argv, *const *columns;
} Listing;

static const Listing listings[] = {
    { "ps", WORDS("docker", "ps", "--all", "--format={{.Names}}\t{{.State}}\t{{.Status}}\t{{.Image}}\t{{.Ports}}"),
      WORDS("container", "state", "status", "image", "ports") },
    { "stats",
      WORDS("docker", "stats", "--no-stream",
            "--format={{.Name}}\t{{.CPUPerc}}\t{{.MemUsage}}\t{{.MemPerc}}\t{{.NetIO}}\t{{.BlockIO}}\t{{.PIDs}}"),
      WORDS("container", "cpu", "memory", "memory_share", "network", "disk", "processes") },
    /* The labels tell all that Compose would, for every project at once. */
    { "compose_ps",
      WORDS("docker", "ps", "--all", "--filter=label=" COMPOSE_LABEL "service",
            "--format=" LABEL("project") "\t" LABEL("service") "\t{{.Names}}\t{{.State}}\t{{.Status}}\t" LABEL(
                "project.working_dir") "\t{{.Ports}}"),
      WORDS("project", "service", "container", "state", "status", "folder", "ports") },
};

static json_t *list(const Request *request, const Listing *listing, GError **error)
{
    g_autofree char *text = client_output(request, listing->argv, NULL, error);
    if (!text)
        return NULL;
    json_auto_t *rows = client_rows(text, listing->columns, true);
    json_t *kept = json_array();
    FOR_JSON(row, rows)
        if (strcasestr(field_text(row, "container"), field_text_or(request->args, "container", "")))
            json_array_append(kept, row);
    return json_pack("{s:o}", "containers", kept);
}

static const char *find_problem(bool stopping, const json_t *early, const json_t *late)
{
    if (stopping)
        return field_is(late, "state", "running") ? "It is still running." : NULL;
    if (!field_is(late, "state", "running") || !field_is(early, "started", field_text_or(late, "started", "")))
        return "It did not stay up.";
    return field_is(late, "health", "unhealthy") ? "It runs, but its health check fails." : NULL;
}

static json_t *state_now(const Request *request, const json_t *container)
{
    json_auto_t *now = container_inspect(request, field_text(container, "Id"), NULL);
    return now ? container_state(now) : json_pack("{s:s}", "state", "gone");
}

/* `problem` is what is already known to have gone wrong, or NULL. */
static json_t *watch(const Request *request, const json_t *container, bool stopping, const char *problem)
{
    json_auto_t *early = state_now(request, container);
    bool waits = !problem && !stopping && client_pause(request, WATCH_SECONDS);
    json_auto_t *late = waits ? state_now(request, container) : json_incref(early);
    problem = problem ?: find_problem(stopping, early, late);
    json_t *result = json_pack("{s:b}", "ok", !problem);
    field_set_text(result, "problem", problem);
    json_object_update(result, late);
    g_autoptr(GString) log = problem ? container_log(request, container, LAST_LINES, NO_STAMP, NULL) : NULL;
    if (log)
        json_object_set_new(result, "log", json_from_bytes(log->str, log->len));
    return result;
}

json_t *op_docker_read(Request *request, GError **error)
{
    const json_t *args = request->args;
    for (size_t i = 0; i < G_N_ELEMENTS(listings); i++)
        if (field_is(args, "action", listings[i].action))
            return list(request, &listings[i], error);
    json_auto_t *container = container_inspect(request, field_text(args, "container"), error);
    if (!container)
        return NULL;
    return field_is(args, "action", "watch") ? watch(request, container, false, NULL) : container_describe(container);
}

json_t *op_docker_write(Request *request, GError **error)
{
    const char *action = field_text_or(request->args, "action", "");
    if (!g_strv_contains(WORDS("start", "stop", "restart"), action))
        return fail_null(error, JISR_ERROR_INVALID, "There is no such action.");
    json_auto_t *container = container_inspect(request, field_text(request->args, "container"), error);
    g_auto(Outcome) outcome = { 0 };
    if (!container ||
        !client_run(request, WORDS("docker", action, "--", field_text(container, "Id")), NULL, &outcome, error) ||
        !client_check_reached("docker", &outcome, error))
        return NULL;
    const char *problem = field_flag(outcome.facts, "timed_out") ? "Docker is still at it. Follow it with docker_read."
                          : outcome_succeeded(&outcome)          ? NULL
                                                                 : g_strstrip(outcome.err->str);
    return watch(request, container, g_str_equal(action, "stop"), problem);
}

static json_t *run_as_job(Request *request, const char *const *argv, const char *folder, GError **error)
{
    g_autofree char *shown = text_quote_argv(argv);
    json_auto_t *plan = job_plan(request, shown, NULL, error);
    Command command = { argv, .cwd = folder, .confinement = CONFINE_NONE, .job = plan };
    g_auto(Outcome) outcome = { 0 };
    if (!plan || !command_run(request->runner, &command, &request->deadline, &outcome, error))
        return NULL;
    return exec_reply(request, &outcome);
}

static json_t *exec(Request *request, GError **error)
{
    const char *script = field_text_or(request->args, "command", "");
    if (!*script)
        return fail_null(error, JISR_ERROR_INVALID, "The action \"exec\" needs `command`.");
    const char *name = field_text(request->args, "container");
    json_auto_t *container = container_inspect(request, name, error);
    if (!container)
        return NULL;
    if (!field_is(json_object_get(container, "State"), "Status", "running"))
        return fail_null(error, JISR_ERROR_CONFLICT, "%s is not running. Start it first, or read its log.", name);
    return run_as_job(request, WORDS("docker", "exec", "--", field_text(container, "Id"), "sh", "-c", "--", script),
                      "/", error);
}

/* An option for each item of a label's list. */
static void add_options(GStrvBuilder *words, const char *option, const json_t *container, const char *label)
{
    g_auto(GStrv) items = g_strsplit(container_label(container, label) ?: "", ",", -1);
    for (char **item = items; *item; item++) {
        g_autofree char *word = g_strconcat(option, "=", *item, NULL);
        g_strv_builder_add(words, word);
    }
}

static bool has_compose_file(const Request *request)
{
    g_autoptr(View) view = view_open(request->runner->rules, NULL);
    g_autofree char *pattern = view ? g_build_filename(view_cwd(view), "*compose.y*ml", NULL) : NULL;
    g_auto(GStrv) files = pattern ? files_matching(pattern) : NULL;
    return files && *files;
}

/* Only the one service comes up, since the scope names no other. It is made from the files that made its container, or
 * if there is no container of that name, it is the service of that name in the working folder's project. */
static json_t *compose_up(Request *request, GError **error)
{
    const char *name = field_text(request->args, "container");
    g_autoptr(GError) problem = NULL;
    json_auto_t *container = container_inspect(request, name, &problem);
    if (!container && !(error_is(problem, JISR_ERROR_NOT_FOUND) && has_compose_file(request))) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return NULL;
    }
    const char *service = container ? container_label(container, COMPOSE_LABEL "service") : name;
    const char *folder = container_label(container, COMPOSE_LABEL "project.working_dir");
    if (container && (!service || !folder))
        return fail_null(error, JISR_ERROR_INVALID, "Compose did not make %s. The action \"restart\" restarts it.",
                         name);
    if (!client_check_name("service", service, CONTAINER_NAME_OTHERS, error))
        return NULL;
    const char *const *compose = compose_program(request->runner);
    if (!compose)
        return fail_null(error, JISR_ERROR_UNSUPPORTED, COMPOSE_MISSING);

    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_addv(words, (const char **)compose);
    add_options(words, "--project-name", container, COMPOSE_LABEL "project");
    add_options(words, "--file", container, COMPOSE_LABEL "project.config_files");
    add_options(words, "--env-file", container, COMPOSE_LABEL "project.environment_file");
    if (folder)
        g_strv_builder_add_many(words, "--project-directory", ".", NULL);
    g_strv_builder_add_many(words, "up", "--detach", "--no-deps", service, NULL);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    return run_as_job(request, (const char *const *)argv, folder, error);
}

json_t *op_docker_run(Request *request, GError **error)
{
    return field_is(request->args, "action", "exec") ? exec(request, error) : compose_up(request, error);
}
