/* One transaction on a host's database, on a pooled connection. Whatever is not committed is rolled back. */
#pragma once
#include "gateway/tools/db/discover.h"
#include "remote/db/catalog.h"
#include "remote/db/hidden.h"
#include "remote/db/judge.h"

typedef struct {
    Call *call;
    EndpointRole role;
    Deadline deadline;
    Hiding hiding;
    Session *session;
    EngineKind engine;
    bool open;      /* a transaction is */
    Sql *sql;       /* the caller's statement, if there is one */
    json_t *masked; /* the folded names of its result's hidden columns */
} DbWork;

/* What a statement must be: judge_read, or NULL for anything that lexes. */
typedef bool SqlJudge(const Sql *sql, GError **error);

/* Opens the transaction, and has `text`, which may be NULL, pass `judge` and the rules on functions and hidden data.
 * On a pooled connection all that is one round trip, during which the application's settings are read again. */
DbWork *db_work_begin(Call *call, Access access, double seconds, const char *text, SqlJudge *judge, GError **error);
void db_work_free(DbWork *work);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DbWork, db_work_free)

/* Runs the batch, and in the same round trip ends the transaction. */
bool db_work_finish(DbWork *work, Batch *batch, GError **error);

/* Fails with JISR_ERROR_OUTCOME_UNKNOWN if no answer came. */
bool db_work_commit(DbWork *work, GError **error);
