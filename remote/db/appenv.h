/* An application's own settings, read as that application reads them: a .env file in one of five dialects, or the
 * constants of a wp-config.php. Nothing is run, and no message holds a value. */
#pragma once
#include "base/json.h"

typedef enum {
    ENV_UNKNOWN, /* a value counts only if all the dialects that accept it agree */
    ENV_PHP,
    ENV_SYMFONY,
    ENV_NODE,
    ENV_NODE_EXPAND,
    ENV_COMPOSE,
    ENV_WORDPRESS,
} EnvDialect;

/* Indexed by EnvDialect; ends with NULL. */
extern const char *const env_dialect_names[];

typedef struct {
    char *path;
    EnvDialect dialect;
    json_t *values; /* {key: text; null if it is malformed; false if the dialects disagree} */
} AppEnv;

AppEnv *app_env_parse(const char *path, EnvDialect dialect, const char *text, size_t size);
void app_env_free(AppEnv *env);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AppEnv, app_env_free)

/* *ret_value is NULL if the key is not set. Fails if it is set to something that cannot be told. */
bool app_env_get(const AppEnv *env, const char *key, const char **ret_value, GError **error);
