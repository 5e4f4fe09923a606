/* Follows views down to their tables, so that hidden data stays hidden under another name. A definition is held to the
 * rules of a statement: the view's columns that it would mask are hidden, and if it would be refused, all of it is. A
 * PostgreSQL partition counts as a view of its parent. */
#pragma once
#include "remote/db/hidden.h"
#include "remote/db/session.h"

/* Runs `batch`, and with it asks about the tables that the statement names. Returns the `columns` of judge_hidden.
 * The catalog is read afresh each time. The session remembers only which tables to ask about along with a view, so that
 * a view costs further round trips the first time alone. */
json_t *views_survey(Session *session, Batch *batch, const Sql *sql, const Hiding *hiding, const Deadline *deadline,
                     GError **error);
