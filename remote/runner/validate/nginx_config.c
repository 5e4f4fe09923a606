#include "remote/runner/validate/nginx_config.h"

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

/* A path counts as it is named, as it lies in its real folder, and as what it leads to. */
static void need(Loader *loader, const char *path)
{
    if (!g_hash_table_add(loader->needed, g_strdup(path)))
        return;
    g_autofree char *above = g_path_get_dirname(path);
    g_autofree char *folder = file_resolve(above);
    g_autofree char *name = g_path_get_basename(path);
    GPtrArray *needs = loader->config->needs;
    g_ptr_array_add(needs, g_strdup(path));
    g_ptr_array_add(needs, g_build_filename(folder, name, NULL));
    g_ptr_array_add(needs, file_resolve(path));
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
    NginxConfig *config = g_new(NginxConfig, 1);
    *config = (NginxConfig){ g_strdup(main), g_ptr_array_new_with_free_func(directive_free),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                             g_ptr_array_new_with_free_func(g_free) };
    g_autofree char *folder = g_path_get_dirname(main);
    g_autoptr(GHashTable) needed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    load_file(&(Loader){ config, view, folder, needed }, main, NULL, false);
    return config;
}

void nginx_config_free(NginxConfig *config)
{
    g_free(config->main);
    g_ptr_array_unref(config->directives);
    g_hash_table_unref(config->files);
    g_ptr_array_unref(config->needs);
    g_free(config);
}

/* Whether `path` matches the pattern, or as many of its folders as `path` is deep. */
static bool leads_to(const char *path, const char *pattern)
{
    if (strncmp(path, pattern, MIN(strlen(path), strcspn(pattern, "*?[\\"))) != 0)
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
