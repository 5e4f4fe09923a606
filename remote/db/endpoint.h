/* Where an application's database or Redis is, and how to log in. An Endpoint holds a password: keep it out of logs,
 * replies, argument lists and the gateway's disk. */
#pragma once
#include "base/digest.h"
#include "remote/db/appenv.h"

typedef enum { ENGINE_MYSQL, ENGINE_POSTGRES, ENGINE_SQLITE, ENGINE_REDIS } EngineKind;

/* "mysql", "postgres", "sqlite", "redis" */
extern const char *const engine_names[];

typedef enum {
    ENDPOINT_DATABASE,
    ENDPOINT_DATABASE_READER, /* the read-only account, if the application's file names one */
    ENDPOINT_REDIS,
} EndpointRole;

typedef enum { TLS_PREFER, TLS_OFF, TLS_REQUIRE, TLS_VERIFY_CA, TLS_VERIFY_FULL } TlsMode;

/* As PostgreSQL's sslmode spells them. */
extern const char *const tls_mode_names[];

typedef struct {
    EngineKind engine;
    char *source; /* the file that this came from */
    bool assumed; /* the file does not mention it, and this is just its usual place */
    /* As the application sees it. `host` is always set, but for SQLite; `socket` wins over it. */
    char *host, *socket;
    int port;
    bool socket_first;     /* PHP takes "localhost" to mean the engine's usual socket */
    char *user, *password; /* NULL if there is none */
    char *database;        /* its name; SQLite's absolute path; Redis's number; or NULL */
    char *schema;          /* PostgreSQL's search path, or NULL */
    TlsMode tls;
    char *tls_ca; /* a path on the target, or NULL */

    /* Set by endpoint_place. In its container the server listens on `port`, and the target reaches it at `address`. */
    char *container, *address;
    int address_port;
} Endpoint;

/* `keys` are the owner's "field=KEY" pairs, which replace the usual names. Fails with JISR_ERROR_NOT_FOUND if the file
 * names no database. A file that does not mention Redis yields localhost:6379. */
Endpoint *endpoint_from_env(const AppEnv *env, EndpointRole role, const char *const *keys, GError **error);
void endpoint_free(Endpoint *endpoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Endpoint, endpoint_free)

/* Differs whenever a connection made for one would not do for the other. */
Digest endpoint_digest(const Endpoint *endpoint);

/* "mysql database shop at 127.0.0.1:3306" */
char *endpoint_describe(const Endpoint *endpoint);

/* The arguments of the runner's "connect". */
json_t *endpoint_route(const Endpoint *endpoint);

/* Whether the host is a bare name such as "db", which may be known only inside Docker. */
bool endpoint_names_service(const Endpoint *endpoint);

/* Chooses among `containers` (from docker inspect): the one called `name` if that is given, or else the one that the
 * endpoint's host names or whose published port it uses. Finding none is a failure only with a `name`. */
bool endpoint_place(Endpoint *endpoint, const json_t *containers, const char *name, GError **error);
