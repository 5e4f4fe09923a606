#include "remote/db/endpoint.h"

const char *const engine_names[] = { "mysql", "postgres", "sqlite", "redis" };
const char *const tls_mode_names[] = { "prefer", "disable", "require", "verify-ca", "verify-full" };

static const int usual_ports[] = { [ENGINE_MYSQL] = 3306, [ENGINE_POSTGRES] = 5432, [ENGINE_REDIS] = 6379 };

/* Each field, and the keys that may hold it, best first. Blanks separate them. */
typedef struct {
    const char *field, *keys;
} Spelling;

static const Spelling database_spellings[] = {
    { "url", "DB_URL DATABASE_URL POSTGRES_URL MYSQL_URL DATABASE_URI" },
    { "engine", "DB_CONNECTION DB_DRIVER DB_DIALECT DB_CLIENT DB_TYPE DB_ENGINE DATABASE_CLIENT" },
    { "host", "DB_HOST DATABASE_HOST POSTGRES_HOST PGHOST MYSQL_HOST MARIADB_HOST WORDPRESS_DB_HOST" },
    { "port", "DB_PORT DATABASE_PORT POSTGRES_PORT PGPORT MYSQL_PORT MARIADB_PORT" },
    { "socket", "DB_SOCKET" },
    { "database", "DB_DATABASE DB_NAME DATABASE_NAME POSTGRES_DB POSTGRES_DATABASE PGDATABASE MYSQL_DATABASE "
                  "MARIADB_DATABASE WORDPRESS_DB_NAME DATABASE_FILENAME" },
    { "user", "DB_USERNAME DB_USER DATABASE_USERNAME DATABASE_USER POSTGRES_USER PGUSER MYSQL_USER MARIADB_USER "
              "WORDPRESS_DB_USER" },
    { "password", "DB_PASSWORD DB_PASS DATABASE_PASSWORD POSTGRES_PASSWORD PGPASSWORD MYSQL_PASSWORD MARIADB_PASSWORD "
                  "WORDPRESS_DB_PASSWORD" },
    { "root_password", "MYSQL_ROOT_PASSWORD MARIADB_ROOT_PASSWORD" },
    { "schema", "DB_SCHEMA DATABASE_SCHEMA" },
    { "tls", "DB_SSLMODE DB_SSL_MODE PGSSLMODE DB_SSL DATABASE_SSL" },
    { "tls_ca", "DB_SSLROOTCERT DB_SSL_CA MYSQL_ATTR_SSL_CA PGSSLROOTCERT" },
    { "read_user", "DB_READONLY_USERNAME DB_READONLY_USER" },
    { "read_password", "DB_READONLY_PASSWORD" },
    { 0 },
};

static const Spelling redis_spellings[] = {
    { "url", "REDIS_URL" },
    { "host", "REDIS_HOST WP_REDIS_HOST" },
    { "port", "REDIS_PORT WP_REDIS_PORT" },
    { "socket", "REDIS_SOCKET WP_REDIS_PATH" },
    { "database", "REDIS_DB REDIS_DATABASE WP_REDIS_DATABASE" },
    { "user", "REDIS_USERNAME REDIS_USER" },
    { "password", "REDIS_PASSWORD WP_REDIS_PASSWORD" },
    { 0 },
};

static const Spelling url_parameters[] = {
    { "host", "host" },
    { "port", "port" },
    { "user", "user" },
    { "password", "password" },
    { "socket", "socket unix_socket socketPath" },
    { "schema", "schema search_path" },
    { "tls", "sslmode ssl-mode ssl_mode ssl" },
    { "tls_ca", "sslrootcert ssl-ca ssl_ca" },
    { 0 },
};

typedef struct {
    const char *prefix;
    int meaning;
} Word;

static const Word engine_words[] = {
    { "mysql", ENGINE_MYSQL },          { "maria", ENGINE_MYSQL },
    { "wordpress", ENGINE_MYSQL },      { "postg", ENGINE_POSTGRES },
    { "pg", ENGINE_POSTGRES },          { "sqlite", ENGINE_SQLITE },
    { "better-sqlite", ENGINE_SQLITE }, { "file", ENGINE_SQLITE },
    { "redis", ENGINE_REDIS },          { 0 },
};

static const Word tls_words[] = {
    { "disable", TLS_OFF },         { "require", TLS_REQUIRE },     { "true", TLS_REQUIRE },       { "1", TLS_REQUIRE },
    { "verify-ca", TLS_VERIFY_CA }, { "verify_ca", TLS_VERIFY_CA }, { "verify", TLS_VERIFY_FULL }, { 0 },
};

static int meaning_of(const Word *words, const char *text, int fallback)
{
    for (; text && words->prefix; words++)
        if (g_ascii_strncasecmp(text, words->prefix, strlen(words->prefix)) == 0)
            return words->meaning;
    return fallback;
}

static const char *owner_key(const char *const *keys, const char *prefix, const char *field)
{
    g_autofree char *start = g_strconcat(prefix, field, "=", NULL);
    for (; keys && *keys; keys++)
        if (g_str_has_prefix(*keys, start))
            return *keys + strlen(start);
    return NULL;
}

static bool check_owner_keys(const char *const *keys, GError **error)
{
    for (; keys && *keys; keys++) {
        bool redis = g_str_has_prefix(*keys, "redis_");
        const Spelling *row = redis ? redis_spellings : database_spellings;
        while (row->field && !owner_key((const char *[]){ *keys, NULL }, redis ? "redis_" : "", row->field))
            row++;
        if (!row->field)
            return fail(error, JISR_ERROR_INVALID,
                        "The host's DB_KEYS setting takes pairs such as password=SHOP_DB_PASS. The fields are url, "
                        "engine, host, port, socket, database, user, password, schema, tls, tls_ca, read_user and "
                        "read_password, and for Redis redis_url, redis_host and so on.");
    }
    return true;
}

/* Fills the field if it is still missing. A key's own name can tell the engine, which goes in "hint". */
static bool gather(json_t *fields, const AppEnv *env, const Spelling *row, const char *own, GError **error)
{
    if (own && !json_object_get(env->values, own))
        return fail(error, JISR_ERROR_NOT_FOUND, "%s lacks the key that the host's DB_KEYS names for `%s`.", env->path,
                    row->field);
    g_auto(GStrv) keys = g_strsplit(own ?: row->keys, " ", -1);
    for (GStrv key = keys; *key && !field_text(fields, row->field); key++) {
        const char *value = NULL;
        if (!app_env_get(env, *key, &value, error))
            return false;
        if (!value || !*value)
            continue;
        field_set_text(fields, row->field, value);
        if (meaning_of(engine_words, *key, -1) >= 0 && !field_text(fields, "hint"))
            field_set_text(fields, "hint", *key);
    }
    return true;
}

/* A percent sign that starts no escape is taken as it stands. */
static void set_decoded(json_t *fields, const char *field, const char *start, const char *end)
{
    g_autofree char *raw = g_strndup(start, end - start), *decoded = g_uri_unescape_string(raw, NULL);
    if (*raw)
        field_set_text(fields, field, decoded ?: raw);
}

static void read_parameters(json_t *fields, const char *query)
{
    g_auto(GStrv) pairs = g_strsplit(query, "&", -1);
    for (GStrv pair = pairs; *pair; pair++) {
        char *value = strchr(*pair, '=');
        if (value)
            *value++ = 0;
        for (const Spelling *row = url_parameters; value && row->field; row++) {
            g_auto(GStrv) names = g_strsplit(row->keys, " ", -1);
            if (g_strv_contains((const char *const *)names, *pair))
                set_decoded(fields, row->field, value, value + strlen(value));
        }
    }
}

/* sqlite:///relative, sqlite:////absolute, sqlite:///%kernel.project_dir%/relative, and Prisma's file:./name.
 * Frameworks disagree on three slashes, so a path into one of the system's top folders counts as absolute. */
static void read_file_url(json_t *fields, const char *url, const char *rest)
{
    g_autofree char *path = g_strndup(rest, strcspn(rest, "?"));
    const char *project = strstr(path, "%kernel.project_dir%/");
    if (project)
        field_set_text(fields, "database", strchr(project, '/') + 1);
    else if (g_str_has_prefix(url, "file:") && *path != '/')
        field_set_format(fields, "database", "prisma/%s", path);
    else if (g_regex_match_simple("^///(var|srv|home|opt|tmp|mnt|usr|root)/", path, 0, 0))
        field_set_text(fields, "database", path + 2);
    else
        field_set_text(fields, "database",
                       path + (g_str_has_prefix(path, "///")  ? 3
                               : g_str_has_prefix(path, "//") ? 2
                                                              : 0));
}

/* People leave @ and # unencoded in passwords, so this splits at the last @, and decodes after splitting. */
static bool read_url(json_t *fields, const char *url, const AppEnv *env, GError **error)
{
    const char *rest = strchr(url, ':');
    if (rest)
        set_decoded(fields, "engine", url, rest);
    if (rest && meaning_of(engine_words, url, -1) == ENGINE_SQLITE) {
        read_file_url(fields, url, rest + 1);
        return true;
    }
    if (!rest || !g_str_has_prefix(rest, "://"))
        return fail(error, JISR_ERROR_INVALID, "The URL in %s is not of the form scheme://user:password@host/name.",
                    env->path);
    rest += strlen("://");
    const char *at = strrchr(rest, '@');
    if (at) {
        const char *colon = memchr(rest, ':', at - rest);
        set_decoded(fields, "user", rest, colon ?: at);
        set_decoded(fields, "password", colon ? colon + 1 : at, at);
        rest = at + 1;
    }
    const char *path = rest + strcspn(rest, "/?"), *query = strchrnul(path, '?');
    set_decoded(fields, "host", rest, path);
    set_decoded(fields, "database", path + (*path == '/'), query);
    read_parameters(fields, query + (*query == '?'));
    if (g_str_has_prefix(url, "rediss"))
        field_set_text(fields, "tls", "require");
    return true;
}

/* A host may be a socket, or carry a port or a socket after a colon. */
static bool set_address(Endpoint *endpoint, const json_t *fields, GError **error)
{
    g_autofree char *host = g_strdup(field_text_or(fields, "host", "localhost"));
    const char *port = field_text(fields, "port"), *socket = *host == '/' ? host : field_text(fields, "socket");
    char *colon = *host == '[' ? strstr(host, "]:") : strchr(host, ':');
    if (colon && *host != '/' && (*host == '[' || colon == strrchr(host, ':'))) {
        colon += *colon == ']';
        *colon++ = 0;
        *(*colon == '/' ? &socket : &port) = colon;
    }
    guint64 number = usual_ports[endpoint->engine];
    if (port && !g_ascii_string_to_unsigned(port, 10, 1, 65535, &number, NULL))
        return fail(error, JISR_ERROR_INVALID,
                    "The port in %s is not a number from 1 to 65535. In a URL, an unquoted # in the password cuts the "
                    "value short: write it as %%23.",
                    endpoint->source);
    endpoint->port = (int)number;
    endpoint->host = *host == '[' ? g_strndup(host + 1, strcspn(host + 1, "]"))
                                  : g_strdup(*host == '/' || !*host ? "localhost" : host);
    bool is_folder = socket && endpoint->engine == ENGINE_POSTGRES && !strstr(socket, ".s.PGSQL.");
    endpoint->socket = is_folder ? g_strdup_printf("%s/.s.PGSQL.%d", socket, endpoint->port) : g_strdup(socket);
    return true;
}

static int guess_engine(const json_t *fields, const AppEnv *env)
{
    if (field_text(fields, "engine"))
        return meaning_of(engine_words, field_text(fields, "engine"), -1);
    if (g_regex_match_simple("\\.(sqlite3?|db)$", field_text_or(fields, "database", ""), 0, 0))
        return ENGINE_SQLITE;
    int by_host = meaning_of(engine_words, field_text(fields, "host"), ENGINE_MYSQL);
    if (env->dialect != ENV_WORDPRESS && (field_is(fields, "port", "5432") || by_host == ENGINE_POSTGRES))
        return ENGINE_POSTGRES;
    return meaning_of(engine_words, field_text(fields, "hint"), ENGINE_MYSQL);
}

static void set_account(Endpoint *endpoint, const json_t *fields, EndpointRole role)
{
    const char *user = field_text(fields, "user"), *password = field_text(fields, "password");
    if (role == ENDPOINT_DATABASE_READER && field_text(fields, "read_user")) {
        user = field_text(fields, "read_user");
        password = field_text(fields, "read_password");
    }
    if (!user && role != ENDPOINT_REDIS)
        user = endpoint->engine == ENGINE_POSTGRES ? "postgres" : "root";
    endpoint->user = g_strdup(user);
    endpoint->password = g_strdup(password
                                      ?: g_strcmp0(user, "root") == 0 ? field_text(fields, "root_password")
                                                                      : NULL);
}

static Endpoint *build(const json_t *fields, const AppEnv *env, EndpointRole role, GError **error)
{
    if (role != ENDPOINT_REDIS && !field_text(fields, "engine") && !field_text(fields, "database") &&
        !field_text(fields, "hint"))
        return fail_null(error, JISR_ERROR_NOT_FOUND,
                         "%s names no database: it has no DATABASE_URL, DB_CONNECTION or DB_DATABASE. The owner can "
                         "name another file in the host's APP_ENV setting, or other keys in DB_KEYS.",
                         env->path);
    int engine = role == ENDPOINT_REDIS ? ENGINE_REDIS : guess_engine(fields, env);
    if (engine < 0 || (engine == ENGINE_REDIS && role != ENDPOINT_REDIS))
        return fail_null(error, JISR_ERROR_UNSUPPORTED,
                         "The database in %s is not MySQL, MariaDB, PostgreSQL or SQLite.", env->path);
    g_autoptr(Endpoint) endpoint = g_new0(Endpoint, 1);
    g_autofree char *folder = g_path_get_dirname(env->path);
    endpoint->engine = engine;
    endpoint->source = g_strdup(env->path);
    if (engine == ENGINE_SQLITE) {
        endpoint->database =
            g_canonicalize_filename(field_text_or(fields, "database", "database/database.sqlite"), folder);
        return g_steal_pointer(&endpoint);
    }
    if (!set_address(endpoint, fields, error))
        return NULL;
    set_account(endpoint, fields, role);
    bool php = env->dialect == ENV_PHP || env->dialect == ENV_SYMFONY || env->dialect == ENV_WORDPRESS;
    endpoint->socket_first = g_str_equal(endpoint->host, "localhost") && endpoint->port == usual_ports[engine] &&
                             (engine == ENGINE_MYSQL ? php : engine == ENGINE_POSTGRES && !field_text(fields, "host"));
    endpoint->database = g_strdup(field_text(fields, "database") ?: engine == ENGINE_POSTGRES ? endpoint->user : NULL);
    endpoint->schema = g_strdup(field_text(fields, "schema"));
    endpoint->tls = meaning_of(tls_words, field_text(fields, "tls"), TLS_PREFER);
    if (field_text(fields, "tls_ca") && !field_is(fields, "tls_ca", "system"))
        endpoint->tls_ca = g_canonicalize_filename(field_text(fields, "tls_ca"), folder);
    return g_steal_pointer(&endpoint);
}

Endpoint *endpoint_from_env(const AppEnv *env, EndpointRole role, const char *const *keys, GError **error)
{
    const Spelling *spellings = role == ENDPOINT_REDIS ? redis_spellings : database_spellings;
    json_auto_t *fields = json_object();
    if (!check_owner_keys(keys, error))
        return NULL;
    /* The URL comes first, and wins over the usual keys; the owner's own keys win over it. */
    for (const Spelling *row = spellings; row->field; row++) {
        const char *own = owner_key(keys, role == ENDPOINT_REDIS ? "redis_" : "", row->field);
        if (own)
            json_object_del(fields, row->field);
        if (!gather(fields, env, row, own, error))
            return NULL;
        if (row == spellings && field_text(fields, "url") && !read_url(fields, field_text(fields, "url"), env, error))
            return NULL;
    }
    bool assumed = json_object_size(fields) == 0;
    Endpoint *endpoint = build(fields, env, role, error);
    if (endpoint)
        endpoint->assumed = assumed;
    return endpoint;
}

void endpoint_free(Endpoint *endpoint)
{
    if (!endpoint)
        return;
    char *texts[] = { endpoint->source,   endpoint->host,   endpoint->socket, endpoint->user,      endpoint->password,
                      endpoint->database, endpoint->schema, endpoint->tls_ca, endpoint->container, endpoint->address };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_free(endpoint);
}

Digest endpoint_digest(const Endpoint *endpoint)
{
    json_auto_t *all = json_pack("[i, s?, s?, i, s?, s?, s?, s?, i, s?]", endpoint->engine, endpoint->host,
                                 endpoint->socket, endpoint->port, endpoint->user, endpoint->password,
                                 endpoint->database, endpoint->schema, endpoint->tls, endpoint->tls_ca);
    g_autofree char *text = json_encode(all);
    return digest_of_text(text);
}

char *endpoint_describe(const Endpoint *endpoint)
{
    if (endpoint->engine == ENGINE_SQLITE)
        return g_strconcat("sqlite database ", endpoint->database, NULL);
    g_autofree char *place =
        endpoint->socket ? g_strdup(endpoint->socket) : g_strdup_printf("%s:%d", endpoint->host, endpoint->port);
    return g_strdup_printf("%s database %s at %s", engine_names[endpoint->engine], endpoint->database ?: "(default)",
                           place);
}

json_t *endpoint_route(const Endpoint *endpoint)
{
    if (endpoint->address)
        return json_pack("{s:s, s:i}", "host", endpoint->address, "port", endpoint->address_port);
    if (endpoint->socket)
        return json_pack("{s:s}", "socket", endpoint->socket);
    return json_pack("{s:s, s:i}", "host", endpoint->host, "port", endpoint->port);
}
