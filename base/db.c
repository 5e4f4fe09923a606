#include "base/db.h"

#include "base/asset.h"

#include <sqlite3.h>

#define MIGRATIONS "base/migrations/"

struct Db {
    GRecMutex lock;
    sqlite3 *handle;
    GHashTable *statements; /* SQL text to its prepared statement */
    DbDurability durability;
    unsigned depth; /* open transactions */
};

struct DbTransaction {
    Db *db;
    bool committed;
};

DbValue db_text(const char *text)
{
    return (DbValue){ DB_TEXT, .text = text };
}

DbValue db_int(gint64 number)
{
    return (DbValue){ DB_INT, .number = number };
}

DbValue db_json(const json_t *json)
{
    return (DbValue){ DB_JSON, .json = json };
}

static bool fail_sqlite(Db *db, GError **error)
{
    return fail(
        error, JISR_ERROR_FAILED,
        "The gateway's database failed: %s. The owner should check the space and permissions of JISR_STATE_DIR.",
        sqlite3_errmsg(db->handle));
}

static bool run_script(Db *db, const char *sql, GError **error)
{
    return sqlite3_exec(db->handle, sql, NULL, NULL, NULL) == SQLITE_OK || fail_sqlite(db, error);
}

/* SQLite allows this only between transactions. */
static bool set_durability(Db *db, DbDurability durability, GError **error)
{
    if (db->depth > 0 || db->durability == durability)
        return true;
    if (!run_script(db, durability == DB_SYNCED ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL", error))
        return false;
    db->durability = durability;
    return true;
}

static sqlite3_stmt *prepare(Db *db, const char *sql, GError **error)
{
    sqlite3_stmt *statement = g_hash_table_lookup(db->statements, sql);
    if (statement)
        return statement;
    if (sqlite3_prepare_v3(db->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL) != SQLITE_OK) {
        fail_sqlite(db, error);
        return NULL;
    }
    g_hash_table_insert(db->statements, g_strdup(sql), statement);
    return statement;
}

static void bind_values(sqlite3_stmt *statement, const DbValue *values)
{
    int count = 0;
    for (const DbValue *value = values; value->type != DB_END; value++) {
        count++;
        if (value->type == DB_INT)
            sqlite3_bind_int64(statement, count, value->number);
        else if (value->type == DB_TEXT)
            sqlite3_bind_text(statement, count, value->text, -1, SQLITE_STATIC);
        else if (value->json)
            sqlite3_bind_text(statement, count, json_encode(value->json), -1, g_free);
    }
    g_assert(count == sqlite3_bind_parameter_count(statement));
}

static json_t *read_column(sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL)
        return NULL;
    if (type == SQLITE_INTEGER)
        return json_integer(sqlite3_column_int64(statement, column));
    const unsigned char *text = sqlite3_column_text(statement, column);
    size_t size = sqlite3_column_bytes(statement, column);
    if (g_strcmp0(sqlite3_column_decltype(statement, column), "JSON_TEXT") == 0)
        return json_decode(text, size, NULL);
    return json_from_bytes(text, size);
}

static json_t *read_rows(Db *db, sqlite3_stmt *statement, GError **error)
{
    json_auto_t *rows = json_array();
    int status;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        json_t *row = json_object();
        for (int column = 0; column < sqlite3_column_count(statement); column++)
            json_object_set_new(row, sqlite3_column_name(statement, column), read_column(statement, column));
        json_array_append_new(rows, row);
    }
    return status == SQLITE_DONE || fail_sqlite(db, error) ? g_steal_pointer(&rows) : NULL;
}

json_t *db_execute(Db *db, GError **error, const char *sql, const DbValue *values)
{
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&db->lock);
    /* After a full disk SQLite rolls back by itself; what follows must not then commit on its own. */
    if (db->depth > 0 && sqlite3_get_autocommit(db->handle))
        return fail_null(error, JISR_ERROR_FAILED, "The gateway's database gave up a transaction. Try again.");
    sqlite3_stmt *statement = prepare(db, sql, error);
    if (!statement || (!sqlite3_stmt_readonly(statement) && !set_durability(db, DB_SYNCED, error)))
        return NULL;
    bind_values(statement, values);
    json_t *rows = read_rows(db, statement, error);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return rows;
}

json_t *db_first(json_t *rows)
{
    json_t *row = rows ? json_incref(json_array_get(rows, 0) ?: json_null()) : NULL;
    json_decref(rows);
    return row;
}

bool db_succeeded(json_t *rows)
{
    bool succeeded = rows != NULL;
    json_decref(rows);
    return succeeded;
}

/* A savepoint serves at every depth: with one connection there is no other writer to race for the lock. */
DbTransaction *db_begin(Db *db, DbDurability durability, GError **error)
{
    g_rec_mutex_lock(&db->lock);
    if (!set_durability(db, durability, error) || !db_run(db, error, "SAVEPOINT work")) {
        g_rec_mutex_unlock(&db->lock);
        return NULL;
    }
    db->depth++;
    return g_memdup2(&(DbTransaction){ .db = db }, sizeof(DbTransaction));
}

bool db_commit(DbTransaction *transaction, GError **error)
{
    transaction->committed = db_run(transaction->db, error, "RELEASE work");
    transaction->db->depth -= transaction->committed;
    return transaction->committed;
}

void db_transaction_free(DbTransaction *transaction)
{
    if (!transaction)
        return;
    Db *db = transaction->db;
    if (!transaction->committed)
        run_script(db, --db->depth > 0 ? "ROLLBACK TO work; RELEASE work" : "ROLLBACK", NULL);
    g_rec_mutex_unlock(&db->lock);
    g_free(transaction);
}

/* The version of a database is the number in the name of the last migration that it has had. */
static bool migrate(Db *db, const char *path, GError **error)
{
    g_autoptr(DbTransaction) transaction = db_begin(db, DB_SYNCED, error);
    json_auto_t *row = transaction ? db_row(db, error, "PRAGMA user_version") : NULL;
    if (!row)
        return false;

    gint64 found = field_int(row, "user_version", 0);
    gint64 latest = 0;
    for (const Asset *asset = assets; asset->path; asset++) {
        if (!g_str_has_prefix(asset->path, MIGRATIONS))
            continue;
        latest = g_ascii_strtoll(asset->path + strlen(MIGRATIONS), NULL, 10);
        g_autofree char *stamp = g_strdup_printf("PRAGMA user_version = %" G_GINT64_FORMAT, latest);
        if (latest > found && !(run_script(db, asset->data, error) && run_script(db, stamp, error)))
            return false;
    }
    if (found > latest)
        return fail(error, JISR_ERROR_UNSUPPORTED,
                    "%s was written by a later release of Jisr. Nothing was changed. Install that release again.",
                    path);
    return db_commit(transaction, error);
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static void contains(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **values)
{
    const char *text = (const char *)sqlite3_value_text(values[0]), *part = (const char *)sqlite3_value_text(values[1]);
    sqlite3_result_int(context, text && part && strstr(text, part));
}

Db *db_open(const char *path, GError **error)
{
    g_autoptr(Db) db = g_new0(Db, 1);
    g_rec_mutex_init(&db->lock);
    db->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(path, &db->handle, flags, NULL) != SQLITE_OK) {
        fail_sqlite(db, error);
        return NULL;
    }
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_create_function(db->handle, "contains", 2, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL, contains, NULL, NULL);
    sqlite3_busy_timeout(db->handle, 2000);
    /* Reading needs the log's index, which could not be made again on a disk that has filled since. */
    sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){ 1 });
    if (!run_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON", error) ||
        !migrate(db, path, error))
        return NULL;
    return g_steal_pointer(&db);
}

void db_free(Db *db)
{
    if (!db)
        return;
    g_hash_table_unref(db->statements);
    /* The log that stays must be empty, or it would be played over a database that the owner puts back from a copy. */
    run_script(db, "PRAGMA journal_size_limit = 0", NULL);
    sqlite3_close(db->handle);
    g_rec_mutex_clear(&db->lock);
    g_free(db);
}
