#include "remote/db/appenv.h"

#include "base/dotenv.h"

/* Each line can double a value by naming it twice. */
#define VALUE_BYTES_MAX 65536
#define ALL_VALUES_BYTES_MAX ((size_t)8 << 20)

const char *const env_dialect_names[] = { "auto",        "phpdotenv", "symfony",   "node",
                                          "node-expand", "compose",   "wordpress", NULL };

enum {
    HASH_ENDS = 1 << 0,      /* a#b is a */
    BARE_BLANKS = 1 << 1,    /* a b needs no quotes */
    COLON = 1 << 2,          /* K: v */
    BRACES = 1 << 3,         /* ${A} is expanded */
    DOLLAR = 1 << 4,         /* so are $A and ${A:-default}, and what is unset is empty */
    DOUBLE_DOLLAR = 1 << 5,  /* $$ is $ */
    EXPAND_SINGLE = 1 << 6,  /* single quotes do not stop that */
    UNESCAPES = 1 << 7,      /* an escaped quote or backslash loses its backslash */
    STRICT_ESCAPES = 1 << 8, /* any other escape is an error */
    ESCAPED_SINGLE = 1 << 9, /* 'a\'b' is one value */
    BACKTICKS = 1 << 10,     /* they quote, and a quote that is never closed is text */
};

static const unsigned habits[] = {
    [ENV_PHP] = HASH_ENDS | BRACES | UNESCAPES | STRICT_ESCAPES,
    [ENV_SYMFONY] = BRACES | DOLLAR | UNESCAPES,
    [ENV_NODE] = HASH_ENDS | BARE_BLANKS | COLON | ESCAPED_SINGLE | BACKTICKS,
    [ENV_NODE_EXPAND] = HASH_ENDS | BARE_BLANKS | COLON | ESCAPED_SINGLE | BACKTICKS | BRACES | DOLLAR | EXPAND_SINGLE,
    [ENV_COMPOSE] = BARE_BLANKS | COLON | BRACES | DOLLAR | DOUBLE_DOLLAR | UNESCAPES | ESCAPED_SINGLE,
};

typedef struct {
    unsigned habits;
    const json_t *earlier;
    char quote; /* or 0 */
    const char *at, *end;
    GString *value;
} Reader;

static bool expands(const Reader *reader)
{
    return (reader->habits & BRACES) && (reader->quote != '\'' || (reader->habits & EXPAND_SINGLE));
}

static bool read_escape(Reader *reader)
{
    char next = reader->at[1];
    bool in_double = reader->quote == '"';
    bool quoting = next == reader->quote || (in_double && strchr("\\$", next));
    bool known =
        (quoting && (reader->habits & UNESCAPES)) || (next == '$' && (reader->habits & DOLLAR) && expands(reader));
    if (in_double && strchr("nr", next)) {
        next = next == 'n' ? '\n' : '\r';
        known = true;
    }
    g_string_append_c(reader->value, known ? next : '\\');
    reader->at += known ? 2 : 1;
    return known || !in_double || !(reader->habits & STRICT_ESCAPES);
}

/* False if the dollar sign starts no reference. */
static bool read_reference(Reader *reader)
{
    bool braced = reader->at[1] == '{';
    const char *name = reader->at + 1 + braced, *after = name;
    while (after < reader->end &&
           (g_ascii_isalpha(*after) || *after == '_' || (after > name && g_ascii_isdigit(*after))))
        after++;
    const char *close = braced ? memchr(after, '}', reader->end - after) : after;
    if (after == name || !close)
        return false;
    g_autofree char *key = g_strndup(name, after - name);
    const char *known = field_text(reader->earlier, key);
    if (!(reader->habits & DOLLAR) && (!braced || !known || close != after))
        return false;
    bool even_if_empty = close > after && *after == ':';
    const char *fallback = after + even_if_empty;
    if (fallback < close && strchr("-=", *fallback) && (!known || (even_if_empty && !*known)))
        g_string_append_len(reader->value, fallback + 1, close - fallback - 1);
    else
        g_string_append(reader->value, known ?: "");
    reader->at = close + braced;
    return true;
}

/* Narrows the reader to what the quotes hold, or to the bare value. */
static bool find_bounds(Reader *reader, const DotenvEntry *entry, const char *text)
{
    const char *start = text + entry->start;
    if (*start == '"' || *start == '\'' || (*start == '`' && (reader->habits & BACKTICKS))) {
        const char *close = start + 1;
        while (*close && *close != *start)
            close += *close == '\\' && close[1] && (*start == '"' || (reader->habits & ESCAPED_SINGLE)) ? 2 : 1;
        if (*close && strchr("#\r\n", close[1 + strspn(close + 1, " \t")])) {
            reader->quote = *start;
            reader->at = start + 1;
            reader->end = close;
            return true;
        }
        if (!(reader->habits & BACKTICKS))
            return false;
    }
    size_t size = entry->problem ? strcspn(start, "\r\n") : entry->end - entry->start;
    const char *hash = reader->habits & HASH_ENDS ? memchr(start, '#', size) : NULL;
    size = hash ? (size_t)(hash - start) : size;
    /* What is left of a URL that is cut inside its password would pass for a host and port, and be shown. */
    if (size > 0 && start[size] == '#' && start[size - 1] != ' ' && g_strstr_len(start, (gssize)size, "://") &&
        memchr(start + size, '@', strcspn(start + size, " \t\r\n")))
        return false;
    reader->at = start;
    reader->end = start + size;
    return (reader->habits & BARE_BLANKS) || !(memchr(start, ' ', size) || memchr(start, '\t', size));
}

static json_t *read_value(unsigned habit, const json_t *earlier, const DotenvEntry *entry, const char *text)
{
    g_autoptr(GString) value = g_string_new(NULL);
    Reader reader = { habit, earlier, .value = value };
    if (!entry->start || !find_bounds(&reader, entry, text))
        return json_null();
    while (reader.at < reader.end) {
        bool more = reader.at + 1 < reader.end, dollar = expands(&reader) && more && *reader.at == '$';
        if (*reader.at == '\\' && more) {
            if (!read_escape(&reader))
                return json_null();
        } else if (dollar && reader.at[1] == '$' && (habit & DOUBLE_DOLLAR)) {
            g_string_append_c(value, '$');
            reader.at += 2;
        } else if (!dollar || !read_reference(&reader)) {
            g_string_append_c(value, *reader.at++);
        }
        if (value->len > VALUE_BYTES_MAX)
            return json_null();
    }
    return json_string(value->str) ?: json_null();
}

static json_t *read_dotenv(EnvDialect dialect, const char *saved)
{
    g_auto(GStrv) lines = g_strsplit(saved, "\r\n", -1);
    g_autofree char *given = g_strjoinv("\n", lines);
    g_autoptr(GRegex) colon = g_regex_new("^([ \\t]*[\\w.-]+):[ \\t]", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autofree char *text =
        habits[dialect] & COLON ? g_regex_replace(colon, given, -1, 0, "\\1=", 0, NULL) : g_strdup(given);
    g_autoptr(GArray) entries = dotenv_parse(text, strlen(text));
    json_t *values = json_object();
    size_t total = 0;
    for (guint i = 0; i < entries->len; i++) {
        const DotenvEntry *entry = &g_array_index(entries, DotenvEntry, i);
        if (!entry->key)
            continue;
        json_t *value = total < ALL_VALUES_BYTES_MAX ? read_value(habits[dialect], values, entry, text) : json_null();
        total += json_string_length(value);
        json_object_set_new(values, entry->key, value);
    }
    return values;
}

static json_t *read_by_agreement(const char *text)
{
    json_t *agreed = json_object();
    for (EnvDialect dialect = ENV_PHP; dialect <= ENV_COMPOSE; dialect++) {
        json_auto_t *values = read_dotenv(dialect, text);
        const char *key;
        json_t *value;
        json_object_foreach(values, key, value) {
            const json_t *other = json_object_get(agreed, key);
            if (!other || json_is_null(other))
                json_object_set(agreed, key, value);
            else if (!json_is_null(value) && !json_equal(other, value))
                json_object_set_new(agreed, key, json_false());
        }
    }
    return agreed;
}

static json_t *php_value(const char *literal)
{
    if (!literal || !*literal)
        return json_null();
    if (g_ascii_isdigit(*literal))
        return json_string(literal);
    g_autoptr(GString) value = g_string_new(NULL);
    for (const char *at = literal + 1; at[1]; at++) {
        if (*literal == '"' && *at == '$' && (g_ascii_isalpha(at[1]) || strchr("_{", at[1])))
            return json_null();
        if (*at == '\\' && strchr(*literal == '"' ? "\"\\$" : "'\\", at[1]))
            at++;
        g_string_append_c(value, *at);
    }
    return json_string(value->str) ?: json_null();
}

#define PHP_STRING "'(?:[^'\\\\]|\\\\.)*+'|\"(?:[^\"\\\\]|\\\\.)*+\""

/* Comments and other strings are matched too, so that a definition inside one is passed over. The first one counts. */
static json_t *read_wordpress(const char *text)
{
    g_autoptr(GRegex) pattern =
        g_regex_new("/\\*.*?\\*/|(?://|#)[^\\n]*|" PHP_STRING
                    "|\\bdefine\\s*\\(\\s*['\"](\\w+)['\"]\\s*,\\s*(?:(" PHP_STRING "|\\d+)\\s*,?\\s*\\))?",
                    G_REGEX_DOTALL | G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    json_t *values = json_object();
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(pattern, text, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *key = g_match_info_fetch(match, 1), *literal = g_match_info_fetch(match, 2);
        if (key && *key && !json_object_get(values, key))
            json_object_set_new(values, key, php_value(literal));
    }
    return values;
}

AppEnv *app_env_parse(const char *path, EnvDialect dialect, const char *text, size_t size)
{
    g_autofree char *whole = g_strndup(text ?: "", size);
    AppEnv *env = g_new(AppEnv, 1);
    *env = (AppEnv){ g_strdup(path), dialect,
                     dialect == ENV_WORDPRESS ? read_wordpress(whole)
                     : dialect == ENV_UNKNOWN ? read_by_agreement(whole)
                                              : read_dotenv(dialect, whole) };
    return env;
}

void app_env_free(AppEnv *env)
{
    g_free(env->path);
    json_decref(env->values);
    g_free(env);
}

bool app_env_get(const AppEnv *env, const char *key, const char **ret_value, GError **error)
{
    const json_t *value = json_object_get(env->values, key);
    if (json_is_false(value))
        return fail(error, JISR_ERROR_INVALID,
                    "%s in %s holds a #, $, backslash or backtick that applications read in different ways. The owner "
                    "must set the host's APP_DIALECT to phpdotenv, symfony, node, node-expand or compose.",
                    key, env->path);
    if (json_is_null(value) && env->dialect == ENV_WORDPRESS)
        return fail(error, JISR_ERROR_INVALID,
                    "%s in %s is computed, and Jisr runs no PHP. The owner must set the host's APP_ENV to the .env "
                    "file that holds the values.",
                    key, env->path);
    if (json_is_null(value))
        return fail(error, JISR_ERROR_INVALID,
                    "%s in %s is not a value that its dialect (%s) accepts. Look at its quotes, blanks, backslashes "
                    "and any #, or correct the host's APP_DIALECT setting.",
                    key, env->path, env_dialect_names[env->dialect]);
    const char *text = json_string_value(value);
    bool laravel = text && env->dialect == ENV_PHP;
    if (laravel && (!g_ascii_strcasecmp(text, "null") || !g_ascii_strcasecmp(text, "(null)")))
        text = NULL;
    else if (laravel && (!g_ascii_strcasecmp(text, "empty") || !g_ascii_strcasecmp(text, "(empty)")))
        text = "";
    *ret_value = text;
    return true;
}
