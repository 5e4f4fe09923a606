#include "gateway/tools/read/content.h"

/* Whoever asks for more matches than a usual page holds gets the room for them. */
#define USUAL_RESULTS 100

/* An empty answer is taken for "it is not there", so it says what was not looked for. */
static void explain_silence(const Call *call, json_t *result)
{
    const char *pattern = arg_text(call, "pattern");
    bool meant_as_regex = !arg_flag(call, "regex") && (strpbrk(pattern, "|\\^") || strstr(pattern, ".*"));
    g_autofree char *note = g_strconcat(
        meant_as_regex ? "The pattern was taken as plain text; pass regex: true for a regular expression. " : "",
        field_flag(result, "skipped_ignored")
            ? "What .gitignore lists was left out; pass include_ignored: true to search it."
            : "",
        NULL);
    if (*note)
        field_set_text(result, "note", g_strchomp(note));
}

static json_t *file_search(Call *call, GError **error)
{
    json_auto_t *request = json_copy(call->args);
    if (arg_int(call, "max_results", 0) > USUAL_RESULTS) {
        field_set_int(request, "max_bytes", CONTENT_BYTES_LIMIT);
        call->budget += CONTENT_BYTES_LIMIT;
    }
    json_t *result = call_read(call, "file_search", request, NULL, NULL, error);
    if (field_flag(result, "timed_out"))
        field_set_text(result, "more",
                       "Time ran out before all was searched, so matches may be missing. Narrow `path` or `glob`.");
    else if (field_flag(result, "truncated"))
        field_set_text(result, "more",
                       "There are more matches. Narrow the search, or call again with the same arguments and this "
                       "`cursor`.");
    else if (result && json_array_size(json_object_get(result, "matches")) == 0)
        explain_silence(call, result);
    return result;
}

const Tool tool_file_search = {
    .name = "file_search",
    .title = "Search in files",
    .summary = "Find lines holding a text (or, with `regex`, a PCRE pattern) in a folder or file. Skips binaries, "
               "secret files and what .gitignore lists.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST,
    .params = PARAMS(
        { "pattern", PARAM_TEXT, REQUIRED, "The text to find within a line." },
        { "path", PARAM_TEXT, OPTIONAL, "The folder or file (the working folder)." },
        { "regex", PARAM_FLAG, OPTIONAL, "Take the pattern as a PCRE2 regular expression." },
        { "ignore_case", PARAM_FLAG, OPTIONAL, "Match either case." },
        { "glob", PARAM_TEXT, OPTIONAL, "Only files that match this gitignore pattern; after ! those that do not." },
        { "context", PARAM_INT, OPTIONAL, "Lines to show before and after each match.", .most = 30 },
        { "max_results", PARAM_INT, OPTIONAL, "The most matches to return (100).", .least = 1, .most = 10000 },
        { "include_ignored", PARAM_FLAG, OPTIONAL, "Also search what .gitignore lists." },
        { "cursor", PARAM_TEXT, OPTIONAL, "From the previous page." }),
    .run = file_search,
};
