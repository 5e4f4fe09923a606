/* PostgreSQL through libpq: pipelined, on the extended protocol (one statement each), a row at a time. */
#include "remote/db/lexer.h"
#include "remote/db/session.h"
#include "remote/db/tunnel.h"

#include <libpq-fe.h>
#include <poll.h>
#include <sys/ioctl.h>

#define LOCK_WAIT_MS 5000
#define IDLE_TRANSACTION_MS 60000
#define READ_ASSUMED (256 << 10)
#define FIRST_READS 8

typedef struct {
    Session session;
    PGconn *connection;
    Tunnel *tunnel;
    json_t *types; /* names by oid */
    gint64 room;   /* for the result that is awaited; negative once it has proved larger */
} Postgres;

/* libpq does not tell how much it reads, and the socket may be refilled meanwhile. It reads at least what the backlog
 * shrinks by and, after the first few reads of a row, all that was waiting. */
static bool consume(Postgres *self)
{
    int before = 0, after = 0;
    ioctl(self->session.fd, FIONREAD, &before);
    if (!PQconsumeInput(self->connection))
        return false;
    ioctl(self->session.fd, FIONREAD, &after);
    self->room -= MAX(before - after, MIN(before, READ_ASSUMED));
    return true;
}

static bool await(Postgres *self, const Step *step, const Deadline *deadline)
{
    self->room = step_row_limit(step) + FIRST_READS * (gint64)READ_ASSUMED;
    for (int unsent; (unsent = PQflush(self->connection)) || PQisBusy(self->connection);)
        if (unsent < 0 || self->room < 0 ||
            !deadline_poll(deadline, self->session.fd, unsent ? POLLIN | POLLOUT : POLLIN, NULL) || !consume(self))
            return false;
    return true;
}

static gint64 row_size(const PGresult *result)
{
    gint64 size = 0;
    for (int i = 0; i < PQnfields(result); i++)
        size += PQgetlength(result, 0, i);
    return size;
}

static void add_row(Rows *rows, const PGresult *result)
{
    for (int i = 0; i < PQnfields(result); i++) {
        size_t size = PQgetlength(result, 0, i);
        const char *text = PQgetisnull(result, 0, i) ? NULL : PQgetvalue(result, 0, i);
        unsigned char *bytes =
            text && PQftype(result, i) == 17 /* bytea */ ? PQunescapeBytea((const unsigned char *)text, &size) : NULL;
        rows_add_cell(rows, (const char *)bytes ?: text, size, bytes);
        PQfreemem(bytes);
    }
}

/* The detail is left out, because it can quote a row with its hidden columns. */
static void note_failure(const PGresult *result, GError **failure)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE) ?: "",
               *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
    JisrError code = words_have("57014 55P03", state)   ? JISR_ERROR_TIMEOUT
                     : words_have("25006", state)       ? JISR_ERROR_REFUSED
                     : words_have("40001 40P01", state) ? JISR_ERROR_CONFLICT
                                                        : JISR_ERROR_FAILED;
    if (!*failure)
        error_set(failure, *state ? code : JISR_ERROR_UNREACHABLE, "PostgreSQL: %s.%s%s",
                  PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) ?: "the connection was lost", hint ? " " : "",
                  hint ?: "");
}

/* False if the rest cannot be read. */
static bool read_step(Postgres *self, Step *step, const Deadline *given, GError **failure)
{
    Rows rows = rows_begin(&step->caps);
    step->result = rows.result;
    Deadline deadline = *given;
    gint64 drained = 0;
    PQsetSingleRowMode(self->connection);
    for (bool first = true; drained < DRAIN_BYTES && await(self, step, &deadline); first = false) {
        PGresult *result = PQgetResult(self->connection);
        if (!result)
            return true;
        ExecStatusType status = PQresultStatus(result);
        for (int i = 0; first && i < PQnfields(result); i++) {
            g_autofree char *oid = g_strdup_printf("%u", PQftype(result, i));
            rows_add_column(&rows, PQfname(result, i), field_text_or(self->types, oid, oid));
        }
        if (status == PGRES_SINGLE_TUPLE && drained) {
            drained += row_size(result) + 8 * ((gint64)PQnfields(result) + 1);
        } else if (status == PGRES_SINGLE_TUPLE && row_size(result) > step_row_limit(step)) {
            self->room = -1;
            drained = DRAIN_BYTES;
        } else if (status == PGRES_SINGLE_TUPLE) {
            add_row(&rows, result);
            drained = !rows_end_row(&rows);
            deadline = drained ? deadline_from(given, DRAIN_SECONDS) : deadline;
        } else if (status == PGRES_FATAL_ERROR && !drained) {
            note_failure(result, failure);
        } else if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH) {
            drained = DRAIN_BYTES;
        } else {
            field_set_int(rows.result, "affected", g_ascii_strtoll(PQcmdTuples(result), NULL, 10));
        }
        PQclear(result);
    }
    return false;
}

static bool postgres_run(Session *session, Batch *batch, const Deadline *deadline, GError **error)
{
    Postgres *self = (Postgres *)session;
    g_autoptr(GError) failure = NULL;
    bool whole = true;
    /* A sync after each lets a ROLLBACK run even if the statement before it failed. */
    for (guint i = 0; whole && i < batch->len; i++)
        whole = PQsendQueryParams(self->connection, batch_step(batch, i)->sql, 0, NULL, NULL, NULL, NULL, 0) &&
                PQpipelineSync(self->connection);
    for (guint i = 0; whole && i < batch->len; i++) {
        whole =
            read_step(self, batch_step(batch, i), deadline, &failure) && await(self, batch_step(batch, i), deadline);
        if (whole)
            PQclear(PQgetResult(self->connection));
        else if (!failure && batch_truncated(batch, i))
            return session->broken = session->running = true;
        else if (self->room < 0)
            return session_overflowed(session, batch_step(batch, i), error);
    }
    if (!whole || PQstatus(self->connection) != CONNECTION_OK)
        return session_lost(session, deadline, PQerrorMessage(self->connection), error);
    return !failure || fail_with(error, &failure);
}

static void postgres_close(Session *session)
{
    Postgres *self = (Postgres *)session;
    PQfinish(self->connection);
    tunnel_free(self->tunnel);
    json_decref(self->types);
    g_free(self);
}

static void ignore_notice(G_GNUC_UNUSED void *data, G_GNUC_UNUSED const char *message)
{
}

/* Every parameter is given, so that the gateway's own PG variables and files play no part. */
static bool log_in(Postgres *self, const Endpoint *endpoint, const Deadline *deadline, GError **error)
{
    const Tunnel *tunnel = self->tunnel;
    g_autofree char *port = g_strdup_printf("%d", tunnel->port);
    const char *parameters[][2] = {
        { "host", tunnel->folder ?: endpoint->host },
        { "hostaddr", tunnel->folder ? "" : "127.0.0.1" },
        { "port", port },
        { "dbname", endpoint->database },
        { "user", endpoint->user },
        { "password", endpoint->password },
        { "passfile", "/nonexistent" },
        { "sslmode", tls_mode_names[endpoint->tls] },
        { "sslrootcert", tunnel->authority ?: "/nonexistent" },
        { "sslcert", "/nonexistent" },
        { "gssencmode", "disable" },
        { "client_encoding", "UTF8" },
        { "application_name", "jisr" },
        { "options", "" },
    };
    const char *keys[G_N_ELEMENTS(parameters) + 1] = { 0 }, *values[G_N_ELEMENTS(keys)] = { 0 };
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++) {
        keys[i] = parameters[i][0];
        values[i] = parameters[i][1];
    }
    tunnel_admit(self->tunnel, deadline);
    self->connection = PQconnectStartParams(keys, values, false);
    PQsetNoticeProcessor(self->connection, ignore_notice, NULL);
    PostgresPollingStatusType state =
        PQstatus(self->connection) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    while ((state == PGRES_POLLING_READING || state == PGRES_POLLING_WRITING) &&
           deadline_poll(deadline, PQsocket(self->connection), state == PGRES_POLLING_READING ? POLLIN : POLLOUT, NULL))
        state = PQconnectPoll(self->connection);
    if (!tunnel_shut(self->tunnel, error))
        return false;
    self->session.fd = PQsocket(self->connection);
    if (state == PGRES_POLLING_OK && PQsetnonblocking(self->connection, true) == 0 &&
        PQenterPipelineMode(self->connection))
        return true;
    const char *message = PQerrorMessage(self->connection), *reason = strstr(message, "failed: ");
    return fail(error, JISR_ERROR_UNREACHABLE, "%s",
                state != PGRES_POLLING_FAILED ? "It did not answer in time."
                : reason                      ? reason + strlen("failed: ")
                                              : message);
}

static Session *postgres_open(Remote *remote, const Endpoint *endpoint, const Deadline *deadline, GError **error)
{
    Tunnel *tunnel = tunnel_new(remote, endpoint, deadline, error);
    if (!tunnel)
        return NULL;
    Postgres *self = g_new(Postgres, 1);
    *self = (Postgres){ .tunnel = tunnel, .types = json_object() };
    auto_batch batch = batch_new();
    batch_add(batch, "SELECT oid, pg_catalog.format_type(oid, NULL) FROM pg_catalog.pg_type t WHERE typrelid = 0 AND "
                     "(oid < 10000 OR typelem = 0)");
    if (!log_in(self, endpoint, deadline, error) || !postgres_run(&self->session, batch, deadline, error)) {
        postgres_close(&self->session);
        return NULL;
    }
    FOR_JSON(row, batch_rows(batch, 0))
        field_set_text(self->types, cell(row, 0), cell(row, 1));
    return &self->session;
}

static void postgres_stop(Session *session, const Deadline *deadline)
{
    Postgres *self = (Postgres *)session;
    PGcancel *cancel = PQgetCancel(self->connection);
    char reason[256];
    tunnel_admit(self->tunnel, deadline);
    PQcancel(cancel, reason, sizeof reason);
    tunnel_shut(self->tunnel, NULL);
    PQfreeCancel(cancel);
}

/* Every setting is local to the transaction, so that nothing stays behind on a pooler's shared connection. */
static void postgres_begin(Session *session, Batch *batch, Access access, double seconds)
{
    batch_add(batch, "BEGIN ISOLATION LEVEL REPEATABLE READ READ %s", access == ACCESS_READ ? "ONLY" : "WRITE");
    const char *const pinned[] = { "standard_conforming_strings = on", "extra_float_digits = 3", "DateStyle = ISO",
                                   "IntervalStyle = postgres", "bytea_output = hex" };
    for (size_t i = 0; i < G_N_ELEMENTS(pinned); i++)
        batch_add(batch, "SET LOCAL %s", pinned[i]);
    batch_add(batch, "SET LOCAL statement_timeout = %d", MAX(1, (int)(seconds * 1000)));
    batch_add(batch, "SET LOCAL lock_timeout = %d", LOCK_WAIT_MS);
    batch_add(batch, "SET LOCAL idle_in_transaction_session_timeout = %d", IDLE_TRANSACTION_MS);
    if (session->endpoint->schema) {
        g_autoptr(GString) path = g_string_new(NULL);
        sql_add_text(path, ENGINE_POSTGRES, session->endpoint->schema);
        batch_add(batch, "SELECT pg_catalog.set_config('search_path', %s, true)", path->str);
    }
}

const Engine engine_postgres = { postgres_open,  postgres_run,   postgres_stop,
                                 postgres_close, postgres_begin, "SELECT pg_catalog.pg_advisory_unlock_all()" };
