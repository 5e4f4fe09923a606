#include "remote/runner/job/notice.h"

#include "base/text.h"

#define FIRST_PROBLEMS 8
#define LINE_LIMIT 300
/* Longer lines are data or minified code, and not messages. */
#define MESSAGE_LIMIT 4096

enum { COLOUR, PROBLEM, ALL_CLEAR, URL, LOCAL_URL, PATTERN_COUNT };

static const char *const sources[PATTERN_COUNT] = {
    [COLOUR] = "\\x1b\\[[0-9;?]*[A-Za-z]",
    [PROBLEM] =
        "(?i:(?<![\\w/.-])(?:errors?|fatal|fail(?:ed|ures?)?|panic|traceback|denied|emerg|segmentation fault|"
        "not found|no such file|cannot|unable to)(?![\\w/-]|\\.\\w))|(?:Error|Exception)\\b|\\bERR!|^not ok |^E: |"
        "\\bE(?:ADDRINUSE|CONNREFUSED|NOENT|ACCES|NOSPC)\\b",
    [ALL_CLEAR] = "(?i)\\b(?:0|no|without) (?:syntax )?(?:errors?|fail(?:ed|ures?))\\b|"
                  "\\b(?:errors?|fail(?:ed|ures?)?)[:= ] ?0\\b",
    [URL] = "\\bhttps?://[\\w\\[][^\\s\"'<>`\\x00-\\x1f\\x7f-\\xff]*(?:[\\w/=#-])",
    [LOCAL_URL] = "^https?://(?:localhost|127\\.|0\\.0\\.0\\.0|\\[::1?\\])",
};

typedef struct {
    GRegex *patterns[PATTERN_COUNT];
    json_t *problems, *local_urls, *other_urls;
} Findings;

static char *without(const GRegex *pattern, const char *text, size_t size)
{
    return g_regex_replace_literal(pattern, text, (gssize)size, 0, "", 0, NULL) ?: g_strdup("");
}

static void find_problem(const Findings *findings, char *line)
{
    if (!g_regex_match(findings->patterns[PROBLEM], line, 0, NULL))
        return;
    g_autofree char *rest = without(findings->patterns[ALL_CLEAR], line, strlen(line));
    if (!g_regex_match(findings->patterns[PROBLEM], rest, 0, NULL))
        return;
    /* Between words, so that no secret is cut into a part that masking would miss. */
    if (strlen(g_strstrip(line)) > LINE_LIMIT)
        *((char *)memrchr(line, ' ', LINE_LIMIT) ?: line + text_boundary(line, strlen(line), LINE_LIMIT)) = '\0';
    json_add_once(findings->problems, line);
    if (json_array_size(findings->problems) > NOTICE_PROBLEMS)
        json_array_remove(findings->problems, FIRST_PROBLEMS);
}

static void find_urls(const Findings *findings, const char *line)
{
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(findings->patterns[URL], line, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *url = g_match_info_fetch(match, 0);
        bool local = g_regex_match(findings->patterns[LOCAL_URL], url, 0, NULL);
        json_t *list = local ? findings->local_urls : findings->other_urls;
        if (json_array_size(list) < NOTICE_URLS && strlen(url) <= LINE_LIMIT)
            json_add_once(list, url);
    }
}

static void examine(const Findings *findings, const char *text, size_t size)
{
    g_autofree char *line =
        memchr(text, '\x1b', size) ? without(findings->patterns[COLOUR], text, size) : g_strndup(text, size);
    if (strstr(line, "://"))
        find_urls(findings, line);
    find_problem(findings, line);
}

/* Where the next line that may be of interest starts. One search over the whole output is far quicker than one a line.
 */
static const char *next_candidate(const GRegex *any, const char *from, const char *end)
{
    g_autoptr(GMatchInfo) match = NULL;
    int start = 0;
    if (!g_regex_match_full(any, from, end - from, 0, 0, &match, NULL) ||
        !g_match_info_fetch_pos(match, 0, &start, NULL))
        return end;
    const char *line_end = memrchr(from, '\n', start);
    return line_end ? line_end + 1 : from;
}

void notice(json_t *result, const char *output, size_t size)
{
    const GRegexCompileFlags flags = G_REGEX_RAW | G_REGEX_OPTIMIZE | G_REGEX_MULTILINE;
    Findings findings = { .problems = json_array(), .local_urls = json_array(), .other_urls = json_array() };
    for (int i = 0; i < PATTERN_COUNT; i++)
        findings.patterns[i] = g_regex_new(sources[i], flags, 0, NULL);
    g_autofree char *any_source = g_strconcat("://|\\x1b|", sources[PROBLEM], NULL);
    g_autoptr(GRegex) any = g_regex_new(any_source, flags, 0, NULL);

    const char *end = output + size;
    for (const char *line = output; line < end && (line = next_candidate(any, line, end)) < end;) {
        size_t length = ((const char *)memchr(line, '\n', end - line) ?: end) - line;
        if (length <= MESSAGE_LIMIT)
            examine(&findings, line, length);
        line += MIN(length + 1, (size_t)(end - line));
    }
    FOR_JSON(url, findings.other_urls)
        if (json_array_size(findings.local_urls) < NOTICE_URLS)
            json_array_append(findings.local_urls, url);
    json_object_set_new(result, "problems", findings.problems);
    json_object_set_new(result, "urls", findings.local_urls);
    json_decref(findings.other_urls);
    for (int i = 0; i < PATTERN_COUNT; i++)
        g_regex_unref(findings.patterns[i]);
}
