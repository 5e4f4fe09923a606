#include "gateway/tools/db/work.h"

#include "remote/db/views.h"

/* The server's own timeout comes first, which keeps the connection. */
#define GRACE_SECONDS 1
#define ROLLBACK_SECONDS 3
#define COMMIT_SECONDS 20

typedef struct {
    Call call;
    EndpointRole role;
    Endpoint *endpoint;
    GError *failure;
} Discovery;

static void *discover(void *data)
{
    Discovery *discovery = data;
    discovery->endpoint = endpoint_discover(&discovery->call, discovery->role, &discovery->failure);
    return NULL;
}

static bool lex(DbWork *work, const char *text, SqlJudge *judge, GError **error)
{
    g_clear_pointer(&work->sql, sql_free);
    work->sql = text ? sql_lex(work->engine, text, error) : NULL;
    return !text || (work->sql && (!judge || judge(work->sql, error)));
}

static bool start(DbWork *work, Access access, GError **error)
{
    auto_batch batch = batch_new();
    work->session->engine->begin(work->session, batch, access, deadline_seconds_left(&work->deadline) - GRACE_SECONDS);
    work->open = true;
    if (!work->sql)
        return session_run(work->session, batch, &work->deadline, error);
    json_auto_t *calls = judge_call_names(work->sql);
    guint stored = catalog_ask_names(batch, work->engine, ASK_FUNCTIONS, calls),
          loaded = catalog_ask(batch, work->engine, ASK_LOADED, NULL, NULL);
    json_auto_t *columns = views_survey(work->session, batch, work->sql, &work->hiding, &work->deadline, error);
    if (!columns)
        return false;
    json_array_extend(batch_rows(batch, stored), batch_rows(batch, loaded));
    if (!judge_calls(work->sql, batch_rows(batch, stored),
                     (const char *const *)work->call->host->settings->db_functions, error))
        return false;
    json_decref(work->masked);
    work->masked = judge_hidden(work->sql, columns, &work->hiding, error);
    return work->masked != NULL;
}

static void drop_session(DbWork *work)
{
    work->session->broken = true;
    work->open = false;
    session_pool_give(work->call->host->sessions, work->role, g_steal_pointer(&work->session));
}

DbWork *db_work_begin(Call *call, Access access, double seconds, const char *text, SqlJudge *judge, GError **error)
{
    const HostSettings *settings = call->host->settings;
    g_autoptr(DbWork) work = g_new(DbWork, 1);
    *work = (DbWork){ call,
                      access == ACCESS_READ ? ENDPOINT_DATABASE_READER : ENDPOINT_DATABASE,
                      deadline_within(&call->deadline, seconds + GRACE_SECONDS),
                      { (const char *const *)settings->hide, (const char *const *)settings->show } };
    Discovery found = { *call, work->role };
    work->session = session_pool_take(call->host->sessions, work->role);
    g_autoptr(GError) refusal = NULL;
    if (work->session) {
        GThread *aside = g_thread_new("discover", discover, &found);
        work->engine = work->session->endpoint->engine;
        if (lex(work, text, judge, &refusal))
            start(work, access, &refusal);
        g_thread_join(aside);
    } else {
        discover(&found);
    }
    g_autoptr(Endpoint) endpoint = found.endpoint;
    if (!endpoint) {
        g_propagate_error(error, found.failure);
        return NULL;
    }
    Digest digest = endpoint_digest(endpoint);
    if (work->session && !error_is(refusal, JISR_ERROR_UNREACHABLE) &&
        g_str_equal(work->session->origin.hex, digest.hex))
        return !refusal || fail_with(error, &refusal) ? g_steal_pointer(&work) : NULL;
    if (work->session)
        drop_session(work);

    work->engine = endpoint->engine;
    if (!lex(work, text, judge, error) || !endpoint_reach(call, endpoint, NULL, error))
        return NULL;
    work->session = session_connect(call->host->remote, g_steal_pointer(&endpoint), &call->deadline, error);
    if (!work->session)
        return NULL;
    work->session->origin = digest;
    work->deadline = deadline_within(&call->deadline, seconds + GRACE_SECONDS);
    return start(work, access, error) ? g_steal_pointer(&work) : NULL;
}

bool db_work_finish(DbWork *work, Batch *batch, GError **error)
{
    batch_add(batch, "ROLLBACK");
    if (work->session->engine->reset)
        batch_add(batch, "%s", work->session->engine->reset);
    bool sent = deadline_check(&work->deadline, NULL), done = session_run(work->session, batch, &work->deadline, error);
    work->open = !sent;
    return done;
}

bool db_work_commit(DbWork *work, GError **error)
{
    auto_batch batch = batch_new();
    batch_add(batch, "COMMIT");
    if (!deadline_check(&work->deadline, error))
        return false;
    g_autoptr(GError) failure = NULL;
    Deadline patient = deadline_in(COMMIT_SECONDS);
    work->open = !session_run(work->session, batch, &patient, &failure);
    if (failure && (work->session->broken || error_is(failure, JISR_ERROR_UNREACHABLE)))
        return fail(error, JISR_ERROR_OUTCOME_UNKNOWN,
                    "The connection was lost during COMMIT. Do not repeat the write: call change_read, which asks the "
                    "database what happened.");
    return !failure || fail_with(error, &failure);
}

void db_work_free(DbWork *work)
{
    if (work->session && work->open && !work->session->broken) {
        auto_batch batch = batch_new();
        work->deadline = deadline_in(ROLLBACK_SECONDS);
        work->session->broken = !db_work_finish(work, batch, NULL);
    }
    /* MySQL's user variables would outlive the call. */
    if (work->session && work->sql && work->engine == ENGINE_MYSQL && strstr(work->sql->text, ":="))
        work->session->broken = true;
    if (work->session)
        session_pool_give(work->call->host->sessions, work->role, work->session);
    g_clear_pointer(&work->sql, sql_free);
    json_decref(work->masked);
    g_free(work);
}
