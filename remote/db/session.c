#include "remote/db/session.h"

#include <poll.h>

#define IDLE_MAX 3
#define IDLE_SPAN (5 * G_TIME_SPAN_MINUTE)
#define STOP_SECONDS 10
#define STOPPERS 4

static const Engine *const engines[] = {
    [ENGINE_MYSQL] = &engine_mysql, [ENGINE_POSTGRES] = &engine_postgres, [ENGINE_SQLITE] = &engine_sqlite
};
static const Caps catalog_caps = { .rows = 200000, .bytes = 32 << 20, .cell = 1 << 16 };

static void step_clear(void *data)
{
    Step *step = data;
    g_free(step->sql);
    json_decref(step->result);
}

Batch *batch_new(void)
{
    Batch *batch = g_array_new(false, false, sizeof(Step));
    g_array_set_clear_func(batch, step_clear);
    return batch;
}

guint batch_add(Batch *batch, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    Step step = { g_strdup_vprintf(format, args), catalog_caps };
    va_end(args);
    return g_array_append_val(batch, step)->len - 1;
}

json_t *batch_rows(const Batch *batch, guint index)
{
    return json_object_get(batch_step(batch, index)->result, "rows");
}

bool batch_truncated(const Batch *batch, guint index)
{
    return field_flag(batch_step(batch, index)->result, "truncated");
}

Session *session_connect(Remote *remote, Endpoint *endpoint, const Deadline *deadline, GError **error)
{
    Deadline soon = deadline_within(deadline, SESSION_CONNECT_SECONDS);
    Session *session = engines[endpoint->engine]->open(remote, endpoint, &soon, error);
    if (!session) {
        g_autofree char *what = endpoint_describe(endpoint);
        g_prefix_error(error, "Cannot open the %s, which %s names. ", what, endpoint->source);
        endpoint_free(endpoint);
        return NULL;
    }
    session->engine = engines[endpoint->engine];
    session->remote = remote;
    session->endpoint = endpoint;
    session->view_sources = json_object();
    return session;
}

bool session_lost(Session *session, const Deadline *deadline, const char *detail, GError **error)
{
    session->broken = session->running = true;
    if (!deadline_check(deadline, NULL))
        return fail(error, JISR_ERROR_TIMEOUT,
                    "%s, and the statement is being stopped on the server. Narrow it, or look at it with EXPLAIN.",
                    deadline_cancelled(deadline) ? "The call was cancelled" : "The time ran out");
    return fail(error, JISR_ERROR_UNREACHABLE, "The connection to the database was lost. Call again. %s", detail);
}

gint64 step_row_limit(const Step *step)
{
    return MAX(ROW_BYTES_MAX, 2 * step->caps.bytes);
}

bool session_overflowed(Session *session, const Step *step, GError **error)
{
    session->broken = session->running = true;
    return fail(error, JISR_ERROR_TOO_LARGE,
                "One row holds more than %d MiB. Leave out its large column, or select length(COLUMN) and "
                "substr(COLUMN, 1, 1000).",
                (int)(step_row_limit(step) >> 20));
}

bool session_run(Session *session, Batch *batch, const Deadline *deadline, GError **error)
{
    if (session->broken)
        return fail(error, JISR_ERROR_UNREACHABLE, "The connection to the database was lost. Call again.");
    return deadline_check(deadline, error) && session->engine->run(session, batch, deadline, error);
}

void session_free(Session *session)
{
    Endpoint *endpoint = session->endpoint;
    json_decref(session->view_sources);
    session->engine->close(session);
    endpoint_free(endpoint);
}

struct SessionPool {
    GMutex lock;
    GQueue idle[ENDPOINT_REDIS]; /* by role, newest first */
    GThreadPool *stoppers;
};

static void dispose(void *data, G_GNUC_UNUSED void *unused)
{
    g_autoptr(Session) session = data;
    Deadline deadline = deadline_in(STOP_SECONDS);
    if (session->running && session->engine->stop)
        session->engine->stop(session, &deadline);
}

SessionPool *session_pool_new(void)
{
    SessionPool *pool = g_new0(SessionPool, 1);
    g_mutex_init(&pool->lock);
    pool->stoppers = g_thread_pool_new(dispose, NULL, STOPPERS, false, NULL);
    return pool;
}

void session_pool_free(SessionPool *pool)
{
    g_thread_pool_free(pool->stoppers, false, true);
    for (size_t i = 0; i < G_N_ELEMENTS(pool->idle); i++)
        g_queue_clear_full(&pool->idle[i], (GDestroyNotify)session_free);
    g_mutex_clear(&pool->lock);
    g_free(pool);
}

Session *session_pool_take(SessionPool *pool, EndpointRole role)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    for (Session *session; (session = g_queue_pop_head(&pool->idle[role]));) {
        /* An idle connection has nothing to say but goodbye. */
        if (g_get_monotonic_time() - session->idle_since < IDLE_SPAN &&
            poll(&(struct pollfd){ session->fd, POLLIN }, 1, 0) == 0)
            return session;
        g_thread_pool_push(pool->stoppers, session, NULL);
    }
    return NULL;
}

void session_pool_give(SessionPool *pool, EndpointRole role, Session *session)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    session->idle_since = g_get_monotonic_time();
    if (session->broken || pool->idle[role].length >= IDLE_MAX)
        g_thread_pool_push(pool->stoppers, session, NULL);
    else
        g_queue_push_head(&pool->idle[role], session);
}
