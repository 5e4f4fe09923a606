#include "remote/runner/validate/nginx_config.h"

#include "remote/runner/store/stamp.h"
#include "remote/runner/validate/files.h"
#include "remote/runner/validate/validator.h"

#include <fnmatch.h>

#define INCLUDE_DEPTH_MAX 32
#define FILES_MAX 50000
#define DIRECTIVES_MAX 1000000

typedef struct {
    NginxConfig *config;
    const View *view;
    char *folder; /* where relative paths start */
    GHashTable *needed;
    gint64 began;
    unsigned depth, reads;
} Loader;

typedef struct {
    const char *at;
    unsigned line;
} Cursor;

static char advance(Cursor *cursor)
{
    cursor->line += *cursor->at == '\n';
    return *cursor->at++;
}

static void skip_space(Cursor *cursor)
{
    while (g_ascii_isspace(*cursor->at) || *cursor->at == '#')
        if (advance(cursor) == '#')
            cursor->at += strcspn(cursor->at, "\n");
}

static bool ends_word(const char *at, const GString *word)
{
    return g_ascii_isspace(*at) || *at == ';' || (*at == '{' && !g_str_has_suffix(word->str, "$"));
}

static char *read_word(Cursor *cursor)
{
    GString *word = g_string_new(NULL);
    char quote = *cursor->at == '"' || *cursor->at == '\'' ? advance(cursor) : (char)0;
    while (*cursor->at && (quote ? *cursor->at != quote : !ends_word(cursor->at, word))) {
        if (*cursor->at == '\\' && cursor->at[1]) {
            advance(cursor);
            if (!strchr("\"'\\", *cursor->at))
                g_string_append_c(word, '\\');
        }
        g_string_append_c(word, advance(cursor));
    }
    if (quote && *cursor->at)
        advance(cursor);
    return g_string_free(word, false);
}

/* The words up to the next ; { or }, which is returned. At the end of the text that is NUL. */
static char read_statement(Cursor *cursor, GStrv *ret_words)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (; *cursor->at && !strchr(";{}", *cursor->at); skip_space(cursor)) {
        g_autofree char *word = read_word(cursor);
        g_strv_builder_add(words, word);
    }
    *ret_words = g_strv_builder_end(words);
    return *cursor->at ? advance(cursor) : (char)0;
}

static Stamp stamp_now(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? stamp_of(&status) : (Stamp){ 0 };
}

/* Before anything is read or listed, so that a change in between is noticed the next time. */
static void add_stamps(Loader *loader, const char *pattern)
{
    NginxConfig *config = loader->config;
    if (g_hash_table_contains(config->stamps, pattern))
        return;
    Stamp stamp = stamp_now(pattern);
    g_hash_table_insert(config->stamps, g_strdup(pattern), g_memdup2(&stamp, sizeof stamp));
    config->settled &= stamp_is_settled(&stamp, loader->began);
    if (!strpbrk(pattern, WILDCARDS))
        return;
    g_autofree char *above = g_path_get_dirname(pattern);
    add_stamps(loader, above);
    g_auto(GStrv) folders = files_matching(above);
    for (char **folder = folders; *folder; folder++)
        add_stamps(loader, *folder);
}

/* A path counts as it is named, as it lies in its real folder, and as what it leads to. */
static void need(Loader *loader, const char *path)
{
    if (!g_hash_table_add(loader->needed, g_strdup(path)))
        return;
    g_autofree char *above = g_path_get_dirname(path);
    g_autofree char *folder = file_resolve(above);
    g_autofree char *name = g_path_get_basename(path);
    char *forms[] = { g_strdup(path), g_build_filename(folder, name, NULL), file_resolve(path) };
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_ptr_array_add(loader->config->needs, forms[i]);
        add_stamps(loader, forms[i]);
    }
}

static void load_file(Loader *loader, const char *path, const Directive *parent, bool hidden);

static void follow(Loader *loader, const Directive *directive)
{
    bool includes = directive_is(directive, "include");
    const char *value = directive_value(directive);
    if (!includes && !path_matches(directive->words[0], WORDS("*ssl_*certificate*", "ssl_dhparam", "load_module")))
        return;
    if (!*value || strlen(value) >= PATH_MAX)
        return;
    g_autofree char *pattern = g_canonicalize_filename(value, loader->folder);
    need(loader, pattern);
    g_auto(GStrv) paths = includes ? files_matching(pattern) : NULL;
    for (char **path = paths; path && *path; path++)
        load_file(loader, *path, directive->parent, directive->hidden);
}

static void directive_free(void *directive)
{
    g_strfreev(((Directive *)directive)->words);
    g_free(directive);
}

static bool holds_rows(const Directive *block)
{
    return directive_is(block, "map") || directive_is(block, "geo") || directive_is(block, "types");
}

/* `common` has what all the directives of this text share. */
static void load_text(Loader *loader, const char *text, Directive common)
{
    GPtrArray *directives = loader->config->directives;
    const Directive *outer = common.parent;
    Cursor cursor = { text, 1 };
    for (skip_space(&cursor); *cursor.at && directives->len < DIRECTIVES_MAX; skip_space(&cursor)) {
        g_auto(GStrv) words = NULL;
        common.line = cursor.line;
        char end = read_statement(&cursor, &words);
        if (end == '}' && common.parent != outer)
            common.parent = common.parent->parent;
        if (end == '}' || !*words || (holds_rows(common.parent) && !g_str_equal(*words, "include")))
            continue;
        Directive *directive = g_memdup2(&common, sizeof common);
        directive->words = g_steal_pointer(&words);
        g_ptr_array_add(directives, directive);
        if (end == '{')
            common.parent = directive;
        else
            follow(loader, directive);
    }
    loader->config->incomplete |= directives->len >= DIRECTIVES_MAX;
}

static void load_file(Loader *loader, const char *path, const Directive *parent, bool hidden)
{
    NginxConfig *config = loader->config;
    bool within_limits = loader->depth < INCLUDE_DEPTH_MAX && loader->reads++ < FILES_MAX;
    if (within_limits)
        need(loader, path);
    g_autoptr(GBytes) text = within_limits ? file_content(path, VALIDATE_BYTES_MAX) : NULL;
    if (!text) {
        config->incomplete = true;
        return;
    }
    g_autofree char *physical = file_resolve(path);
    if (!g_hash_table_contains(config->files, physical))
        g_hash_table_add(config->files, g_strdup(physical));
    Directive common = { .parent = parent,
                         .file = g_hash_table_lookup(config->files, physical),
                         .hidden = hidden || file_is_hidden(loader->view, path) };
    config->has_hidden |= common.hidden;
    loader->depth++;
    load_text(loader, g_bytes_get_data(text, NULL) ?: "", common);
    loader->depth--;
}

NginxConfig *nginx_config_read(const View *view, const char *main)
{
    NginxConfig *config = g_atomic_rc_box_new(NginxConfig);
    *config = (NginxConfig){ g_strdup(main),
                             g_ptr_array_new_with_free_func(directive_free),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                             g_ptr_array_new_with_free_func(g_free),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                             .settled = true };
    g_autofree char *folder = g_path_get_dirname(main);
    g_autoptr(GHashTable) needed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    load_file(&(Loader){ config, view, folder, needed, clock_now() }, main, NULL, false);
    return config;
}

static void config_clear(void *data)
{
    NginxConfig *config = data;
    g_free(config->main);
    g_ptr_array_unref(config->directives);
    g_hash_table_unref(config->files);
    g_ptr_array_unref(config->needs);
    g_hash_table_unref(config->stamps);
}

void nginx_config_release(NginxConfig *config)
{
    g_atomic_rc_box_release_full(config, config_clear);
}

static gboolean has_changed(void *path, void *stamp, G_GNUC_UNUSED void *data)
{
    Stamp now = stamp_now(path);
    return !stamp_same(&now, stamp);
}

NginxConfig *nginx_config_recall(const View *view, const char *main)
{
    static GMutex mutex;
    static NginxConfig *known;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&mutex);
    if (!known || !known->settled || !g_str_equal(known->main, main) ||
        g_hash_table_find(known->stamps, has_changed, NULL)) {
        g_clear_pointer(&known, nginx_config_release);
        known = nginx_config_read(view, main);
        g_ptr_array_set_size(known->directives, 0);
    }
    return g_atomic_rc_box_acquire(known);
}

/* Whether `path` matches the pattern, or as many of its folders as `path` is deep. */
static bool leads_to(const char *path, const char *pattern)
{
    if (strncmp(path, pattern, MIN(strlen(path), strcspn(pattern, WILDCARDS "\\"))) != 0)
        return false;
    const char *end = pattern;
    for (const char *slash = path; slash && *end; slash = strchr(slash + 1, '/'))
        end = strchrnul(end + 1, '/');
    g_autofree char *head = g_strndup(pattern, end - pattern);
    return g_str_equal(head, path) || fnmatch(head, path, FNM_PATHNAME | FNM_PERIOD) == 0;
}

bool nginx_config_needs(const NginxConfig *config, const char *path)
{
    for (guint i = 0; i < config->needs->len; i++)
        if (leads_to(path, config->needs->pdata[i]))
            return true;
    return false;
}
