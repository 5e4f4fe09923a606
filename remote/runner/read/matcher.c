/* A whole block is matched at once, which is many times quicker than line by line. A match that runs over the end of
 * its line is then tried again on that line alone. */
#include "remote/runner/read/matcher.h"

#include "remote/runner/read/literal.h"

#include <pcre2.h>

#define LITERAL_LIMIT 6
#define USEFUL_LITERAL_BYTES 3
#define UNICODE (PCRE2_UTF | PCRE2_MATCH_INVALID_UTF)
#define STEP_LIMIT 2000000
#define JIT_STACK_BYTES ((size_t)8 << 20)
#define HEAP_LIMIT_KIB 65536
/* PCRE2 counts steps afresh at each starting point, so the deadline is looked at after this many of those. */
#define SLICE_BYTES 8192

struct Pattern {
    pcre2_code *code;
    pcre2_code *required[LITERAL_LIMIT + 1]; /* texts of which each match holds one, if any are known */
    Mask *mask;
    bool regex;
    bool by_line; /* it looks beyond what it matches, and must not see the neighbouring lines */
};

struct Matcher {
    const Pattern *pattern;
    const Deadline *deadline;
    pcre2_match_data *data;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
};

static bool looks_around(const char *regex)
{
    static const char *const signs[] = { "(?=", "(?!", "(?<", "(?>", "(*", "\\A", "\\Z", "\\z",
                                         "\\G", "\\K", "*+",  "++",  "?+", "}+",  "(?-", "(?^" };
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (strstr(regex, signs[i]))
            return true;
    return false;
}

static pcre2_code *compile(const char *text, guint32 options, GError **error)
{
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    pcre2_set_newline(context, PCRE2_NEWLINE_ANYCRLF);
    int problem = 0;
    size_t offset = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, options, &problem, &offset, context);
    pcre2_compile_context_free(context);
    if (!code) {
        PCRE2_UCHAR message[256];
        pcre2_get_error_message(problem, message, sizeof message);
        return fail_null(error, JISR_ERROR_INVALID,
                         "The pattern is not a regular expression: %s, at byte %zu. Correct it, or pass regex: false "
                         "to look for the text as it is.",
                         message, offset);
    }
    /* Where executable memory is denied, the interpreter takes over. */
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    return code;
}

static bool are_useful(GStrv literals)
{
    for (size_t i = 0; literals && literals[i]; i++)
        if (i == LITERAL_LIMIT || strlen(literals[i]) < USEFUL_LITERAL_BYTES)
            return false;
    return literals != NULL;
}

Pattern *pattern_new(const char *text, bool regex, bool ignore_case, Mask *mask, GError **error)
{
    if (!*text || strlen(text) > PATTERN_BYTES_LIMIT || strchr(text, '\n'))
        return fail_null(error, JISR_ERROR_INVALID,
                         "The pattern must be one line of 1 to %d bytes, since lines are matched one at a time.",
                         PATTERN_BYTES_LIMIT);
    guint32 options =
        regex ? PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C | PCRE2_USE_OFFSET_LIMIT | PCRE2_UCP : PCRE2_LITERAL;
    if (regex || !g_str_is_ascii(text))
        options |= UNICODE;
    if (ignore_case)
        options |= PCRE2_CASELESS;
    pcre2_code *code = compile(text, options, error);
    if (!code)
        return NULL;
    g_auto(GStrv) literals = regex ? literals_required_by(text) : NULL;
    Pattern *pattern = g_new(Pattern, 1);
    *pattern =
        (Pattern){ .code = code, .mask = mask_acquire(mask), .regex = regex, .by_line = regex && looks_around(text) };
    for (size_t i = 0; are_useful(literals) && literals[i]; i++)
        pattern->required[i] = compile(literals[i], PCRE2_LITERAL | (ignore_case ? PCRE2_CASELESS | UNICODE : 0), NULL);
    return pattern;
}

void pattern_free(Pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_code_free(pattern->code);
    for (size_t i = 0; i < LITERAL_LIMIT; i++)
        pcre2_code_free(pattern->required[i]);
    mask_release(pattern->mask);
    g_free(pattern);
}

Matcher *matcher_new(const Pattern *pattern, const Deadline *deadline)
{
    Matcher *matcher = g_new(Matcher, 1);
    *matcher = (Matcher){
        .pattern = pattern,
        .deadline = deadline,
        .data = pcre2_match_data_create(1, NULL),
        .context = pcre2_match_context_create(NULL),
        .stack = pattern->regex ? pcre2_jit_stack_create(32768, JIT_STACK_BYTES, NULL) : NULL,
    };
    pcre2_set_match_limit(matcher->context, STEP_LIMIT);
    pcre2_set_heap_limit(matcher->context, HEAP_LIMIT_KIB);
    pcre2_jit_stack_assign(matcher->context, NULL, matcher->stack);
    return matcher;
}

void matcher_free(Matcher *matcher)
{
    if (!matcher)
        return;
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->context);
    pcre2_jit_stack_free(matcher->stack);
    g_free(matcher);
}

/* Matches the block's bytes from `start` to `end`. Returns PCRE2's code, or PCRE2_ERROR_CALLOUT at the deadline. */
static int match_range(Matcher *matcher, const Block *block, size_t start, size_t end)
{
    guint32 options = (block->continued && start == 0 ? PCRE2_NOTBOL : 0) | (block->unfinished ? PCRE2_NOTEOL : 0);
    const char *text = block->text + start;
    size_t size = end - start;
    for (size_t at = 0;;) {
        size_t stop = matcher->pattern->regex ? MIN(size, at + SLICE_BYTES) : size;
        while (stop < size && (text[stop] & 0xC0) == 0x80)
            stop++;
        pcre2_set_offset_limit(matcher->context, stop < size ? stop : PCRE2_UNSET);
        int code =
            pcre2_match(matcher->pattern->code, (PCRE2_SPTR)text, size, at, options, matcher->data, matcher->context);
        if (code != PCRE2_ERROR_NOMATCH || stop == size)
            return code;
        if (!deadline_check(matcher->deadline, NULL))
            return PCRE2_ERROR_CALLOUT;
        at = stop;
    }
}

static Found line_around(const Block *block, size_t from, size_t at)
{
    const char *before = memrchr(block->text + from, '\n', at - from);
    const char *after = memchr(block->text + at, '\n', block->size - at);
    return (Found){ before ? (size_t)(before + 1 - block->text) : from,
                    after ? (size_t)(after + 1 - block->text) : block->size, at };
}

static size_t end_of_text(const Block *block, const Found *line)
{
    size_t end = line->end - (line->end > line->start && block->text[line->end - 1] == '\n');
    return end - (end > line->start && block->text[end - 1] == '\r');
}

/* The start of the first line from `from` on that can match at all. */
static size_t first_candidate(Matcher *matcher, const Block *block, size_t from)
{
    pcre2_code *const *required = matcher->pattern->required;
    /* Of several texts, an absent one would be sought through the whole block again after each match. */
    if (!required[0] || from >= block->size || (required[1] && from > 0))
        return from;
    size_t first = block->size;
    for (; *required; required++) {
        int code =
            pcre2_match(*required, (PCRE2_SPTR)block->text + from, block->size - from, 0, 0, matcher->data, NULL);
        if (code != PCRE2_ERROR_NOMATCH)
            first = code < 0 ? from : MIN(first, from + pcre2_get_ovector_pointer(matcher->data)[0]);
    }
    return first < block->size ? line_around(block, from, first).start : first;
}

static bool find_line(Matcher *matcher, const Block *block, size_t from, Found *ret_found, GError **error)
{
    const size_t *span = pcre2_get_ovector_pointer(matcher->data);
    bool by_line = matcher->pattern->by_line;
    for (; (from = first_candidate(matcher, block, from)) < block->size; from = ret_found->end) {
        int code = by_line ? PCRE2_ERROR_MATCHLIMIT : match_range(matcher, block, from, block->size);
        if (code == PCRE2_ERROR_NOMATCH)
            return false;
        *ret_found = line_around(block, from, code >= 0 ? from + span[0] : from);
        if (ret_found->start == block->size)
            return false;
        size_t end = end_of_text(block, ret_found);
        if (code >= 0 && from + span[1] <= end)
            return true;

        /* A pattern that has once run across lines would do so from each of them. */
        by_line = true;
        code = match_range(matcher, block, ret_found->start, end);
        ret_found->match = ret_found->start + (code >= 0 ? span[0] : 0);
        if (code >= 0)
            return true;
        if (!deadline_check(matcher->deadline, error))
            return false;
        if (code != PCRE2_ERROR_NOMATCH)
            return fail(error, JISR_ERROR_TOO_LARGE,
                        "The pattern takes too many steps on one line. Avoid a repeat inside a repeat, such as (a+)+, "
                        "and several .* in a row.");
    }
    return false;
}

/* Blanking takes matches away and adds none, so a block without a match is spared it. That does not hold for a pattern
 * that looks around. */
bool matcher_find(Matcher *matcher, Block *block, size_t from, Found *ret_found, GError **error)
{
    if (!block->blanked) {
        g_autoptr(GError) problem = NULL;
        if (!matcher->pattern->by_line && !find_line(matcher, block, from, ret_found, &problem) && !problem)
            return false;
        mask_blank(matcher->pattern->mask, block->text, block->size);
        block->blanked = true;
    }
    return find_line(matcher, block, from, ret_found, error);
}
