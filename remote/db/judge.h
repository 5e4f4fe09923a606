/* The first of two layers: what a statement may be, judged from its tokens and the catalog. It never asks whether a
 * word occurs, only where it stands. The second layer is the engine's own read-only mode. */
#pragma once
#include "remote/db/lexer.h"

bool judge_read(const Sql *sql, GError **error);

/* Refuses built-in functions that reach files, take locks, wait or run SQL, and those that the catalog lists in
 * `suspects` (rows of one name), unless the owner has `approved` them. */
bool judge_calls(const Sql *sql, const json_t *suspects, const char *const *approved, GError **error);

/* The statement's names, or only those that could be calls, as a list of SQL strings that is never empty. */
char *sql_name_list(const Sql *sql, bool calls_only);

/* The owner's HIDE and SHOW settings, of which the "table:" entries count. */
typedef struct {
    const char *const *hide, *const *show;
} Hiding;

bool hiding_table(const Hiding *hiding, const char *schema, const char *table);
bool hiding_column(const Hiding *hiding, const char *table, const char *column);

/* `columns` are rows of (schema, table, column) for the tables that the statement may name. Refuses a hidden table,
 * and any use of a hidden column that could bring its value out under another name. Returns the folded names of the
 * result's columns that must be masked. */
json_t *judge_hidden(const Sql *sql, const json_t *columns, const Hiding *hiding, GError **error);
