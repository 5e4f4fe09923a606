#include "remote/runner/service/client.h"

#include "base/text.h"
#include "remote/runner/validate/program.h"

#define NAME_BYTES_MAX 255
#define CLIENT_MILLISECONDS 35000
#define COMPLAINT_BYTES 2000
#define ANSWER_SECONDS 5

bool client_check_name(const char *what, const char *name, const char *others, GError **error)
{
    if (!name || !*name)
        return fail(error, JISR_ERROR_INVALID, "This action needs `%s`. %s lists them.", what,
                    g_str_equal(what, "unit") ? "service_read {\"action\":\"list\"}"
                                              : "docker_read {\"action\":\"ps\"}");
    bool plain = g_ascii_isalnum(*name) && strlen(name) <= NAME_BYTES_MAX;
    for (const char *at = name; *at && plain; at++)
        plain = g_ascii_isalnum(*at) || strchr(others, *at);
    g_autofree char *shown = text_shorten(name, NAME_BYTES_MAX);
    return plain || fail(error, JISR_ERROR_INVALID,
                         "\"%s\" is not the name of one %s. It starts with a letter or a digit, and may also hold %s.",
                         shown, what, others);
}

static bool is_docker(const char *program)
{
    return g_str_has_prefix(program, "docker");
}

bool client_run(const Request *request, const char *const *argv, const char *const *more, Outcome *ret_outcome,
                GError **error)
{
    g_autofree char *found = command_find(request->runner, argv[0]);
    if (!found)
        return fail(error, JISR_ERROR_UNSUPPORTED,
                    "%s is not installed on this host. On Debian it comes with the package %s. If it is there, the "
                    "owner can add its folder to the host's PATH setting.",
                    argv[0], is_docker(argv[0]) ? "docker.io" : "systemd");
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)argv);
    if (more)
        g_strv_builder_addv(builder, (const char **)more);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    json_auto_t *env = json_pack("{s:s}", "LC_ALL", "C.UTF-8");
    Command command = { (const char *const *)words, .cwd = "/", .env = env, .limit = LOG_OUTPUT_BYTES,
                        .confinement = CONFINE_NONE };
    Deadline deadline = command_patience(&request->deadline, CLIENT_MILLISECONDS);
    return command_run(request->runner, &command, &deadline, ret_outcome, error);
}

static const struct {
    const char *pattern;
    JisrError code;
    const char *advice;
} troubles[] = {
    { "not been booted with systemd|^Failed to connect to .*bus", JISR_ERROR_UNSUPPORTED,
      "systemd does not run this host, or cannot be reached. shell_read can still list its processes." },
    { "^Failed to .*: (Access denied|Interactive authentication required)|insufficient permissions", JISR_ERROR_REFUSED,
      "This account may not do that. The owner can have Jisr work as root, with the host's RUN_AS setting. To read "
      "the journal, the group systemd-journal is enough." },
    { "permission denied while trying to connect", JISR_ERROR_REFUSED,
      "This account may not use Docker. The owner can add it to the group docker, or set the host's RUN_AS." },
    { "^Cannot connect to the Docker daemon|^failed to connect to the docker API", JISR_ERROR_FAILED,
      "To see why, call service_read {\"action\":\"status\",\"unit\":\"docker\"}." },
    { "No such (container|object)", JISR_ERROR_NOT_FOUND, "docker_read {\"action\":\"ps\"} lists the containers." },
};

static char *complaint_of(const Outcome *outcome)
{
    return g_strstrip(text_shorten(outcome->err->str, COMPLAINT_BYTES));
}

bool client_check_reached(const char *program, const Outcome *outcome, GError **error)
{
    if (outcome_succeeded(outcome))
        return true;
    g_autofree char *complaint = complaint_of(outcome);
    for (size_t i = 0; i < G_N_ELEMENTS(troubles); i++)
        if (text_has_match(complaint, troubles[i].pattern))
            return fail(error, troubles[i].code, "%s: %s\n%s", program, complaint, troubles[i].advice);
    return true;
}

bool client_check(const char *program, const Outcome *outcome, GError **error)
{
    if (field_flag(outcome->facts, "timed_out"))
        return fail(error, JISR_ERROR_TIMEOUT,
                    "%s did not answer in time. Call again, or call host_info to see whether the host is overloaded.",
                    program);
    g_autofree char *complaint = complaint_of(outcome);
    return client_check_reached(program, outcome, error) &&
           (outcome_succeeded(outcome) || fail(error, JISR_ERROR_FAILED, "%s failed. %s", program, complaint));
}

char *client_output(const Request *request, const char *const *argv, const char *const *more, GError **error)
{
    g_auto(Outcome) outcome = { 0 };
    if (!client_run(request, argv, more, &outcome, error) || !client_check(argv[0], &outcome, error))
        return NULL;
    return g_string_free(g_steal_pointer(&outcome.out), false);
}

json_t *client_rows(const char *text, const char *const *columns, bool tabs)
{
    json_t *rows = json_array();
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        const char *at = g_strchomp(*line);
        if (!*at)
            continue;
        json_t *row = json_object();
        for (const char *const *column = columns; *column; column++) {
            at += tabs ? column > columns && *at : strspn(at, " ");
            size_t size = column[1] ? strcspn(at, tabs ? "\t" : " ") : strlen(at);
            json_object_set_new(row, *column, json_from_bytes(at, size));
            at += size;
        }
        json_array_append_new(rows, row);
    }
    return rows;
}

bool client_pause(const Request *request, double seconds)
{
    if (deadline_seconds_left(&request->deadline) < seconds + ANSWER_SECONDS)
        return false;
    g_usleep((gulong)(seconds * G_USEC_PER_SEC));
    return true;
}
