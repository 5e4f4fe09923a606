/* The dump of a SQLite database is itself a database, since only that keeps rowids, virtual tables and every value as
 * they are. It is made beside the blobs, and then compressed. */
#include "base/random.h"
#include "remote/runner/db/db.h"
#include "remote/runner/dump/dump.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUSY_MS 20000
#define CHUNK_BYTES (64 << 10)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close_v2)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static bool refuse(sqlite3 *db, GError **error)
{
    return fail(error, JISR_ERROR_BACKUP_FAILED, "The dump failed. SQLite says: %s.", sqlite3_errmsg(db));
}

/* The one value of a query about `table`; "" for NULL. */
static char *ask(sqlite3 *db, const char *sql, const char *table, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK)
        sqlite3_bind_text(statement, 1, table, -1, SQLITE_STATIC);
    if (statement && sqlite3_step(statement) == SQLITE_ROW)
        return g_strdup((const char *)sqlite3_column_text(statement, 0) ?: "");
    refuse(db, error);
    return NULL;
}

static bool copy_all(sqlite3 *source, sqlite3 *copy, GError **error)
{
    sqlite3_backup *backup = sqlite3_backup_init(copy, "main", source, "main");
    int status = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    sqlite3_backup_finish(backup);
    return status == SQLITE_DONE ||
           fail(error, JISR_ERROR_BACKUP_FAILED, "The dump failed. SQLite says: %s.", sqlite3_errstr(status));
}

/* The table with its indexes. Generated columns make themselves. */
static bool copy_table(const char *uri, const char *table, sqlite3 *copy, GError **error)
{
    static const char plan[] =
        "SELECT (SELECT group_concat(sql, char(10) || ';') FROM (SELECT sql FROM live.sqlite_schema"
        "         WHERE tbl_name = t.name AND type IN ('table', 'index') ORDER BY type DESC))"
        "   || printf('%s; INSERT INTO main.\"%w\" (%s) SELECT %s FROM live.\"%w\"; COMMIT', char(10), name, list, "
        "list, name)"
        "  FROM (SELECT max(name) AS name FROM live.sqlite_schema WHERE type = 'table' AND name = ?1 COLLATE NOCASE) t,"
        "       (SELECT group_concat(printf('\"%w\"', name)) AS list FROM pragma_table_xinfo(?1, 'live') WHERE NOT "
        "hidden)";
    char *attach = sqlite3_mprintf("ATTACH %Q AS live; BEGIN", uri);
    int status = sqlite3_exec(copy, attach, NULL, NULL, NULL);
    sqlite3_free(attach);
    if (status != SQLITE_OK)
        return refuse(copy, error);
    g_autofree char *script = ask(copy, plan, table, error);
    if (script && !*script)
        return fail(error, JISR_ERROR_BACKUP_FAILED, "There is no table %s. db_schema lists them.", table);
    return script && (sqlite3_exec(copy, script, NULL, NULL, NULL) == SQLITE_OK || refuse(copy, error));
}

static bool make_copy(const char *path, const char *table, const StoreWork *work, const char *draft, GError **error)
{
    g_autoptr(sqlite3) source = NULL;
    g_autoptr(sqlite3) copy = NULL;
    if (sqlite3_open_v2(path, &source, SQLITE_OPEN_READONLY, NULL) != SQLITE_OK)
        return refuse(source, error);
    sqlite3_busy_timeout(source, BUSY_MS);
    g_autofree char *size = ask(source,
                                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size, "
                                "(SELECT count(*) AS n FROM sqlite_schema) WHERE n UNION ALL SELECT NULL",
                                NULL, error);
    if (size && !*size)
        return fail(error, JISR_ERROR_NOT_FOUND, "%s has no tables, so there is nothing to save.", path);
    if (!size || !dump_check_room(work, g_ascii_strtoull(size, NULL, 10), error))
        return false;
    if (sqlite3_open_v2(draft, &copy, SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI, NULL) != SQLITE_OK ||
        sqlite3_exec(copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL, NULL, NULL) != SQLITE_OK)
        return refuse(copy, error);
    sqlite3_busy_timeout(copy, BUSY_MS);
    g_autofree char *escaped = g_uri_escape_string(path, "/", false);
    g_autofree char *uri = g_strconcat("file:", escaped, "?mode=ro", NULL);
    return table ? copy_table(uri, table, copy, error) : copy_all(source, copy, error);
}

bool dump_sqlite(const json_t *order, StoreWork *work, Sink *sink, GError **error)
{
    const char *path = field_text_or(order, "sqlite", "");
    if (!sqlite_check_account(path, error))
        return false;
    g_autofree char *name = random_id("draft");
    g_autofree char *draft = g_build_filename(work->path, "v1", "blobs", name, NULL);
    auto_fd int fd = openat(work->blobs, name, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool made = fd < 0 ? store_fail(work, error) : make_copy(path, field_text(order, "table"), work, draft, error);
    unlinkat(work->blobs, name, 0);
    char chunk[CHUNK_BYTES];
    for (ssize_t size; made && (size = read(fd, chunk, sizeof chunk)) != 0;)
        made = size < 0 ? store_fail(work, error) : sink_add(sink, chunk, size, error);
    return made;
}
