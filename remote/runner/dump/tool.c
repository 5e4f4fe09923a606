/* Runs mysqldump or pg_dump, and trusts its output only if it ends as a whole dump does. */
#include "base/text.h"
#include "remote/runner/dump/dump.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHUNK_BYTES (64 << 10)
/* Carried from one chunk to the next, and enough to hold a trailer. */
#define TAIL_BYTES 512
#define COMPLAINT_BYTES 1000
#define STATUS_NOT_FOUND 127

typedef struct {
    GString *window;
    bool creates, untransacted;
} Watch;

static bool sees(const Watch *watch, const char *text)
{
    return memmem(watch->window->str, watch->window->len, text, strlen(text));
}

static bool drain(int fd, Sink *sink, Watch *watch, GError **error)
{
    char chunk[CHUNK_BYTES];
    for (ssize_t size; (size = read(fd, chunk, sizeof chunk)) != 0;) {
        if (size < 0)
            return fail_errno(error, "The dump was cut short");
        g_string_erase(watch->window, 0, (gssize)(watch->window->len - MIN(watch->window->len, TAIL_BYTES)));
        g_string_append_len(watch->window, chunk, size);
        watch->creates = watch->creates || sees(watch, "\nCREATE ") || sees(watch, "\n/*!50001 CREATE ");
        watch->untransacted = watch->untransacted || sees(watch, "\n) ENGINE=MyISAM") || sees(watch, "\n) ENGINE=Aria");
        if (!sink_add(sink, chunk, size, error))
            return false;
    }
    return true;
}

/* Less the warnings about options that are meant for the other family of MySQL tools. */
static char *complaint_in(int fd)
{
    lseek(fd, 0, SEEK_SET);
    g_autoptr(GBytes) bytes = fd_read_all(fd, MESSAGE_HEAD_LIMIT);
    g_auto(GStrv) lines = g_strsplit(bytes ? g_bytes_get_data(bytes, NULL) ?: "" : "", "\n", -1);
    g_autoptr(GString) text = g_string_new(NULL);
    for (GStrv line = lines; *line; line++)
        if (!strstr(*line, "loose-"))
            g_string_append_printf(text, "%s ", *line);
    return text_shorten(g_strstrip(text->str), COMPLAINT_BYTES);
}

static bool judge(const json_t *order, int status, int errors, const Watch *watch, GError **error)
{
    g_autofree char *complaint = complaint_in(errors);
    if (WIFEXITED(status) && WEXITSTATUS(status) == STATUS_NOT_FOUND)
        return fail(error, JISR_ERROR_UNSUPPORTED,
                    "The engine's dump tool is not installed (%s). The owner can install mariadb-client or "
                    "postgresql-client, or name the database's container in the host's DB_CONTAINER setting.",
                    complaint);
    if (status != 0) {
        bool lacks_privilege = json_object_get(order, "plain_argv") &&
                               g_regex_match_simple("show (events|create (func|proc))|mysql\\.proc", complaint,
                                                    G_REGEX_CASELESS | G_REGEX_RAW, 0);
        return fail(error, lacks_privilege ? JISR_ERROR_DENIED : JISR_ERROR_BACKUP_FAILED, "The dump failed. %s",
                    complaint);
    }
    if (!sees(watch, field_text_or(order, "trailer", "")))
        return fail(error, JISR_ERROR_BACKUP_FAILED, "The dump is empty or incomplete, and was not kept. %s",
                    complaint);
    return watch->creates ||
           fail(error, JISR_ERROR_NOT_FOUND, "The database has no tables, so there is nothing to save.");
}

bool dump_by_tool(const json_t *order, const json_t *argv, Sink *sink, json_t *flags, GError **error)
{
    g_auto(GStrv) words = json_to_strv(argv);
    g_auto(GStrv) environment = g_get_environ();
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(order, "env"), name, value)
        environment = g_environ_setenv(environment, name, json_string_value(value) ?: "", true);

    auto_fd int errors = memfd_create("errors", MFD_CLOEXEC), output = -1;
    GPid pid = 0;
    if (!g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)words, (const char *const *)environment,
                                          G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, -1, -1, errors,
                                          NULL, NULL, 0, &pid, NULL, &output, NULL, error))
        return false;
    g_autoptr(GString) window = g_string_new(NULL);
    Watch watch = { window };
    bool drained = drain(output, sink, &watch, error);
    fd_clear(&output);
    if (!drained)
        kill(pid, SIGKILL);
    int status = -1;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (!drained || !judge(order, status, errors, &watch, error))
        return false;
    if (watch.untransacted)
        json_array_append_new(flags, json_string("it has MyISAM or Aria tables, which may be from different moments"));
    return true;
}
