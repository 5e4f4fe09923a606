#include "chain/scope.h"

#include "base/text.h"
#include "chain/engine.h"
#include "chain/limits.h"

typedef enum {
    UNDOABLE = 1 << 0,
    SECRETS = 1 << 1, /* what it runs can read hidden files and reach the database */
    IS_PATH = 1 << 2,
    COMMANDS = 1 << 3, /* it runs commands, which may write under the scope's paths */
} KindFlags;

typedef struct {
    const char *word;  /* the whole entry, or its start if a value follows */
    const char *value; /* the value's placeholder, or NULL */
    KindFlags flags;
    const char *meaning; /* with the placeholder where the value belongs */
    /* Whether a needed value lies within a granted one. Without it, they must be equal. */
    bool (*covers)(const char *needed, const char *granted);
    /* Bytes that the value may not hold, because they would suggest a pattern or a list that it is not. */
    const char *barred;
} Kind;

static bool has_prefix(const char *needed, const char *granted)
{
    return g_str_has_prefix(needed, granted);
}

static bool same_host(const char *needed, const char *granted)
{
    return g_ascii_strcasecmp(needed, granted) == 0;
}

static size_t unit_length(const char *unit)
{
    return strlen(unit) - (g_str_has_suffix(unit, ".service") ? strlen(".service") : 0);
}

static bool same_unit(const char *needed, const char *granted)
{
    return unit_length(needed) == unit_length(granted) && strncmp(needed, granted, unit_length(needed)) == 0;
}

static const Kind kinds[] = {
    { "path:", "PATH", UNDOABLE | IS_PATH, "Create, change and delete files at or under PATH.", path_within, "*" },
    { "table:", "NAME", UNDOABLE, "Insert, change and delete rows of the database table NAME.", NULL, "*," },
    { "redis:", "PREFIX", UNDOABLE, "Change and delete the Redis keys that start with \"PREFIX\".", has_prefix, "*" },
    { "shell", NULL, UNDOABLE | SECRETS | COMMANDS,
      "Run commands that can change files only under the listed paths. They can read secrets, use the network and "
      "reach the database. What they change in caches, logs, sessions, node_modules and vendor is not saved." },
    { "agent", NULL, UNDOABLE | SECRETS | COMMANDS,
      "Run a coding agent on the server that can change files only under the listed paths. It can read secrets, use "
      "the network and reach the database." },
    { "service:", "UNIT", 0, "Start, stop, restart and reload the service UNIT.", same_unit, "*, " },
    { "container:", "NAME", 0, "Start, stop and restart the container NAME.", NULL, "*, " },
    { "exec:", "NAME", SECRETS, "Run any command in the container NAME, or create it anew, with no backup.", NULL,
      "*, " },
    { "url:", "HOST", 0, "Send web requests to HOST, including ones that carry data there or change it.", same_host,
      "*, /@?#" },
    { "git:push", NULL, 0, "Push commits to a remote repository." },
    { "shell:unconfined", NULL, SECRETS | COMMANDS,
      "Run any command with no confinement. It can read and change all that the SSH account can, and only the listed "
      "paths are saved first." },
    { "db:irreversible", NULL, 0, "Run SQL that cannot be undone row by row, such as DROP, ALTER and TRUNCATE." },
    { "db:skip-backup", NULL, 0, "Go ahead without first saving a dump of the database." },
    { "discard:", "PATH", IS_PATH, "Delete or empty PATH for good, with no backup.", NULL, "*" },
    { 0 },
};

static const Kind *kind_of(const char *entry)
{
    for (const Kind *kind = kinds; kind->word; kind++)
        if (kind->value ? g_ascii_strncasecmp(entry, kind->word, strlen(kind->word)) == 0
                        : g_ascii_strcasecmp(entry, kind->word) == 0)
            return kind;
    return NULL;
}

static const char *value_of(const Kind *kind, const char *entry)
{
    return entry + strlen(kind->word);
}

static bool refuse_entry(const char *entry, const char *why, GError **error)
{
    g_autoptr(GString) forms = g_string_new(NULL);
    for (const Kind *kind = kinds; kind->word; kind++)
        g_string_append_printf(forms, "%s%s%s", forms->len ? ", " : "", kind->word, kind->value ?: "");
    g_autofree char *shown = text_shorten(entry, 200);
    return fail(error, JISR_ERROR_INVALID, "The scope entry \"%s\" %s. The forms are: %s.", shown, why, forms->str);
}

static bool has_control(const char *text)
{
    for (; *text; text++)
        if (g_ascii_iscntrl(*text))
            return true;
    return false;
}

static void add_entry(json_t *scope, const Kind *kind, const char *value)
{
    g_autofree char *entry = g_strconcat(kind->word, value, NULL);
    if (!json_has_text(scope, entry))
        json_array_append_new(scope, json_string(entry));
}

static bool parse_entry(json_t *scope, const char *given, GError **error)
{
    if (!check_size("A scope entry", given, SCOPE_ENTRY_BYTES_MAX, error))
        return false;
    g_autofree char *entry = g_strstrip(g_strdup(given));
    const Kind *kind = kind_of(entry);
    if (!kind)
        return refuse_entry(entry, "is of no known kind", error);
    const char *value = g_strchug(entry + strlen(kind->word));
    /* An empty prefix is the one way to name every key. */
    if (kind->value && !*value && kind->covers != has_prefix)
        return refuse_entry(entry, "names nothing", error);
    if (has_control(value))
        return refuse_entry(entry, "holds a control character", error);
    const char *barred = strpbrk(value, kind->barred ?: "");
    if (barred) {
        g_autofree char *why = g_strdup_printf("holds '%c', but must give one plain %s", *barred, kind->value);
        return refuse_entry(entry, why, error);
    }
    add_entry(scope, kind, value);
    return true;
}

json_t *scope_parse(const json_t *entries, GError **error)
{
    if (json_array_size(entries) > SCOPE_ENTRIES_MAX)
        return fail_null(error, JISR_ERROR_TOO_LARGE, "A scope holds at most %d entries. Name folders, not each file.",
                         SCOPE_ENTRIES_MAX);
    json_auto_t *scope = json_array();
    FOR_TEXT(entry, entries)
        if (!parse_entry(scope, entry, error))
            return NULL;
    return g_steal_pointer(&scope);
}

json_t *scope_paths(const json_t *scope)
{
    json_t *paths = json_array();
    FOR_TEXT(entry, scope) {
        const Kind *kind = kind_of(entry);
        if (kind->flags & IS_PATH)
            json_array_append_new(paths, json_string(value_of(kind, entry)));
    }
    return paths;
}

json_t *scope_pin(const json_t *scope, const json_t *physical, GError **error)
{
    json_auto_t *pinned = json_array();
    size_t used = 0;
    FOR_TEXT(entry, scope) {
        const Kind *kind = kind_of(entry);
        const char *value = value_of(kind, entry);
        if (kind->flags & IS_PATH) {
            value = json_string_value(json_array_get(physical, used++));
            if (!value || *value != '/' || strlen(value) > SCOPE_ENTRY_BYTES_MAX)
                return fail_null(error, JISR_ERROR_FAILED, "The host gave no physical path for \"%s\".", entry);
        }
        add_entry(pinned, kind, value);
    }
    return g_steal_pointer(&pinned);
}

bool scope_covers(const json_t *scope, const char *entry)
{
    const Kind *kind = kind_of(entry);
    if (!kind)
        return false;
    g_autofree char *needed =
        kind->flags & IS_PATH ? g_canonicalize_filename(value_of(kind, entry), "/") : g_strdup(value_of(kind, entry));
    FOR_TEXT(granted, scope)
        if (kind_of(granted) == kind && (kind->covers ? kind->covers(needed, value_of(kind, granted))
                                                      : g_str_equal(needed, value_of(kind, granted))))
            return true;
    return false;
}

bool scope_entry_runs_commands(const char *entry)
{
    const Kind *kind = kind_of(entry);
    return kind && kind->flags & COMMANDS;
}

static json_t *explain(const Kind *kind, const char *entry)
{
    g_autoptr(GString) meaning = g_string_new(kind->meaning);
    if (kind->value && !*value_of(kind, entry))
        g_string_assign(meaning, "Change and delete every Redis key.");
    else if (kind->value)
        g_string_replace(meaning, kind->value, value_of(kind, entry), 1);
    return json_pack("{s:s,s:s,s:b,s:b}", "entry", entry, "meaning", meaning->str, "undoable", kind->flags & UNDOABLE,
                     "secrets", kind->flags & SECRETS);
}

json_t *scope_explain(const json_t *scope)
{
    json_t *explained = json_array();
    FOR_TEXT(entry, scope)
        json_array_append_new(explained, explain(kind_of(entry), entry));
    return explained;
}
