/* The first of two layers: what a statement may be, judged from its tokens and the catalog. It never asks whether a
 * word occurs, only where it stands. The second layer is the engine's own read-only mode. */
#pragma once
#include "remote/db/lexer.h"

bool judge_read(const Sql *sql, GError **error);

/* Refuses built-in functions that reach files, take locks, wait or run SQL, and those that the catalog lists in
 * `suspects` (rows of one name), unless the owner has `approved` them. */
bool judge_calls(const Sql *sql, const json_t *suspects, const char *const *approved, GError **error);

/* The names to ask the catalog about for that, as sql_names gives them. */
json_t *judge_call_names(const Sql *sql);
