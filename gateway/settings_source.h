/* Where settings come from: the process environment, and behind it one .env file. */
#pragma once
#include "base/error.h"

typedef struct SettingsSource SettingsSource;

/* Whether the file has assignments, and no key that starts with one of the NULL-terminated `prefixes`. */
bool source_is_foreign(const char *file, const char *const *prefixes);

/* `file` may be NULL. With `text`, it is not read, and only named in messages. */
SettingsSource *source_open(const char *file, const char *text, GError **error);
void source_free(SettingsSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SettingsSource, source_free)

/* NULL if the setting is absent or empty. */
const char *source_get(SettingsSource *source, const char *key);

/* Fails with "FILE:LINE: KEY " and the rest of the sentence. */
bool source_refuse(SettingsSource *source, const char *key, GError **error, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Expands "~/", and starts a relative path at the file's folder. */
char *source_local_path(const SettingsSource *source, const char *path);

/* Refuses a key of the file that starts with "PREFIX_" and that source_get was never asked for: a misspelt
 * MAIN_HIDE must not pass in silence. */
bool source_check_known(SettingsSource *source, const char *prefix, GError **error);
