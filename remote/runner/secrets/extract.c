#include "remote/runner/secrets/extract.h"

#include "base/dotenv.h"
#include "base/mask.h"
#include "base/text.h"

#define VALUE_LIMIT 4096

typedef enum { SECRET_NAME, HARMLESS_NAME, HARMLESS_VALUE, PAIR, URL_PASSWORD, NETRC, PGPASS, EXPRESSIONS } Expression;

/* clang-format off */
static const char *const expression_texts[EXPRESSIONS] = {
    [SECRET_NAME] = "secret|passw|passphrase|credential|(?:key|token|salt|pepper|pwd|(?<![a-z])pass|(?<![a-z])pw|auth)s?[_.-]?\\d*$",
    [HARMLESS_NAME] = "(?<![a-z])(?:path|file|dir|url|uri|name|driver|broker|table|store|guard|host|region|prefix|algo)$",
    /* Placeholders, references, and what is plainly an address or a path. */
    [HARMLESS_VALUE] = "^(?:password|passwords|changeme|localhost|production|development|database|required|disabled|"
                       "postgres|postgresql|wordpress|your[-_ ].*|put your .*|\\$\\{?\\w+\\}?|%env.*|env\\(.*|"
                       "[a-z][a-z0-9+.-]*://.*|(?:\\.{0,2}/[a-z0-9._-]+)+/?)$",
    [PAIR] = "(?<![\\w.-])([a-z_][\\w.-]{0,80}+)['\"\\]]{0,2}[ \\t]*(?:=>|[:=]|(?<=['\"]),)[ \\t]*"
             "(?|\"((?:[^\"\\\\\\n]|\\\\.)*+)\"|'((?:[^'\\\\\\n]|\\\\.)*+)'|([^\\s'\"(\\[{][^\\s(]*+)(?!\\())",
    [URL_PASSWORD] = "://[^\\s/:]*:([^\\s'\"]+)@",
    [NETRC] = "(?<!\\S)password[ \\t]+([^\\s=:]\\S*)",
    [PGPASS] = "^(?:[^:\\n]*:){4}([^\\r\\n]+)",
};
/* clang-format on */

static void *compile_expressions(G_GNUC_UNUSED void *unused)
{
    static GRegex *compiled[EXPRESSIONS];
    for (size_t i = 0; i < EXPRESSIONS; i++)
        compiled[i] = g_regex_new(expression_texts[i], G_REGEX_CASELESS | G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    return compiled;
}

static const GRegex *expression(Expression which)
{
    static GOnce once = G_ONCE_INIT;
    return ((GRegex **)g_once(&once, compile_expressions, NULL))[which];
}

static bool matches(Expression which, const char *text)
{
    return g_regex_match(expression(which), text, 0, NULL);
}

static GMatchInfo *first_match(Expression which, const char *text)
{
    GMatchInfo *match = NULL;
    g_regex_match(expression(which), text, 0, &match);
    return match;
}

static int class_of(char character)
{
    return g_ascii_isdigit(character) ? '0' : g_ascii_islower(character) ? 'a' : g_ascii_isupper(character) ? 'A' : 0;
}

/* Random text keeps switching between digits, small letters and capitals. Names do so only between words. */
static bool looks_random(const char *value)
{
    size_t letters = 0, switches = 0, run = 0, longest = 0;
    for (const char *at = value; *at; at++) {
        int now = class_of(*at);
        int before = at > value ? class_of(at[-1]) : 0;
        run = now ? run + 1 : 0;
        longest = MAX(longest, run);
        letters += now != 0;
        switches += now && before && now != before && !(before == 'A' && now == 'a');
    }
    return !strpbrk(value, " \t") &&
           ((switches >= 3 && 10 * switches >= 3 * letters) || (switches >= 5 && longest >= 20));
}

static void add_text(json_t *found, const char *text)
{
    if (text && strlen(text) >= MASK_VALUE_LEAST && strlen(text) <= VALUE_LIMIT)
        json_object_set(found, text, json_null());
}

/* Also as it appears in URLs and JSON, and without the label that Laravel puts before a key. */
static void add_secret(json_t *found, const char *value)
{
    if (strlen(value) < MASK_VALUE_LEAST || matches(HARMLESS_VALUE, value))
        return;
    g_auto(GStrv) lines = g_strsplit(value, "\n", -1);
    for (GStrv line = lines; *line; line++) {
        if (strlen(g_strstrip(*line)) < MASK_VALUE_LEAST || g_str_has_prefix(*line, "-----"))
            continue;
        const char *secret = *line + (g_str_has_prefix(*line, "base64:") ? strlen("base64:") : 0);
        g_autofree char *encoded = g_uri_escape_string(secret, NULL, false);
        g_autoptr(GString) escaped = g_string_new(secret);
        add_text(found, secret);
        add_text(found, encoded);
        g_string_replace(escaped, "\\", "\\\\", 0);
        g_string_replace(escaped, "\"", "\\\"", 0);
        add_text(found, escaped->str);
        g_string_replace(escaped, "/", "\\/", 0);
        add_text(found, escaped->str);
    }
}

static void add_setting(json_t *found, const char *key, const char *value)
{
    if (strlen(value) >= MASK_VALUE_LEAST &&
        (looks_random(value) || (matches(SECRET_NAME, key) && !matches(HARMLESS_NAME, key))))
        add_secret(found, value);
}

static void add_captures(json_t *found, Expression which, const char *text)
{
    g_autoptr(GMatchInfo) match = first_match(which, text);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *password = g_match_info_fetch(match, 1);
        g_autofree char *decoded = g_uri_unescape_string(password, NULL);
        add_secret(found, password);
        add_secret(found, decoded ?: "");
    }
}

/* The body of a key, or a file that is nothing but its secret. */
static void add_bare_lines(json_t *found, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    bool alone = g_strv_length(lines) <= 2 && (!lines[0] || !lines[1] || !*lines[1]);
    bool published = false;
    for (GStrv line = lines; *line; line++) {
        if (g_str_has_prefix(g_strstrip(*line), "-----"))
            published = g_str_has_prefix(*line, "-----BEGIN") && !strstr(*line, "PRIVATE");
        const char *equals = strchr(*line, '=');
        bool assigns = strpbrk(*line, " \t") || (equals && equals[strspn(equals, "=")]);
        if (!published && !assigns && (looks_random(*line) || (alone && !equals)))
            add_secret(found, *line);
    }
}

void extract_settings(json_t *found, const char *name, const char *text)
{
    g_autoptr(GArray) entries = dotenv_parse(text, strlen(text));
    for (guint i = 0; i < entries->len; i++) {
        const DotenvEntry *entry = &g_array_index(entries, DotenvEntry, i);
        if (!entry->problem)
            add_setting(found, entry->key, entry->value);
    }
    g_autoptr(GMatchInfo) match = first_match(PAIR, text);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *key = g_match_info_fetch(match, 1);
        g_autofree char *value = g_match_info_fetch(match, 2);
        add_setting(found, key, value ?: "");
    }
    add_captures(found, URL_PASSWORD, text);
    if (g_str_has_suffix(name, "netrc"))
        add_captures(found, NETRC, text);
    if (g_str_has_suffix(name, "pgpass"))
        add_captures(found, PGPASS, text);
    add_bare_lines(found, text);
}

static bool has_extension(const char *name, const char *const *extensions)
{
    g_autofree char *extension = g_ascii_strdown(strrchr(name, '.') ?: "", -1);
    return g_strv_contains(extensions, extension);
}

bool is_data_file(const char *name)
{
    return !has_extension(name,
                          WORDS(".php", ".js", ".mjs", ".ts", ".py", ".rb", ".go", ".sh", ".html", ".css", ".twig",
                                ".vue", ".md", ".conf", ".cnf", ".ini", ".toml", ".yml", ".yaml", ".properties"));
}

void extract_data(json_t *found, const char *name, const char *text, size_t *room)
{
    /* Short lines of these formats are mostly structure. */
    bool structured = has_extension(name, WORDS(".json", ".xml", ".sql"));
    for (const char *end = text; *text && *room > 0; text = *end ? end + 1 : end) {
        end = strchrnul(text, '\n');
        g_autofree char *line = g_strstrip(g_strndup(text, end - text));
        bool word = strspn(line, G_CSET_a_2_z G_CSET_A_2_Z) == strlen(line);
        bool rule = !strpbrk(line, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS) && g_str_is_ascii(line);
        bool telling = strchr(line, '@') || (strlen(line) >= 24 && strpbrk(line, "'\">\t"));
        if (word || rule || (structured && !telling))
            continue;
        add_text(found, line);
        *room -= MIN(*room, strlen(line));
    }
}
