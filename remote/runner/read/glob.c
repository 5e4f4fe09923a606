#include "remote/runner/read/glob.h"

#define GLOB_LENGTH_LIMIT 4096

/* Expands the first innermost pair of braces, and recurses on each outcome. */
static bool add_choices(Glob *glob, const char *text, unsigned *room)
{
    const char *close = strchr(text, '}');
    const char *open = close ? memrchr(text, '{', close - text) : NULL;
    if (!open || !memchr(open, ',', close - open)) {
        const char *body = text + (text[0] == '!');
        patterns_add(text[0] == '!' ? glob->unwanted : glob->wanted, body + g_str_has_prefix(body, "./"));
        return (*room)-- > 0;
    }
    g_autofree char *inside = g_strndup(open + 1, close - open - 1);
    g_auto(GStrv) choices = g_strsplit(inside, ",", -1);
    for (char **choice = choices; *choice; choice++) {
        g_autofree char *one = g_strdup_printf("%.*s%s%s", (int)(open - text), text, *choice, close + 1);
        if (!add_choices(glob, one, room))
            return false;
    }
    return true;
}

bool glob_parse(Glob *glob, const char *text, GError **error)
{
    *glob = (Glob){ patterns_new(PATTERNS_EXACT_CASE), patterns_new(PATTERNS_EXACT_CASE) };
    unsigned room = GLOB_CHOICE_LIMIT;
    if (text && (strlen(text) > GLOB_LENGTH_LIMIT || !add_choices(glob, text, &room)))
        return fail(error, JISR_ERROR_TOO_LARGE, "A glob may have %d bytes and %d choices. Use a simpler one.",
                    GLOB_LENGTH_LIMIT, GLOB_CHOICE_LIMIT);
    return true;
}

void glob_clear(Glob *glob)
{
    g_clear_pointer(&glob->wanted, patterns_free);
    g_clear_pointer(&glob->unwanted, patterns_free);
}

bool glob_prunes(const Glob *glob, const char *path, bool is_folder)
{
    return patterns_match(glob->unwanted, path, is_folder) == MATCH_LISTED;
}

bool glob_wants(const Glob *glob, const char *path, bool is_folder)
{
    return patterns_are_empty(glob->wanted) || patterns_cover(glob->wanted, path, is_folder);
}
