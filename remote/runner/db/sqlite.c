/* SQLite on the target, in a process of its own that runs as the file's owner. A process loses its locks on a file
 * when it closes any descriptor of it, so inside the runner a file search could corrupt the database.
 *
 * Each line in is {"writable", "ms", "steps": [{"sql", "rows", "bytes", "cell"}]}, and each line out is
 * {"results": [], "error"?}. The file is open only during a transaction. */
#include "base/fd.h"
#include "remote/runner/access/rules.h"
#include "remote/runner/db/db.h"
#include "remote/wire/rows.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define BUSY_MS 5000
#define IDLE_TRANSACTION_MS 60000
#define HEAP_BYTES_MAX ((sqlite3_int64)512 << 20)
#define STEPS_BETWEEN_LOOKS 20000
#define HEADER_WAL_OFFSET 18

json_t *op_sqlite(Request *request, GError **error)
{
    const char *given = field_text_or(request->args, "path", "");
    g_autofree char *path = realpath(given, NULL);
    if (!path)
        return fail_errno_null(error, "Cannot open the SQLite database %s", given);
    g_autoptr(View) view = view_open(request->runner->rules, error);
    if (!view)
        return NULL;
    if (view_forbids(view, path))
        return fail_null(error, JISR_ERROR_HIDDEN, "%s is Jisr's own.", path);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno_null(error, "Cannot start SQLite");
    auto_fd int near = ends[0], far = ends[1];
    if (!g_spawn_async_with_fds(NULL, (char *[]){ "/proc/self/exe", "sqlite", path, NULL }, NULL,
                                G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, NULL, far, far, -1, error))
        return NULL;
    request_attach(request, g_steal_fd(&near));
    return json_object();
}

static int must_stop(void *deadline)
{
    return !deadline_check(deadline, NULL) || poll(&(struct pollfd){ STDIN_FILENO, POLLRDHUP }, 1, 0) > 0;
}

/* A read-only open does not stop these. VACUUM INTO attaches its file. */
static int authorize(G_GNUC_UNUSED void *unused, int action, const char *first, const char *second,
                     G_GNUC_UNUSED const char *schema, G_GNUC_UNUSED const char *view)
{
    bool loads = action == SQLITE_FUNCTION &&
                 (!g_ascii_strcasecmp(second, "load_extension") || !g_ascii_strcasecmp(second, "fts3_tokenizer"));
    return loads || (action == SQLITE_ATTACH && (!first || *first)) ? SQLITE_DENY : SQLITE_OK;
}

bool sqlite_check_account(const char *path, GError **error)
{
    auto_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "Cannot open the SQLite database %s", path);
    char version = 0;
    g_autofree char *shared = g_strconcat(path, "-shm", NULL);
    return geteuid() == 0 || geteuid() == status.st_uid || pread(fd, &version, 1, HEADER_WAL_OFFSET) != 1 ||
           version != 2 || access(shared, F_OK) == 0 ||
           fail(error, JISR_ERROR_REFUSED,
                "%s is in WAL mode and belongs to another account, which opening it could lock out. The owner must set "
                "the host's RUN_AS to that account.",
                path);
}

static bool report(sqlite3 *db, GError **error)
{
    int code = sqlite3_errcode(db);
    return fail(error,
                code == SQLITE_INTERRUPT || code == SQLITE_BUSY  ? JISR_ERROR_TIMEOUT
                : code == SQLITE_READONLY || code == SQLITE_AUTH ? JISR_ERROR_REFUSED
                                                                 : JISR_ERROR_FAILED,
                "SQLite: %s.", sqlite3_errmsg(db));
}

static bool open_file(const char *path, bool writable, Deadline *deadline, sqlite3 **db, GError **error)
{
    if (!sqlite_check_account(path, error))
        return false;
    if (sqlite3_open_v2(path, db, (writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) | SQLITE_OPEN_NOFOLLOW,
                        NULL) != SQLITE_OK)
        return report(*db, error);
    sqlite3_busy_timeout(*db, BUSY_MS);
    sqlite3_db_config(*db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(*db, SQLITE_DBCONFIG_ENABLE_FKEY, 1, NULL);
    sqlite3_set_authorizer(*db, authorize, NULL);
    sqlite3_progress_handler(*db, STEPS_BETWEEN_LOOKS, must_stop, deadline);
    return true;
}

static void add_value(Rows *rows, sqlite3_stmt *statement, int index)
{
    int type = sqlite3_column_type(statement, index);
    double real = type == SQLITE_FLOAT ? sqlite3_column_double(statement, index) : 0;
    const char *bytes = type == SQLITE_BLOB ? sqlite3_column_blob(statement, index) ?: ""
                                            : (const void *)sqlite3_column_text(statement, index);
    /* SQLite's own text has 15 digits, which is not always the same number. */
    g_autofree char *exact =
        type == SQLITE_FLOAT && bytes && g_ascii_strtod(bytes, NULL) != real ? g_strdup_printf("%.17g", real) : NULL;
    rows_add_cell(rows, exact ?: bytes, exact ? strlen(exact) : (size_t)sqlite3_column_bytes(statement, index),
                  type == SQLITE_BLOB);
}

static bool run_step(sqlite3 *db, const json_t *step, json_t *results, GError **error)
{
    sqlite3_stmt *statement = NULL;
    const char *rest = NULL;
    if (sqlite3_prepare_v2(db, field_text_or(step, "sql", ""), -1, &statement, &rest) != SQLITE_OK)
        return report(db, error);
    Rows rows =
        rows_begin(&(Caps){ field_int(step, "rows", 0), field_int(step, "bytes", 0), field_int(step, "cell", 0) });
    json_array_append_new(results, rows.result);
    int state = *rest ? SQLITE_MISUSE : sqlite3_step(statement), count = sqlite3_column_count(statement);
    static const char *const types[] = { "", "integer", "real", "text", "blob", "null" };
    for (int i = 0; i < count; i++)
        rows_add_column(&rows, sqlite3_column_name(statement, i),
                        sqlite3_column_decltype(statement, i)
                            ?: types[state == SQLITE_ROW ? sqlite3_column_type(statement, i) : SQLITE_NULL]);
    while (state == SQLITE_ROW) {
        for (int i = 0; i < count; i++)
            add_value(&rows, statement, i);
        state = rows_end_row(&rows) ? sqlite3_step(statement) : SQLITE_DONE;
    }
    bool done = state == SQLITE_DONE ||
                (*rest ? fail(error, JISR_ERROR_REFUSED, "This is more than one statement.") : report(db, error));
    sqlite3_finalize(statement);
    field_set_int(rows.result, "affected", sqlite3_changes64(db));
    return done;
}

/* Root stays root where the owner could not reach the file; SQLite then gives its side files to the owner itself. */
static bool become_owner(const char *path, GError **error)
{
    struct stat status;
    if (geteuid() != 0 || stat(path, &status) < 0 || status.st_uid == 0)
        return true;
    if (setgroups(0, NULL) < 0 || setresgid(status.st_gid, status.st_gid, status.st_gid) < 0 ||
        setresuid(status.st_uid, -1, -1) < 0)
        return fail_errno(error, "Cannot become the owner of %s", path);
    return access(path, R_OK) < 0 || setuid(status.st_uid) == 0 ||
           fail_errno(error, "Cannot become the owner of %s", path);
}

bool sqlite_main(char **args, GError **error)
{
    if (!become_owner(args[0], error))
        return false;
    sqlite3_hard_heap_limit64(HEAP_BYTES_MAX);
    sqlite3 *db = NULL;
    Deadline deadline;
    g_autofree char *line = NULL;
    size_t room = 0;
    for (ssize_t size; poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, db ? IDLE_TRANSACTION_MS : -1) > 0 &&
                       (size = getline(&line, &room, stdin)) > 0;) {
        g_autoptr(GError) failure = NULL;
        json_auto_t *request = json_decode(line, size, &failure), *reply = json_pack("{s:[]}", "results");
        deadline = deadline_in((double)field_int(request, "ms", 0) / 1000);
        FOR_JSON(step, json_object_get(request, "steps"))
            if (!failure && (db || open_file(args[0], field_flag(request, "writable"), &deadline, &db, &failure)))
                run_step(db, step, json_object_get(reply, "results"), &failure);
        if (failure)
            json_object_set_new(reply, "error", json_from_error(failure));
        if (db && (failure || sqlite3_get_autocommit(db)))
            sqlite3_close(g_steal_pointer(&db));
        g_autoptr(GString) text = g_string_new(NULL);
        json_encode_to(text, reply);
        g_string_append_c(text, '\n');
        if (!fd_write_all(STDOUT_FILENO, text->str, text->len))
            break;
    }
    sqlite3_close(db);
    return true;
}
