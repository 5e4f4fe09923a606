/* What a statement may do with hidden tables and columns. A hidden value may leave only as a whole column of the
 * outermost SELECT, where it is masked; no subquery can yield one, so subqueries need no tracing. */
#pragma once
#include "remote/db/hiding.h"
#include "remote/db/lexer.h"

/* The cells of a row that tells of one column. */
enum {
    NAMED_SCHEMA,
    NAMED_TABLE,
    NAMED_USUAL, /* "0" if the table is found only by naming its schema */
    NAMED_COLUMN,
    NAMED_PLACE, /* from 1 */
    NAMED_MARK,  /* of a view: true if the column shows a hidden one, or the reason why all of it is hidden */
};

/* `columns` are such rows for the tables that the statement may name. Refuses a hidden table, and any use of a hidden
 * column that could bring its value out under another name. Returns the folded names of the result's columns that must
 * be masked. */
json_t *judge_hidden(const Sql *sql, const json_t *columns, const Hiding *hiding, GError **error);

/* Whether a column of the result is one of those. */
bool hidden_is_masked(const json_t *masked, const char *column);
