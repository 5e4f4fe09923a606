#include "remote/runner/access/patterns.h"

#include <fnmatch.h>

#define WILDCARDS "*?[]\\"

typedef struct {
    GStrv steps;      /* one glob for each path component, or "**" */
    const char *last; /* the step that the entry's own name must fit */
    /* The length of `last`, and of the plain text at its two ends, which rules out most names at a glance. */
    size_t size, head, tail;
    bool anchored, folders_only, excepts;
} Pattern;

struct Patterns {
    GArray *list;
    bool any_case, span_folders;
};

static void pattern_clear(void *pattern)
{
    g_strfreev(((Pattern *)pattern)->steps);
}

Patterns *patterns_new(PatternsCase letter_case)
{
    Patterns *patterns = g_new0(Patterns, 1);
    patterns->list = g_array_new(false, false, sizeof(Pattern));
    patterns->any_case = letter_case == PATTERNS_ANY_CASE;
    g_array_set_clear_func(patterns->list, pattern_clear);
    return patterns;
}

void patterns_free(Patterns *patterns)
{
    if (patterns)
        g_array_unref(patterns->list);
    g_free(patterns);
}

static bool spans_any_depth(const char *step)
{
    return step[0] == '*' && step[1] == '*' && !step[strspn(step, "*")];
}

/* Spaces at the end do not count unless a backslash keeps them. */
static size_t significant_length(const char *line)
{
    size_t length = 0;
    for (size_t i = 0; line[i]; i++) {
        bool escaped = line[i] == '\\' && line[i + 1];
        i += escaped;
        if (escaped || line[i] != ' ')
            length = i + 1;
    }
    return length;
}

void patterns_add(Patterns *patterns, const char *line)
{
    Pattern pattern = { .excepts = line[0] == '!' };
    size_t length = significant_length(line + pattern.excepts);
    pattern.folders_only = length > 0 && line[pattern.excepts + length - 1] == '/';
    length -= pattern.folders_only;
    g_autofree char *text = g_strndup(line + pattern.excepts, length);
    const char *body = text + (text[0] == '/');
    if (line[0] == '#' || !body[0])
        return;

    /* A final "**" stands for at least one component. */
    const char *slash = strrchr(text, '/');
    g_autofree char *whole = g_strconcat(body, slash && spans_any_depth(slash + 1) ? "/*" : "", NULL);
    pattern.anchored = slash != NULL;
    pattern.steps = g_strsplit(whole, "/", -1);
    pattern.last = pattern.steps[g_strv_length(pattern.steps) - 1];
    pattern.size = strlen(pattern.last);
    pattern.head = strcspn(pattern.last, WILDCARDS);
    while (pattern.head + pattern.tail < pattern.size &&
           !strchr(WILDCARDS, pattern.last[pattern.size - pattern.tail - 1]))
        pattern.tail++;
    patterns->span_folders |= pattern.anchored;
    g_array_append_val(patterns->list, pattern);
}

void patterns_add_lines(Patterns *patterns, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text + (g_str_has_prefix(text, "\xEF\xBB\xBF") ? 3 : 0), "\n", -1);
    for (char **line = lines; *line; line++) {
        if (g_str_has_suffix(*line, "\r"))
            (*line)[strlen(*line) - 1] = '\0';
        patterns_add(patterns, *line);
    }
}

bool patterns_are_empty(const Patterns *patterns)
{
    return patterns->list->len == 0;
}

bool patterns_span_folders(const Patterns *patterns)
{
    return patterns->span_folders;
}

static inline bool same_text(const char *a, const char *b, size_t size, bool any_case)
{
    for (size_t i = 0; i < size; i++)
        if (a[i] != b[i] && !(any_case && (a[i] ^ b[i]) == 0x20 && g_ascii_isalpha(a[i])))
            return false;
    return true;
}

static inline bool name_fits(const Pattern *pattern, const char *name, size_t size, bool any_case)
{
    size_t plain = pattern->head + pattern->tail;
    if (size < plain || !same_text(pattern->last, name, pattern->head, any_case) ||
        !same_text(pattern->last + pattern->size - pattern->tail, name + size - pattern->tail, pattern->tail, any_case))
        return false;
    if (plain == pattern->size)
        return size == plain;
    if (plain + 1 == pattern->size && pattern->last[pattern->head] == '*')
        return true;
    return fnmatch(pattern->last, name, any_case ? FNM_CASEFOLD : 0) == 0;
}

/* On a mismatch only the latest "**" takes one more component, which is enough and bounds the work. */
static bool steps_fit(char **step, char **part, bool any_case)
{
    char **retry_step = NULL;
    char **retry_part = NULL;
    while (*part) {
        if (*step && spans_any_depth(*step)) {
            retry_step = ++step;
            retry_part = part;
        } else if (*step && fnmatch(*step, *part, any_case ? FNM_CASEFOLD : 0) == 0) {
            step++;
            part++;
        } else if (retry_step) {
            step = retry_step;
            part = ++retry_part;
        } else {
            return false;
        }
    }
    return !*step;
}

Match patterns_match_under(const Patterns *patterns, const char *prefix, const char *path, bool is_folder)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    size_t size = strlen(name);
    g_auto(GStrv) parts = NULL;
    for (guint i = patterns->list->len; i-- > 0;) {
        const Pattern *pattern = &g_array_index(patterns->list, Pattern, i);
        if ((pattern->folders_only && !is_folder) || !name_fits(pattern, name, size, patterns->any_case))
            continue;
        if (pattern->anchored && !parts) {
            g_autofree char *whole = g_strconcat(prefix, path, NULL);
            parts = g_strsplit(whole, "/", -1);
        }
        if (!pattern->anchored || steps_fit(pattern->steps, parts, patterns->any_case))
            return pattern->excepts ? MATCH_EXCEPTED : MATCH_LISTED;
    }
    return MATCH_NONE;
}

Match patterns_match(const Patterns *patterns, const char *path, bool is_folder)
{
    return patterns_match_under(patterns, "", path, is_folder);
}

bool patterns_cover(const Patterns *patterns, const char *path, bool is_folder)
{
    g_autofree char *above = g_strdup(path);
    for (char *slash = strchr(above, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (patterns_match(patterns, above, true) == MATCH_LISTED)
            return true;
        *slash = '/';
    }
    return patterns_match(patterns, path, is_folder) == MATCH_LISTED;
}
