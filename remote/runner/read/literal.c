#include "remote/runner/read/literal.h"

#include <stdbool.h>

/* The last character of the item that starts at `at`, or NULL for syntax that is not understood here. */
static const char *end_of_item(const char *at)
{
    if (at[0] == '\\')
        return g_ascii_ispunct(at[1]) || (at[1] && strchr("wWdDsSbBhHt ", at[1])) ? at + 1 : NULL;
    if (at[0] == '(')
        return at[1] == '*' || (at[1] == '?' && at[2] != ':') ? NULL : at;
    if (at[0] == '{')
        return at + strspn(at + 1, "0123456789, ");
    if (at[0] != '[')
        return at;
    at += at[1] == '^' ? 2 : 1;
    for (const char *first = at; at && *at && *at != '['; at++) {
        if (*at == ']' && at != first)
            return at;
        if (*at == '\\' && !(at = end_of_item(at)))
            break;
    }
    return NULL;
}

GStrv literals_required_by(const char *regex)
{
    g_autoptr(GStrvBuilder) literals = g_strv_builder_new();
    g_autoptr(GString) best = g_string_new(NULL);
    g_autoptr(GString) run = g_string_new(NULL);
    int depth = 0;
    for (const char *at = regex;; at++) {
        const char *end = end_of_item(at);
        if (!end)
            return NULL;
        depth += (*at == '(') - (*at == ')');
        bool plain = *at == '\\' ? !g_ascii_isalpha(*end) : g_ascii_isprint(*at) && !strchr("^$.[|()?*+{}", *at);
        if (plain && depth == 0) {
            g_string_append_c(run, *end);
        } else {
            if (*at && strchr("?*{", *at) && run->len > 0)
                g_string_truncate(run, run->len - 1);
            if (run->len > best->len)
                g_string_assign(best, run->str);
            g_string_truncate(run, 0);
        }
        if (!*at || (*at == '|' && depth == 0)) {
            g_strv_builder_add(literals, best->str);
            g_string_truncate(best, 0);
        }
        if (!*at)
            return g_strv_builder_end(literals);
        at = end;
    }
}
