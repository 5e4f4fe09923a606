/* A table within a writing transaction, and the images of its rows.
 *
 * An image is {column: an SQL literal that gives back exactly that value}. A set of them is keyed by the text of each
 * row's key, so two sets are compared with json_equal. */
#pragma once
#include "remote/db/catalog.h"
#include "remote/db/edit.h"

#define IMAGE_BYTES_MAX (24 << 20)

typedef struct {
    Session *session;
    const Deadline *deadline;
    EngineKind engine;
    char *quoted;
    json_t *columns, *indexes, *links, *obstacles; /* rows of the catalog; generated columns are left out */
    json_t *key;                                   /* names; empty if it has none */
} Table;

/* Holds the table against changes of its schema until the transaction ends. */
Table *table_open(Session *session, const char *schema, const char *name, const Deadline *deadline, GError **error);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Fails with JISR_ERROR_UNSUPPORTED, and the reason as a clause, if this verb or its undo would have other effects. */
bool table_check_capturable(const Table *table, EditVerb verb, GError **error);

/* The same if other rows would follow a change to these: their deletion, or else a change of the columns `assigned`. */
bool table_check_followers(const Table *table, json_t *images, const json_t *assigned, GError **error);

/* Runs `before`, the select list of an image, and `after`, as one statement. More than `limit` rows fail with
 * JISR_ERROR_TOO_LARGE. If `shown` is given, it gets each row as {column: text}, under the same key. */
json_t *table_capture(const Table *table, const char *before, const char *after, gint64 limit, json_t *shown,
                      GError **error);

/* Locks the rows that have the keys of `images`, and returns them as they are now. */
json_t *table_reread(const Table *table, json_t *images, json_t *shown, GError **error);

/* The condition that picks the rows of `images`. */
char *table_match(const Table *table, json_t *images);
const char *table_lock_clause(const Table *table);

/* Add "(a, b)": the names, or the values that an image has under them. */
void table_add_names(GString *out, EngineKind engine, const json_t *names);
void table_add_values(GString *out, const json_t *image, const json_t *names);

/* The foreign keys from the table to itself, each with the names of the columns that refer in "theirs", and of those
 * that are referred to in "own". */
json_t *table_self_references(const Table *table);
