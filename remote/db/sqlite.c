/* SQLite, which runs on the target (remote/runner/db/sqlite.c). Closing the stream stops its statement. */
#include "base/fd.h"
#include "remote/db/session.h"

#include <poll.h>
#include <unistd.h>

#define REPLY_BYTES_MAX ((size_t)96 << 20)

typedef struct {
    Session session;
    RemoteStream *stream;
    bool writable;
    double seconds; /* for each batch */
} Sqlite;

static bool read_line(int fd, GString *line, const Deadline *deadline)
{
    char bytes[1 << 16];
    while (!line->len || line->str[line->len - 1] != '\n') {
        ssize_t count = line->len < REPLY_BYTES_MAX && deadline_poll(deadline, fd, POLLIN, NULL)
                            ? read(fd, bytes, sizeof bytes)
                            : 0;
        if (count <= 0)
            return false;
        g_string_append_len(line, bytes, count);
    }
    return true;
}

static bool send_line(int fd, const GString *line, const Deadline *deadline)
{
    for (ssize_t sent = 0, count; sent < (ssize_t)line->len; sent += count)
        if (!deadline_poll(deadline, fd, POLLOUT, NULL) ||
            (count = write(fd, line->str + sent, MIN(line->len - sent, 1 << 15))) <= 0)
            return false;
    return true;
}

static bool run_batch(Session *session, Batch *batch, const Deadline *deadline, GError **error)
{
    const Sqlite *self = (Sqlite *)session;
    json_auto_t *request =
        json_pack("{s:b, s:I, s:[]}", "writable", self->writable, "ms", (json_int_t)(self->seconds * 1000), "steps");
    for (guint i = 0; i < batch->len; i++) {
        const Step *step = batch_step(batch, i);
        json_array_append_new(json_object_get(request, "steps"),
                              json_pack("{s:s, s:I, s:I, s:I}", "sql", step->sql, "rows", (json_int_t)step->caps.rows,
                                        "bytes", (json_int_t)step->caps.bytes, "cell", (json_int_t)step->caps.cell));
    }
    g_autoptr(GString) line = g_string_new(NULL);
    json_encode_to(line, request);
    bool answered = send_line(session->fd, g_string_append_c(line, '\n'), deadline) &&
                    read_line(session->fd, g_string_truncate(line, 0), deadline);
    json_auto_t *reply = answered ? json_decode(line->str, line->len, NULL) : NULL;
    if (!reply) {
        session->broken = true;
        return remote_stream_check(self->stream, error) && session_lost(session, deadline, "", error);
    }
    for (guint i = 0; i < batch->len; i++)
        batch_step(batch, i)->result = json_incref(json_array_get(json_object_get(reply, "results"), i));
    return !json_object_get(reply, "error") || json_to_error(json_object_get(reply, "error"), error);
}

static Session *open_session(Remote *remote, const Endpoint *endpoint, const Deadline *deadline, GError **error)
{
    g_auto(Message) request = { json_pack("{s:s}", "path", endpoint->database) };
    g_autofree Sqlite *self = g_new0(Sqlite, 1);
    self->stream = remote_stream_open(remote, "sqlite", &request, deadline, &self->session.fd, error);
    return self->stream ? (Session *)g_steal_pointer(&self) : NULL;
}

static void close_session(Session *session)
{
    fd_clear(&session->fd);
    remote_stream_free(((Sqlite *)session)->stream);
    g_free(session);
}

static void begin(Session *session, Batch *batch, Access access, double seconds)
{
    Sqlite *self = (Sqlite *)session;
    self->seconds = seconds;
    self->writable = access != ACCESS_READ;
    batch_add(batch, "BEGIN%s", self->writable ? " IMMEDIATE" : "");
}

const Engine engine_sqlite = { open_session, run_batch, NULL, close_session, begin };
