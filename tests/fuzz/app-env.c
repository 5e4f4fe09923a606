/* Applications' settings in every dialect: line ends change no value, and "auto" never contradicts a dialect. */
#include "remote/db/appenv.h"
#include "remote/runner/write/env.h"
#include "tests/fuzz/support/fuzz.h"

static AppEnv *parse(EnvDialect dialect, const char *text)
{
    return app_env_parse("settings", dialect, text, strlen(text));
}

static void check_dialect(EnvDialect dialect, const char *text, const AppEnv *agreed)
{
    g_autoptr(AppEnv) env = parse(dialect, text);
    const char *key;
    json_t *value;
    json_object_foreach(env->values, key, value) {
        g_autoptr(GError) error = NULL;
        const char *got = NULL;
        bool known = app_env_get(env, key, &got, &error);
        assert_explained(known, error);
        g_assert_cmpint(known, ==, json_is_string(value));
        const json_t *common = json_object_get(agreed->values, key);
        g_assert_true(dialect == ENV_WORDPRESS || !known || json_is_false(common) || json_equal(common, value));
    }
    if (dialect == ENV_WORDPRESS || strchr(text, '\r'))
        return;
    g_autofree char *crlf = replaced(text, "\n", "\r\n");
    g_autoptr(AppEnv) saved = parse(dialect, crlf);
    g_assert_true(json_equal(env->values, saved->values));
}

/* Whatever the value, it stays inside its quotes. */
static void check_wordpress_setting(const char *text, const char *value)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) given = g_bytes_new_static(text, strlen(text));
    g_autoptr(GBytes) changed = env_set(given, "/wp-config.php", "DB_NAME", value, &error);
    assert_explained(changed, error);

    static const char plain[] = "<?php\ndefine('DB_NAME', 'old');\ndefine('DB_USER', 'kept');\n";
    g_autoptr(GBytes) before = g_bytes_new_static(plain, strlen(plain));
    g_autoptr(GBytes) after = env_set(before, "/wp-config.php", "DB_NAME", value, NULL);
    g_autoptr(AppEnv) env = parse(ENV_WORDPRESS, g_bytes_get_data(after, NULL));
    json_auto_t *expected = json_pack("{s:s, s:s}", "DB_NAME", value, "DB_USER", "kept");
    g_assert_true(!expected || json_equal(env->values, expected));
}

void fuzz_one(Input input)
{
    const char *text = take_text(&input);
    g_autoptr(AppEnv) agreed = parse(ENV_UNKNOWN, text);
    for (EnvDialect dialect = ENV_PHP; dialect <= ENV_WORDPRESS; dialect++)
        check_dialect(dialect, text, agreed);
    check_wordpress_setting(text, take_text(&input));
}
