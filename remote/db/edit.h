/* The parts of an INSERT, UPDATE or DELETE on one table. */
#pragma once
#include "remote/db/lexer.h"

typedef enum { EDIT_INSERT, EDIT_UPDATE, EDIT_DELETE } EditVerb;

/* "insert", "update", "delete" */
extern const char *const edit_verbs[];

/* Numbers are tokens, and each part ends where the next starts. */
typedef struct {
    const Sql *sql;
    EditVerb verb;
    char *schema, *table; /* as the catalog spells them; `schema` may be NULL */
    int target;           /* the table and its alias */
    int body;             /* SET, or what follows an INSERT's table */
    int where;
    int end; /* a RETURNING clause is dropped, since the reply shows whole rows */
} RowEdit;

/* Fails with JISR_ERROR_UNSUPPORTED for a statement whose rows cannot be captured, with the reason as a clause, and
 * with JISR_ERROR_REFUSED for one that no approval allows. */
bool row_edit_parse(const Sql *sql, RowEdit *edit, GError **error);
void row_edit_clear(RowEdit *edit);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RowEdit, row_edit_clear)

/* Whether an UPDATE sets this column. */
bool row_edit_assigns(const RowEdit *edit, const char *column);

/* The table as the scope names it. */
char *row_edit_scope_name(const RowEdit *edit);
