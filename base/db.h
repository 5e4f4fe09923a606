/* The gateway's SQLite database: one connection, shared by all threads, with rows as JSON objects.
 *
 * Values are bound to the statement's `?` marks by their C type: text (NULL is SQL's NULL), integers and bool, or
 * a json_t, which is stored as its text. A column declared JSON_TEXT is parsed again when read. A NULL column is
 * absent from its row. Statements may call contains(text, part), which is several times faster than instr. */
#pragma once
#include "base/json.h"

typedef struct Db Db;

/* Applies the migrations in base/migrations that the file lacks, and refuses a file from a later release. */
Db *db_open(const char *path, GError **error);
void db_free(Db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Db, db_free)

typedef enum {
    DB_SYNCED,   /* survives a power cut; what a statement outside a transaction gets */
    DB_UNSYNCED, /* survives the death of the process, and costs no disk flush */
} DbDurability;

/* Holds the connection until it is freed, so never wait for the network inside one. Freeing it rolls back what
 * was not committed. Transactions nest, and the outermost decides the durability. */
typedef struct DbTransaction DbTransaction;
DbTransaction *db_begin(Db *db, DbDurability durability, GError **error);
bool db_commit(DbTransaction *transaction, GError **error);
void db_transaction_free(DbTransaction *transaction);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DbTransaction, db_transaction_free)

/* An array of rows. Add RETURNING to learn what a write touched. */
#define db_rows(db, error, sql, ...) db_execute(db, error, sql, DB_VALUES(__VA_ARGS__))
/* The first row, or JSON null if there is none. */
#define db_row(db, error, sql, ...) db_first(db_rows(db, error, sql, __VA_ARGS__))
/* Whether the statement succeeded. */
#define db_run(db, error, sql, ...) db_succeeded(db_rows(db, error, sql, __VA_ARGS__))

/* The rest serves those three macros. */

typedef struct {
    enum { DB_END, DB_TEXT, DB_INT, DB_JSON } type;
    union {
        const char *text;
        gint64 number;
        const json_t *json;
    };
} DbValue;

DbValue db_text(const char *text);
DbValue db_int(gint64 number);
DbValue db_json(const json_t *json);
json_t *db_execute(Db *db, GError **error, const char *sql, const DbValue *values);
json_t *db_first(json_t *rows);
bool db_succeeded(json_t *rows);

/* clang-format off */
#define DB_VALUE(x) \
    _Generic((x), char *: db_text, const char *: db_text, void *: db_text, \
             json_t *: db_json, const json_t *: db_json, default: db_int)(x),
#define DB_VALUES(...) ((const DbValue[]){ __VA_OPT__(DB_RESCAN(DB_EACH(__VA_ARGS__))) { DB_END } })
#define DB_EACH(x, ...) DB_VALUE(x) __VA_OPT__(DB_EACH_LATER DB_CALL(__VA_ARGS__))
#define DB_EACH_LATER() DB_EACH
#define DB_CALL ()
#define DB_RESCAN(...) DB_RESCAN_4(DB_RESCAN_4(DB_RESCAN_4(DB_RESCAN_4(__VA_ARGS__))))
#define DB_RESCAN_4(...) DB_SAME(DB_SAME(DB_SAME(DB_SAME(__VA_ARGS__))))
#define DB_SAME(...) __VA_ARGS__
/* clang-format on */
