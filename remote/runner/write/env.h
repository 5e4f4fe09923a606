/* Sets one key in an application's settings file, and changes no other byte. No message shows any of its values. */
#pragma once
#include "base/error.h"

/* Whether the name is that of a dotenv file or of wp-config.php. */
bool env_knows(const char *path);

/* Sets every assignment of `key`, since readers differ on which one wins, or adds one. A path that ends in ".php" is
 * taken to hold define() calls. */
GBytes *env_set(GBytes *content, const char *path, const char *key, const char *value, GError **error);
