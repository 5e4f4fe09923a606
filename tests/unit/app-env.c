/* From an application's settings to an endpoint, and from a host's name to its addresses. */
#include "remote/db/endpoint.h"
#include "remote/runner/db/resolve.h"

#include <arpa/inet.h>

/* In the order phpdotenv, Symfony, node, node with expansion, Compose. NULL is an error. */
static const struct {
    const char *line, *values[5];
} lines[] = {
    { "K=a#b", { "a", "a#b", "a", "a", "a#b" } },
    { "K=#a", { "", "#a", "", "", "#a" } },
    { "K=a b", { NULL, NULL, "a b", "a b", "a b" } },
    { "K: v", { NULL, NULL, "v", "v", "v" } },
    { "export K=\"a#b\" # note\r", { "a#b", "a#b", "a#b", "a#b", "a#b" } },
    { "K=${A}x", { "1x", "1x", "${A}x", "1x", "1x" } },
    { "K=pa$word", { "pa$word", "pa", "pa$word", "pa", "pa" } },
    { "K=pa$$word", { "pa$$word", "pa$", "pa$$word", "pa$", "pa$word" } },
    { "K='${A}'", { "${A}", "${A}", "${A}", "1", "${A}" } },
    { "K=${N}x", { "${N}x", "x", "${N}x", "x", "x" } },
    { "K=${N:-d}", { "${N:-d}", "d", "${N:-d}", "d", "d" } },
    { "K=\"${N:-a\r\nb}\"\r", { "${N:-a\nb}", "a\nb", "${N:-a\nb}", "a\nb", "a\nb" } },
    { "K=\"a\\\"b\"", { "a\"b", "a\"b", "a\\\"b", "a\\\"b", "a\"b" } },
    { "K=\"a\\$b\"", { "a$b", "a$b", "a\\$b", "a$b", "a$b" } },
    { "K=\"a\\qb\"", { NULL, "a\\qb", "a\\qb", "a\\qb", "a\\qb" } },
    { "K='a\\'b'", { NULL, NULL, "a\\'b", "a\\'b", "a'b" } },
    { "K=`v`", { "`v`", "`v`", "v", "v", "`v`" } },
    { "K=\"v", { NULL, NULL, "\"v", "\"v", NULL } },
};

static void test_dialects(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        for (EnvDialect dialect = ENV_PHP; dialect <= ENV_COMPOSE; dialect++) {
            g_autofree char *text = g_strconcat("\uFEFFA=1\nK=earlier\n", lines[i].line, "\n", NULL);
            g_autoptr(AppEnv) env = app_env_parse("/app/.env", dialect, text, strlen(text));
            const char *value = NULL;
            g_test_message("%s in %s", lines[i].line, env_dialect_names[dialect]);
            app_env_get(env, "K", &value, NULL);
            g_assert_cmpstr(value, ==, lines[i].values[dialect - ENV_PHP]);
        }
}

static void test_expansion_is_bounded(void)
{
    g_autofree char *large = g_strnfill(60000, 'x');
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "A=%s\nTWICE=${A}${A}\n", large);
    for (int i = 0; i <= 1000; i++)
        g_string_append_printf(text, "K%d=${A}\n", i);
    g_autoptr(AppEnv) env = app_env_parse("/app/.env", ENV_PHP, text->str, text->len);
    const char *value = NULL;
    g_assert_true(app_env_get(env, "K100", &value, NULL) && g_str_equal(value, large));
    g_assert_false(app_env_get(env, "TWICE", &value, NULL));
    g_assert_false(app_env_get(env, "K1000", &value, NULL));
}

static Endpoint *endpoint_of(EnvDialect dialect, const char *text, EndpointRole role, const char *key, GError **error)
{
    g_autoptr(AppEnv) env = app_env_parse("/app/.env", dialect, text, strlen(text));
    return endpoint_from_env(env, role, (const char *[]){ key, NULL }, error);
}

static const struct {
    EnvDialect dialect;
    const char *text, *key, *expected;
} files[] = {
    { ENV_NODE, "DATABASE_URL=\"postgresql://u:p@s#s+%2F@[::1]:6543/shop?schema=x\"", NULL,
      "postgres database shop at ::1:6543 u p@s#s+/" },
    { ENV_NODE, "DATABASE_URL=postgres://u@/shop?host=/run/pg", NULL,
      "postgres database shop at /run/pg/.s.PGSQL.5432 u -" },
    { ENV_NODE, "DATABASE_URL=\"file:./dev.db\"", NULL, "sqlite database /app/prisma/dev.db - -" },
    { ENV_SYMFONY, "DATABASE_URL=sqlite:///%kernel.project_dir%/var/data.db", NULL,
      "sqlite database /app/var/data.db - -" },
    { ENV_PHP, "DB_CONNECTION=sqlite", NULL, "sqlite database /app/database/database.sqlite - -" },
    { ENV_PHP, "DB_CONNECTION=mariadb\nDB_DATABASE=shop\nDB_PASSWORD=null", NULL,
      "mysql database shop at localhost:3306 root -" },
    { ENV_PHP, "DB_NAME=shop\nDB_USER=u\nDB_READONLY_USERNAME=r\nDB_READONLY_PASSWORD=q", NULL,
      "mysql database shop at localhost:3306 r q" },
    { ENV_COMPOSE, "POSTGRES_USER=u\nPOSTGRES_PASSWORD=a$$b", NULL, "postgres database u at localhost:5432 u a$b" },
    { ENV_UNKNOWN, "SHOP=mysql+pymysql://u:p@h/shop\nOTHER=a#b", "url=SHOP", "mysql database shop at h:3306 u p" },
    { ENV_WORDPRESS,
      "<?php // define('DB_NAME', 'old');\ndefine( 'DB_NAME', 'wp' ); define(\"DB_USER\", \"u\");\n"
      "define('DB_PASSWORD', 'a\\'#b'); define('DB_HOST', 'localhost:/tmp/my.sock');",
      NULL, "mysql database wp at /tmp/my.sock u a'#b" },
};

static void test_endpoints(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autoptr(Endpoint) endpoint =
            endpoint_of(files[i].dialect, files[i].text, ENDPOINT_DATABASE_READER, files[i].key, NULL);
        g_autofree char *place = endpoint_describe(endpoint),
                        *all = g_strjoin(" ", place, endpoint->user ?: "-", endpoint->password ?: "-", NULL);
        g_assert_cmpstr(all, ==, files[i].expected);
    }
}

static void test_disagreement_names_no_value(void)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(endpoint_of(ENV_UNKNOWN, "DB_NAME=shop\nDB_PASSWORD=zebra#two", ENDPOINT_DATABASE, NULL, &error));
    g_assert_true(strstr(error->message, "DB_PASSWORD") && !strstr(error->message, "zebra"));
}

#define CONTAINER(name, project, address)                                                          \
    "{\"Name\": \"/" name "\", \"Config\": {\"Labels\": {\"com.docker.compose.service\": \"db\", " \
    "\"com.docker.compose.project.working_dir\": \"" project                                       \
    "\"}}, \"NetworkSettings\": {\"Ports\": {\"3306/tcp\": null}, "                                \
    "\"Networks\": {\"net\": {\"IPAddress\": \"" address "\"}}}}"

static void test_containers(void)
{
    json_auto_t *rivals =
        json_loads("[" CONTAINER("a", "/a", "192.0.2.1") "," CONTAINER("b", "/b", "192.0.2.2") "]", 0, NULL);
    g_autoptr(Endpoint) endpoint = endpoint_of(ENV_PHP, "DB_HOST=db\nDB_NAME=shop", ENDPOINT_DATABASE, NULL, NULL);
    g_assert_false(endpoint_place(endpoint, rivals, NULL, NULL));
    g_assert_false(endpoint_place(endpoint, rivals, "absent", NULL));
    json_array_append_new(rivals, json_loads(CONTAINER("own", "/app", "192.0.2.3"), 0, NULL));
    g_assert_true(endpoint_place(endpoint, rivals, NULL, NULL));
    g_assert_cmpstr(endpoint->container, ==, "own");
    g_assert_cmpstr(endpoint->address, ==, "192.0.2.3");
}

static void test_names(void)
{
    static const char answer[] = "\0\0\x80\0\0\1\0\1\0\0\0\0\1h\0\0\1\0\1\xc0\x0c\0\1\0\1\0\0\0\0\0\4\xc0\0\2\x09";
    g_autoptr(GArray) addresses = g_array_new(false, false, sizeof(HostAddress));
    resolve_from_hosts(addresses, "192.0.2.1 other # db\n 192.0.2.9\tx DB\r\n", "db", 80);
    for (size_t size = 0; size < sizeof answer; size++)
        resolve_from_answer(addresses, (const guint8 *)answer, size, 80);
    g_assert_cmpuint(addresses->len, ==, 2);
    for (guint i = 0; i < addresses->len; i++)
        g_assert_cmpstr(inet_ntoa(g_array_index(addresses, HostAddress, i).v4.sin_addr), ==, "192.0.2.9");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/app-env/dialects", test_dialects);
    g_test_add_func("/app-env/expansion-is-bounded", test_expansion_is_bounded);
    g_test_add_func("/app-env/endpoints", test_endpoints);
    g_test_add_func("/app-env/disagreement-names-no-value", test_disagreement_names_no_value);
    g_test_add_func("/app-env/containers", test_containers);
    g_test_add_func("/app-env/names", test_names);
    return g_test_run();
}
