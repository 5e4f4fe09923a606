/* One connection to a database, whatever its engine. One thread uses it at a time. */
#pragma once
#include "remote/db/endpoint.h"
#include "remote/remote.h"
#include "remote/wire/rows.h"

/* After a cap, this much more is read and dropped in the hope of keeping the connection. */
#define DRAIN_BYTES (256 << 10)
#define DRAIN_SECONDS 0.1
/* The client libraries hold a row whole before it can be cut. One is given up past this, or twice its step's bytes. */
#define ROW_BYTES_MAX (8 << 20)
#define SESSION_CONNECT_SECONDS 15

typedef struct Session Session;

typedef struct {
    char *sql;
    Caps caps;
    bool optional; /* its failure yields no rows */
    json_t *result;
} Step;

/* Statements that travel together, in one round trip. After a failure the later ones may or may not run. */
typedef GArray Batch;
Batch *batch_new(void);
#define auto_batch g_autoptr(GArray)
/* Returns the step's index. */
guint batch_add(Batch *batch, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define batch_step(batch, index) (&g_array_index(batch, Step, index))
json_t *batch_rows(const Batch *batch, guint index);
bool batch_truncated(const Batch *batch, guint index);

typedef enum {
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_RESTORE, /* a write that must accept whatever the table once held */
} Access;

/* What each engine supplies. */
typedef struct {
    Session *(*open)(Remote *remote, const Endpoint *endpoint, const Deadline *deadline, GError **error);
    bool (*run)(Session *session, Batch *batch, const Deadline *deadline, GError **error);
    /* Stops on the server what a broken session left running. Optional. */
    void (*stop)(Session *session, const Deadline *deadline);
    void (*close)(Session *session);
    /* Pins what the lexer relies on, sets the server's timeouts, and opens a transaction. */
    void (*begin)(Session *session, Batch *batch, Access access, double seconds);
    const char *reset; /* follows a ROLLBACK */
} Engine;

extern const Engine engine_mysql, engine_postgres, engine_sqlite;

struct Session {
    const Engine *engine;
    Remote *remote;
    Endpoint *endpoint;
    Digest origin;        /* its owner sets it: the endpoint as it was found, before it was placed */
    json_t *view_sources; /* for views.c: the names that each view was last seen to read */
    int fd;
    bool broken;  /* it cannot be used again */
    bool running; /* and a statement may still be running */
    gint64 idle_since;
};

/* Takes `endpoint`. */
Session *session_connect(Remote *remote, Endpoint *endpoint, const Deadline *deadline, GError **error);
/* A lost connection is JISR_ERROR_UNREACHABLE, and a statement that the engine rejects is JISR_ERROR_FAILED. */
bool session_run(Session *session, Batch *batch, const Deadline *deadline, GError **error);
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

/* For engines. */
gint64 step_row_limit(const Step *step);
bool session_overflowed(Session *session, const Step *step, GError **error);
bool session_lost(Session *session, const Deadline *deadline, const char *detail, GError **error);

/* A host's idle connections. Safe from any thread. */
typedef struct SessionPool SessionPool;
SessionPool *session_pool_new(void);
void session_pool_free(SessionPool *pool);
/* One that was given back for this role, or NULL. */
Session *session_pool_take(SessionPool *pool, EndpointRole role);
/* It has no transaction open, or else is broken: then it is stopped and closed in the background. */
void session_pool_give(SessionPool *pool, EndpointRole role, Session *session);
