#include "gateway/settings_source.h"

#include "base/dotenv.h"
#include "base/fd.h"

#include <fcntl.h>

#define FILE_LIMIT ((size_t)1 << 20)

struct SettingsSource {
    char *file;
    GArray *entries;
    GHashTable *by_key; /* upper case; the last assignment wins */
    GHashTable *asked;
};

static bool read_text(SettingsSource *source, const char *text, size_t size, GError **error)
{
    source->entries = dotenv_parse(text, size);
    for (guint i = 0; i < source->entries->len; i++) {
        DotenvEntry *entry = &g_array_index(source->entries, DotenvEntry, i);
        if (entry->problem)
            return fail(error, JISR_ERROR_INVALID, "%s:%u: This line %s. Correct it, or start it with #.", source->file,
                        entry->line, entry->problem);
        g_hash_table_insert(source->by_key, g_ascii_strup(entry->key, -1), entry);
    }
    return true;
}

/* On failure errno says why. */
static GBytes *content_of(const char *file)
{
    auto_fd int fd = open(file, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? NULL : fd_read_all(fd, FILE_LIMIT);
}

bool source_is_foreign(const char *file, const char *const *prefixes)
{
    g_autoptr(GBytes) content = content_of(file);
    if (!content)
        return false;
    g_autoptr(GArray) entries = dotenv_parse(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
    bool assigns = false;
    for (guint i = 0; i < entries->len; i++) {
        const DotenvEntry *entry = &g_array_index(entries, DotenvEntry, i);
        for (const char *const *prefix = prefixes; entry->key && *prefix; prefix++)
            if (g_ascii_strncasecmp(entry->key, *prefix, strlen(*prefix)) == 0)
                return false;
        assigns |= !entry->problem;
    }
    return assigns;
}

static bool read_file(SettingsSource *source, GError **error)
{
    g_autoptr(GBytes) content = content_of(source->file);
    if (!content && errno == EFBIG)
        return fail(error, JISR_ERROR_TOO_LARGE,
                    "%s is over the %zu MiB that settings may take. Name another file with --env-file.", source->file,
                    FILE_LIMIT >> 20);
    if (!content)
        return fail_errno(error, "Cannot read the settings in %s", source->file);
    size_t size = 0;
    const char *text = g_bytes_get_data(content, &size);
    if (size && memchr(text, '\0', size))
        return fail(error, JISR_ERROR_INVALID, "%s is UTF-16 or binary. Save it as UTF-8.", source->file);
    return read_text(source, text, size, error);
}

SettingsSource *source_open(const char *file, const char *text, GError **error)
{
    g_autoptr(SettingsSource) source = g_new0(SettingsSource, 1);
    source->file = g_strdup(file);
    source->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    source->asked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool sound = text ? read_text(source, text, strlen(text), error) : !file || read_file(source, error);
    return sound ? g_steal_pointer(&source) : NULL;
}

void source_free(SettingsSource *source)
{
    if (!source)
        return;
    g_hash_table_unref(source->asked);
    g_hash_table_unref(source->by_key);
    g_clear_pointer(&source->entries, g_array_unref);
    g_free(source->file);
    g_free(source);
}

const char *source_get(SettingsSource *source, const char *key)
{
    g_hash_table_add(source->asked, g_strdup(key));
    const DotenvEntry *entry = g_hash_table_lookup(source->by_key, key);
    const char *value = g_getenv(key) ?: (entry ? entry->value : NULL);
    return value && *value ? value : NULL;
}

bool source_refuse(SettingsSource *source, const char *key, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *rest = g_strdup_vprintf(format, args);
    va_end(args);

    const DotenvEntry *entry = g_hash_table_lookup(source->by_key, key);
    if (g_getenv(key))
        return fail(error, JISR_ERROR_INVALID, "In the environment: %s %s", key, rest);
    if (entry)
        return fail(error, JISR_ERROR_INVALID, "%s:%u: %s %s", source->file, entry->line, key, rest);
    return fail(error, JISR_ERROR_INVALID, "%s: %s %s", source->file ?: ".env", key, rest);
}

char *source_local_path(const SettingsSource *source, const char *path)
{
    if (g_str_has_prefix(path, "~/"))
        return g_canonicalize_filename(path + 2, g_get_home_dir());
    g_autofree char *folder = source->file ? g_path_get_dirname(source->file) : NULL;
    return g_canonicalize_filename(path, folder);
}

/* The known key that shares the longest start with `key`. */
static const char *nearest_known(const SettingsSource *source, const char *key)
{
    g_autoptr(GList) known = g_list_sort(g_hash_table_get_keys(source->asked), (GCompareFunc)strcmp);
    const char *nearest = NULL;
    size_t longest = 0;
    for (GList *item = known; item; item = item->next) {
        const char *candidate = item->data;
        size_t shared = 0;
        while (key[shared] && key[shared] == candidate[shared])
            shared++;
        if (!nearest || shared > longest) {
            nearest = candidate;
            longest = shared;
        }
    }
    return nearest;
}

bool source_check_known(SettingsSource *source, const char *prefix, GError **error)
{
    g_autofree char *start = g_strconcat(prefix, "_", NULL);
    for (guint i = 0; source->entries && i < source->entries->len; i++) {
        g_autofree char *key = g_ascii_strup(g_array_index(source->entries, DotenvEntry, i).key, -1);
        if (g_str_has_prefix(key, start) && !g_hash_table_contains(source->asked, key))
            return source_refuse(source, key, error, "is not a setting. Did you mean %s? .env.example lists them all.",
                                 nearest_known(source, key));
    }
    return true;
}
