/* MySQL and MariaDB through Connector/C: pipelined, on the text protocol without multiple statements. */
#include "remote/db/session.h"
#include "remote/db/tunnel.h"

#include <errmsg.h>
#include <mysql.h>
#include <mysqld_error.h>
#include <sys/socket.h>

#define LOCK_WAIT_SECONDS 5
#define BINARY_CHARSET 63
#define MYSQL_QUERY_TIMEOUT 3024
/* Some versions report a packet over the limit as a lost server, and only this state of the NET tells them apart. */
#define NO_ROOM 1
/* A last resort: the watch below ends every wait sooner. */
#define SILENCE_SECONDS 120

typedef struct {
    Session session;
    MYSQL *connection;
} Mysql;

/* The library's calls block, so another thread ends them at the deadline by shutting the socket. */
typedef struct {
    GMutex lock;
    GCond changed;
    Deadline deadline;
    int fd;
    bool done, fired;
} Watch;

static void *keep_watch(void *data)
{
    Watch *watch = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    while (!watch->done && deadline_wait(&watch->deadline, &watch->changed, &watch->lock))
        continue;
    watch->fired = !watch->done;
    if (watch->fired)
        shutdown(watch->fd, SHUT_RDWR);
    return NULL;
}

static void watch_set(Watch *watch, bool done, double seconds)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    watch->done = done;
    watch->deadline = deadline_from(&watch->deadline, seconds);
    g_cond_signal(&watch->changed);
}

static const char *const type_names[MAX_NO_FIELD_TYPES] = {
    [MYSQL_TYPE_TINY] = "tinyint",  [MYSQL_TYPE_SHORT] = "smallint",     [MYSQL_TYPE_INT24] = "mediumint",
    [MYSQL_TYPE_LONG] = "int",      [MYSQL_TYPE_LONGLONG] = "bigint",    [MYSQL_TYPE_FLOAT] = "float",
    [MYSQL_TYPE_DOUBLE] = "double", [MYSQL_TYPE_NEWDECIMAL] = "decimal", [MYSQL_TYPE_DATE] = "date",
    [MYSQL_TYPE_TIME] = "time",     [MYSQL_TYPE_DATETIME] = "datetime",  [MYSQL_TYPE_TIMESTAMP] = "timestamp",
    [MYSQL_TYPE_YEAR] = "year",     [MYSQL_TYPE_JSON] = "json",          [MYSQL_TYPE_NULL] = "null",
};

static bool is_binary(const MYSQL_FIELD *field)
{
    return field->charsetnr == BINARY_CHARSET && !(field->type < MAX_NO_FIELD_TYPES && type_names[field->type]);
}

/* False if the rest was given up. */
static bool read_rows(Mysql *self, MYSQL_RES *result, Rows *rows, Watch *watch)
{
    const MYSQL_FIELD *fields = mysql_fetch_fields(result);
    unsigned count = mysql_num_fields(result);
    for (unsigned i = 0; i < count; i++)
        rows_add_column(rows, fields[i].name,
                        (fields[i].type < MAX_NO_FIELD_TYPES ? type_names[fields[i].type] : NULL)
                            ?: is_binary(&fields[i]) ? "binary"
                                                     : "text");
    size_t drained = 0;
    for (MYSQL_ROW row; drained < DRAIN_BYTES && (row = mysql_fetch_row(result));) {
        const unsigned long *sizes = mysql_fetch_lengths(result);
        for (unsigned i = 0; i < count; i++)
            drained ? (void)(drained += sizes[i] + 8) : rows_add_cell(rows, row[i], sizes[i], is_binary(&fields[i]));
        if (!drained && !rows_end_row(rows)) {
            drained = 1;
            watch_set(watch, false, DRAIN_SECONDS);
        }
    }
    bool whole = drained < DRAIN_BYTES && !mysql_errno(self->connection);
    /* Freeing a result reads it to its end, unless the library believes that it has. */
    self->connection->status = MYSQL_STATUS_READY;
    return whole;
}

static bool read_steps(Mysql *self, Batch *batch, Watch *watch, GError **failure)
{
    for (guint i = 0; i < batch->len; i++) {
        Step *step = batch_step(batch, i);
        Rows rows = rows_begin(&step->caps);
        step->result = rows.result;
        self->connection->net.last_errno = 0;
        self->connection->net.max_packet_size = step_row_limit(step);
        bool failed = mysql_read_query_result(self->connection);
        MYSQL_RES *result = failed ? NULL : mysql_use_result(self->connection);
        field_set_int(rows.result, "affected", failed || result ? 0 : (gint64)mysql_affected_rows(self->connection));
        bool whole = !result || read_rows(self, result, &rows, watch);
        mysql_free_result(result);
        if (!whole && field_flag(rows.result, "truncated"))
            return self->session.broken = self->session.running = true;
        unsigned number = mysql_errno(self->connection);
        if (number == CR_NET_PACKET_TOO_LARGE || (number == CR_SERVER_LOST && self->connection->net.error == NO_ROOM)) {
            g_clear_error(failure);
            return session_overflowed(&self->session, step, failure);
        }
        if ((number >= CR_MIN_ERROR && number <= CR_MAX_ERROR) || number >= CER_MIN_ERROR ||
            number == ER_CONNECTION_KILLED || mysql_more_results(self->connection))
            return false;
        bool late = number == ER_STATEMENT_TIMEOUT || number == MYSQL_QUERY_TIMEOUT || number == ER_LOCK_WAIT_TIMEOUT;
        if (number && !step->optional && !*failure)
            error_set(failure,
                      late                                                 ? JISR_ERROR_TIMEOUT
                      : number == ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION ? JISR_ERROR_REFUSED
                                                                           : JISR_ERROR_FAILED,
                      "MySQL error %u: %s", number, mysql_error(self->connection));
    }
    return true;
}

static bool run_batch(Session *session, Batch *batch, const Deadline *deadline, GError **error)
{
    Mysql *self = (Mysql *)session;
    Watch watch = { .deadline = *deadline, .fd = session->fd };
    g_mutex_init(&watch.lock);
    g_cond_init(&watch.changed);
    GThread *watcher = g_thread_new("mysql", keep_watch, &watch);
    g_autoptr(GError) failure = NULL;
    bool whole = true;
    for (guint i = 0; whole && i < batch->len; i++)
        whole = mysql_send_query(self->connection, batch_step(batch, i)->sql, strlen(batch_step(batch, i)->sql)) == 0;
    whole = whole && read_steps(self, batch, &watch, &failure);
    watch_set(&watch, true, 0);
    g_thread_join(watcher);
    g_cond_clear(&watch.changed);
    g_mutex_clear(&watch.lock);
    session->broken |= watch.fired;
    if (!whole && !error_is(failure, JISR_ERROR_TOO_LARGE))
        return session_lost(session, deadline, mysql_error(self->connection), error);
    return !failure || fail_with(error, &failure);
}

static void close_session(Session *session)
{
    mysql_close(((Mysql *)session)->connection);
    g_free(session);
}

/* The library exports this, but no installed header declares it. */
int ma_pvio_register_callback(my_bool add, void (*callback)(int, MYSQL *, const unsigned char *, size_t));

/* While this thread logs in to a server whose name must be verified. */
static _Thread_local const char *server_name;

/* Called after each read and write. The library checks a certificate against the host that it dialled, which is our
 * tunnel, so the server's own name is put in its place before the TLS handshake. */
static void name_server(G_GNUC_UNUSED int mode, MYSQL *connection, G_GNUC_UNUSED const unsigned char *bytes,
                        G_GNUC_UNUSED size_t size)
{
    if (server_name && connection->host) {
        free(connection->host);
        connection->host = strdup(g_steal_pointer(&server_name));
    }
}

static void *start_library(G_GNUC_UNUSED void *unused)
{
    mysql_library_init(0, NULL, NULL);
    ma_pvio_register_callback(true, name_server);
    return NULL;
}

static bool log_in(MYSQL *connection, Tunnel *tunnel, const Endpoint *endpoint, const Deadline *deadline,
                   GError **error)
{
    mysql_options(connection, MYSQL_OPT_LOCAL_INFILE, &(unsigned){ 0 });
    mysql_options(connection, MYSQL_OPT_CONNECT_TIMEOUT, &(unsigned){ MAX(1, deadline_seconds_left(deadline)) });
    mysql_options(connection, MYSQL_OPT_READ_TIMEOUT, &(unsigned){ SILENCE_SECONDS });
    mysql_options(connection, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    /* Despite its name, this falls back to plain text if the server has no TLS. */
    mysql_options(connection, MYSQL_OPT_SSL_ENFORCE, &(my_bool){ !tunnel->socket && endpoint->tls != TLS_OFF });
    if (tunnel->authority)
        mysql_options(connection, MYSQL_OPT_SSL_CA, tunnel->authority);
    if (!tunnel->socket && endpoint->tls == TLS_VERIFY_FULL) {
        server_name = endpoint->host;
        mysql_options(connection, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &(my_bool){ true });
    }
    tunnel_admit(tunnel, deadline);
    bool connected = mysql_real_connect(connection, tunnel->socket ? "localhost" : "127.0.0.1", endpoint->user,
                                        endpoint->password ?: "", endpoint->database, tunnel->port, tunnel->socket,
                                        CLIENT_FOUND_ROWS);
    server_name = NULL;
    if (!tunnel_shut(tunnel, error))
        return false;
    if (!connected)
        return fail(error, JISR_ERROR_UNREACHABLE, "%s", mysql_error(connection));
    return tunnel->socket || endpoint->tls < TLS_REQUIRE || mysql_get_ssl_cipher(connection) ||
           fail(error, JISR_ERROR_UNREACHABLE, "That file asks for TLS, and the server has none.");
}

static Session *open_session(Remote *remote, const Endpoint *endpoint, const Deadline *deadline, GError **error)
{
    static GOnce once = G_ONCE_INIT;
    g_once(&once, start_library, NULL);
    g_autoptr(Tunnel) tunnel = tunnel_new(remote, endpoint, deadline, error);
    if (!tunnel)
        return NULL;
    Mysql *self = g_new(Mysql, 1);
    *self = (Mysql){ .connection = mysql_init(NULL) };
    if (!log_in(self->connection, tunnel, endpoint, deadline, error)) {
        close_session(&self->session);
        return NULL;
    }
    self->session.fd = mysql_get_socket(self->connection);
    return &self->session;
}

static void stop_statement(Session *session, const Deadline *deadline)
{
    Session *other = open_session(session->remote, session->endpoint, deadline, NULL);
    auto_batch batch = batch_new();
    batch_add(batch, "KILL QUERY %lu", mysql_thread_id(((Mysql *)session)->connection));
    if (other) {
        run_batch(other, batch, deadline, NULL);
        close_session(other);
    }
}

/* The session's mode is needed too: a read-only transaction alone lets DROP and TRUNCATE through. Only those of the
 * server's modes are kept that bear on values, not on how a statement is split. */
static void begin(Session *session, Batch *batch, Access access, double seconds)
{
    bool mariadb = mariadb_connection(((Mysql *)session)->connection);
    const char *mode = access == ACCESS_RESTORE ? "'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', time_zone = '+00:00'"
                       : access == ACCESS_WRITE ? "'STRICT_ALL_TABLES,ERROR_FOR_DIVISION_BY_ZERO', time_zone = DEFAULT"
                                                : "'', time_zone = DEFAULT";
    int ms = MAX(1, (int)(seconds * 1000));
    batch_add(batch,
              "SET NAMES utf8mb4, SESSION sql_mode = %s, lock_wait_timeout = %d, innodb_lock_wait_timeout = %d, "
              "wait_timeout = %d, %s = %d%s",
              mode, LOCK_WAIT_SECONDS, LOCK_WAIT_SECONDS, access == ACCESS_READ ? 300 : 60,
              mariadb ? "max_statement_time" : "max_execution_time", ms, mariadb ? "e-3" : "");
    batch_add(batch, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ %s",
              access == ACCESS_READ ? "ONLY" : "WRITE");
    batch_add(batch, "START TRANSACTION READ %s", access == ACCESS_READ ? "ONLY" : "WRITE");
}

const Engine engine_mysql = { open_session, run_batch, stop_statement, close_session, begin };
