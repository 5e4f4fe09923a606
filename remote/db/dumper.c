#include "remote/db/dumper.h"

#include "base/text.h"

/* The first of the programs in $0 that is installed. */
#define LAUNCH "for tool in $0; do command -v \"$tool\" >/dev/null && break; done; exec \"$tool\" \"$@\""

#define ADD(argv, ...) add_words(argv, WORDS(__VA_ARGS__))

static void add_words(json_t *argv, const char *const *words)
{
    json_auto_t *more = json_from_strv(words);
    json_array_extend(argv, more);
}

static void add_option(json_t *argv, const char *name, const char *value)
{
    if (value)
        json_array_append_new(argv, json_sprintf("--%s=%s", name, value));
}

static const char *host_of(const Endpoint *endpoint)
{
    return endpoint->container ? "127.0.0.1" : endpoint->host;
}

static const char *socket_of(const Endpoint *endpoint)
{
    return endpoint->container ? NULL : endpoint->socket;
}

/* Inside the container nothing crosses a network, and the target's files and the server's name mean nothing. */
static TlsMode tls_of(const Endpoint *endpoint)
{
    return endpoint->container ? MIN(endpoint->tls, TLS_REQUIRE) : endpoint->tls;
}

/* Docker is given the names of the variables, and takes their values from its own environment. */
static json_t *start_argv(const Endpoint *endpoint, json_t *env, const char *programs)
{
    json_t *argv = json_array();
    if (endpoint->container) {
        ADD(argv, "docker", "exec");
        for (void *at = json_object_iter(env); at; at = json_object_iter_next(env, at))
            ADD(argv, "-e", json_object_iter_key(at));
        ADD(argv, endpoint->container);
    }
    ADD(argv, "sh", "-c", LAUNCH, programs);
    return argv;
}

/* With --loose, MySQL's tool passes over MariaDB's options, and MariaDB's over MySQL's. No USE is written, so the dump
 * can be loaded into a database of another name. */
static json_t *mysql_argv(const Endpoint *endpoint, json_t *env, const char *table, bool programs)
{
    static const char *const modes[] = { "PREFERRED", "DISABLED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY" };
    TlsMode tls = tls_of(endpoint);
    g_autofree char *port = g_strdup_printf("%d", endpoint->port);
    json_t *argv = start_argv(endpoint, env, "mariadb-dump mysqldump");
    ADD(argv, "--no-defaults", "--single-transaction", "--hex-blob", "--no-tablespaces", "--max-allowed-packet=1G",
        "--default-character-set=utf8mb4", "--loose-set-gtid-purged=OFF", "--loose-column-statistics=0",
        tls == TLS_OFF ? "--loose-skip-ssl" : "--loose-ssl",
        tls >= TLS_VERIFY_CA ? "--loose-ssl-verify-server-cert" : "--loose-skip-ssl-verify-server-cert");
    add_option(argv, "loose-ssl-mode", modes[tls]);
    add_option(argv, "ssl-ca", tls >= TLS_VERIFY_CA ? endpoint->tls_ca : NULL);
    add_option(argv, "user", endpoint->user);
    add_option(argv, "protocol", socket_of(endpoint) ? "socket" : "tcp");
    add_option(argv, socket_of(endpoint) ? "socket" : "host", socket_of(endpoint) ?: host_of(endpoint));
    add_option(argv, "port", socket_of(endpoint) ? NULL : port);
    if (programs)
        ADD(argv, "--routines", "--events");
    ADD(argv, "--", endpoint->database, table);
    return argv;
}

static json_t *mysql_order(const Endpoint *endpoint, const char *table)
{
    json_auto_t *env = json_pack("{s:s*}", "MYSQL_PWD", endpoint->password);
    return json_pack("{s:o, s:o*, s:O, s:s}", "argv", mysql_argv(endpoint, env, table, !table), "plain_argv",
                     table ? NULL : mysql_argv(endpoint, env, NULL, false), "env", env, "trailer",
                     "\n-- Dump completed");
}

/* pg_dump takes a pattern, in which a quoted name stands for itself. */
static char *postgres_pattern(const Endpoint *endpoint, const char *table)
{
    g_autofree char *schema =
        endpoint->schema && !strchr(table, '.') ? g_strndup(endpoint->schema, strcspn(endpoint->schema, ", ")) : NULL;
    GString *pattern = g_string_new(NULL);
    g_string_printf(pattern, "%s%s%s", schema ?: "", schema ? "." : "", table);
    g_string_replace(pattern, "\"", "\"\"", 0);
    g_string_replace(pattern, ".", "\".\"", 1);
    return g_string_free(g_string_append_c(g_string_prepend_c(pattern, '"'), '"'), false);
}

static json_t *postgres_order(const Endpoint *endpoint, const char *table)
{
    TlsMode tls = tls_of(endpoint);
    const char *socket = socket_of(endpoint);
    g_autofree char *folder = socket ? g_path_get_dirname(socket) : NULL;
    g_autofree char *port =
        socket && strrchr(socket, '.') ? g_strdup(strrchr(socket, '.') + 1) : g_strdup_printf("%d", endpoint->port);
    json_auto_t *env = json_pack("{s:s, s:s, s:s*, s:s*, s:s, s:s, s:s*, s:s}", "PGHOST", folder ?: host_of(endpoint),
                                 "PGPORT", port, "PGUSER", endpoint->user, "PGPASSWORD", endpoint->password,
                                 "PGDATABASE", endpoint->database, "PGSSLMODE", tls_mode_names[tls], "PGSSLROOTCERT",
                                 tls >= TLS_VERIFY_CA ? endpoint->tls_ca : NULL, "PGCONNECT_TIMEOUT", "15");
    g_autofree char *pattern = table ? postgres_pattern(endpoint, table) : NULL;
    json_t *argv = start_argv(endpoint, env, "pg_dump");
    ADD(argv, "--no-password", "--clean", "--if-exists", "--strict-names", "--lock-wait-timeout=30s");
    add_option(argv, "table", pattern);
    return json_pack("{s:o, s:O, s:s}", "argv", argv, "env", env, "trailer", "\n-- PostgreSQL database dump complete");
}

json_t *dumper_order(const Endpoint *endpoint, const char *table, GError **error)
{
    if (!endpoint->database)
        return fail_null(error, JISR_ERROR_INVALID, "%s names a server, but no database on it.", endpoint->source);
    if (endpoint->engine == ENGINE_SQLITE)
        return json_pack("{s:s, s:s*}", "sqlite", endpoint->database, "table", table);
    return endpoint->engine == ENGINE_MYSQL ? mysql_order(endpoint, table) : postgres_order(endpoint, table);
}
