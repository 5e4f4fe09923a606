#include "base/mask.h"

#include <pcre2.h>

#define OPENING_BYTES 3
#define OPENING_BITS 15
#define WORD_START "(?<![A-Za-z0-9])"
#define LINE_BREAK "(?:[\\s\"',.]|\\\\+[rn]|-(?!-)){1,40}+"

/* A pattern is tried only where one of its openings stands. \K starts the part that is secret. */
/* clang-format off */
static const struct {
    const char *openings;
    const char *pattern;
} shapes[] = {
    { "PRI", "PRIVATE KEY(?: BLOCK)?-----(?:" LINE_BREAK "[A-Za-z-]+: [^\\n\\\\]{1,80})*+" LINE_BREAK
             "\\K[A-Za-z0-9+/=]{16,}+(?:" LINE_BREAK "[A-Za-z0-9+/=]{16,}+)*+"
             "(?:(?:" LINE_BREAK "[A-Za-z0-9+/=]++){1,2}(?=" LINE_BREAK "-{4,5}END))?" },
    { "://", "://[^\\s/:'\"<>`]{0,128}+:\\K(?![$<{*\\[]|%[s(]|\\d+[?#])[^\\s/'\"<>`]{3,256}(?=@[\\w\\[/])" },
    { "AKI ASI", WORD_START "(?:AKIA|ASIA)[0-9A-Z]{16}\\b" },
    { "AIz", WORD_START "AIza[\\w-]{35}" },
    { "ghp gho ghu ghs ghr git", WORD_START "(?:gh[pousr]|github_pat)_\\w{20,255}" },
    { "npm whs sk_ rk_ dop shp", WORD_START "(?:npm|whsec|[sr]k_(?:live|test)|dop_v1|shp(?:at|ss))_\\w{20,255}" },
    { "glp xox sk- GOC", WORD_START "(?:glpat|xox[abeprs]|sk-(?:proj|ant|svcacct)|GOCSPX)-[\\w-]{20,255}" },
    { "sk-", WORD_START "sk-[A-Za-z0-9]{32,255}" },
    { "jis", WORD_START "jisr_(?:[a-z]+_)?[\\w-]{43}" },
    { "SG.", WORD_START "SG\\.[\\w-]{22}\\.[\\w-]{43}" },
    { "eyJ", WORD_START "eyJ[\\w-]{8,2048}+\\.eyJ[\\w-]{8,}+\\.[\\w-]{16,}" },
    { "Bea", "Bearer \\K(?=[A-Za-z._~+/|-]{0,64}+\\d)[\\w.~+/=|-]{20,}" },
    { "hoo", "hooks\\.slack\\.com/services/\\K[\\w/]{20,255}" },
    /* PHP names a session's file by its id, and Landlock cannot keep a command from listing names. */
    { "ses ci_", WORD_START "(?:sess_|ci_session)\\K(?=[A-Za-z,-]{0,64}+\\d)[A-Za-z0-9,-]{22,256}+(?!\\w)" },
};
/* clang-format on */

typedef struct {
    pcre2_code *code;
    bool opens[1 << OPENING_BITS]; /* by opening_slot */
} Shapes;

typedef struct {
    const char *text;
    size_t size;
    guint shorter; /* 1 + the index of the longest other value that this one starts with, or 0 */
} Value;

struct Mask {
    GStringChunk *texts;
    GArray *values; /* sorted */
    /* A bit for the hash of each value's first eight bytes, so that most places are ruled out with one load. */
    guint8 *filter;
    unsigned filter_bits;
};

typedef struct {
    size_t start, end;
} Span;

static size_t filter_slot(const Mask *mask, const char *text)
{
    guint64 word;
    G_STATIC_ASSERT(sizeof word == MASK_VALUE_LEAST);
    memcpy(&word, text, sizeof word);
    return (word * 0x9E3779B97F4A7C15) >> (64 - mask->filter_bits);
}

static int compare_value(const Value *value, const char *text, size_t size)
{
    return memcmp(value->text, text, MIN(value->size, size)) ?: (value->size > size) - (value->size < size);
}

static int by_text(const void *a, const void *b)
{
    return compare_value(a, ((const Value *)b)->text, ((const Value *)b)->size);
}

/* Follows the values that values[count - 1] starts with, and returns 1 + the index of the first that starts `text`. */
static guint longest_start(const Value *values, guint count, const char *text, size_t size)
{
    while (count &&
           (values[count - 1].size > size || memcmp(values[count - 1].text, text, values[count - 1].size) != 0))
        count = values[count - 1].shorter;
    return count;
}

Mask *mask_new(const json_t *texts)
{
    Mask *mask = g_atomic_rc_box_new0(Mask);
    mask->texts = g_string_chunk_new(4096);
    mask->values = g_array_new(false, false, sizeof(Value));
    FOR_TEXT(text, texts)
        if (strlen(text) >= MASK_VALUE_LEAST)
            g_array_append_vals(mask->values, &(Value){ g_string_chunk_insert(mask->texts, text), strlen(text) }, 1);
    g_array_sort(mask->values, by_text);

    mask->filter_bits = MIN(g_bit_storage(mask->values->len) + 9, 23);
    mask->filter = g_malloc0((size_t)1 << (mask->filter_bits - 3));
    Value *values = (Value *)mask->values->data;
    for (guint i = 0; i < mask->values->len; i++) {
        values[i].shorter = longest_start(values, i, values[i].text, values[i].size);
        size_t slot = filter_slot(mask, values[i].text);
        mask->filter[slot / 8] |= 1 << (slot % 8);
    }
    return mask;
}

Mask *mask_acquire(Mask *mask)
{
    return mask ? g_atomic_rc_box_acquire(mask) : NULL;
}

static void mask_clear(void *data)
{
    Mask *mask = data;
    g_string_chunk_free(mask->texts);
    g_array_unref(mask->values);
    g_free(mask->filter);
}

void mask_release(Mask *mask)
{
    if (mask)
        g_atomic_rc_box_release_full(mask, mask_clear);
}

/* The length of the longest value that `text` starts with, or 0. */
static size_t value_at(const Mask *mask, const char *text, size_t size)
{
    const Value *values = (const Value *)mask->values->data;
    guint low = 0;
    for (guint high = mask->values->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (compare_value(&values[middle], text, size) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    guint found = longest_start(values, low, text, size);
    return found ? values[found - 1].size : 0;
}

static void add_span(GArray **spans, size_t start, size_t end)
{
    if (!*spans)
        *spans = g_array_new(false, false, sizeof(Span));
    g_array_append_vals(*spans, &(Span){ start, end }, 1);
}

static void find_values(const Mask *mask, const char *text, size_t size, GArray **spans)
{
    for (size_t at = 0; at + MASK_VALUE_LEAST <= size; at++) {
        size_t slot = filter_slot(mask, text + at);
        size_t length =
            G_UNLIKELY(mask->filter[slot / 8] & (1 << (slot % 8))) ? value_at(mask, text + at, size - at) : 0;
        if (length)
            add_span(spans, at, at + length);
    }
}

/* Loads one byte more than an opening has, which is quicker. */
static size_t opening_slot(const char *text)
{
    guint32 word;
    memcpy(&word, text, sizeof word);
    return (guint32)((GUINT32_FROM_LE(word) << 8) * 0x9E3779B1) >> (32 - OPENING_BITS);
}

static void *compile_shapes(G_GNUC_UNUSED void *unused)
{
    static Shapes all;
    g_autoptr(GString) pattern = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        g_string_append_printf(pattern, "%s%s", i ? "|" : "", shapes[i].pattern);
        for (size_t at = 0; at < strlen(shapes[i].openings); at += OPENING_BYTES + 1)
            all.opens[opening_slot(shapes[i].openings + at)] = true;
    }
    int problem = 0;
    size_t offset = 0;
    all.code = pcre2_compile((PCRE2_SPTR)pattern->str, pattern->len, PCRE2_ANCHORED, &problem, &offset, NULL);
    g_assert(all.code);
    pcre2_jit_compile(all.code, PCRE2_JIT_COMPLETE);
    return &all;
}

/* Returns where to look next. */
static size_t try_shapes(const pcre2_code *code, const char *text, size_t size, size_t at, GArray **spans)
{
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    int status = pcre2_match(code, (PCRE2_SPTR)text, size, at, 0, match, NULL);
    const size_t *found = pcre2_get_ovector_pointer(match);
    /* What could not be searched is not shown. */
    Span span = status >= 0 ? (Span){ found[0], found[1] } : (Span){ at, size };
    pcre2_match_data_free(match);
    if (status == PCRE2_ERROR_NOMATCH)
        return at + 1;
    add_span(spans, span.start, span.end);
    return span.end;
}

static void find_shapes(const char *text, size_t size, GArray **spans)
{
    static GOnce compiled = G_ONCE_INIT;
    const Shapes *all = g_once(&compiled, compile_shapes, NULL);
    for (size_t at = 0; at + OPENING_BYTES < size;)
        at = G_UNLIKELY(all->opens[opening_slot(text + at)]) ? try_shapes(all->code, text, size, at, spans) : at + 1;
}

static int by_start(const void *a, const void *b)
{
    return (((const Span *)a)->start > ((const Span *)b)->start) -
           (((const Span *)a)->start < ((const Span *)b)->start);
}

/* In order of their start; they may overlap. NULL if there is none. */
static GArray *find_spans(const Mask *mask, MaskReach reach, const char *text, size_t size)
{
    GArray *spans = NULL;
    if (size < MASK_VALUE_LEAST)
        return NULL;
    if (mask && mask->values->len > 0)
        find_values(mask, text, size, &spans);
    if (reach == MASK_ALL)
        find_shapes(text, size, &spans);
    if (spans)
        g_array_sort(spans, by_start);
    return spans;
}

static void blank_spans(const GArray *spans, char *text)
{
    size_t at = 0;
    for (guint i = 0; i < spans->len; i++) {
        const Span *span = &g_array_index(spans, Span, i);
        for (at = MAX(at, span->start); at < span->end; at++)
            if (text[at] != '\n' && text[at] != '\r')
                text[at] = MASK_BLANK;
    }
}

bool mask_blank(const Mask *mask, char *text, size_t size)
{
    g_autoptr(GArray) spans = find_spans(mask, MASK_ALL, text, size);
    if (spans)
        blank_spans(spans, text);
    return spans != NULL;
}

/* A run of fewer than `least` blanks stays as it is. */
static void append_marked(GString *out, const char *text, size_t size, ptrdiff_t least)
{
    for (const char *end = text + size; text < end;) {
        const char *blank = memchr(text, MASK_BLANK, end - text) ?: end;
        g_string_append_len(out, text, blank - text);
        for (text = blank; text < end && *text == MASK_BLANK;)
            text++;
        if (text - blank < least)
            g_string_append_len(out, blank, text - blank);
        else
            g_string_append(out, MASK_MARKER);
    }
}

/* In a file, one blank alone is a letter of Latin-1. */
void mask_append_blanked(GString *out, const char *text, size_t size)
{
    append_marked(out, text, size, 2);
}

/* NULL if there is nothing to mask. */
static char *masked_copy(const Mask *mask, MaskReach reach, const char *text, size_t size)
{
    g_autoptr(GArray) spans = find_spans(mask, reach, text, size);
    if (!spans)
        return NULL;
    g_autofree char *blanked = g_memdup2(text, size);
    blank_spans(spans, blanked);
    GString *out = g_string_sized_new(size);
    append_marked(out, blanked, size, memchr(text, MASK_BLANK, size) ? 2 : 1);
    return g_string_free(out, false);
}

char *mask_text(const Mask *mask, const char *text)
{
    return masked_copy(mask, MASK_ALL, text, strlen(text)) ?: g_strdup(text);
}

/* NULL if there is nothing to mask. */
static json_t *masked_value(const Mask *mask, MaskReach reach, json_t *value)
{
    if (json_is_string(value)) {
        g_autofree char *text = masked_copy(mask, reach, json_string_value(value), json_string_length(value));
        return text ? json_from_bytes(text, strlen(text)) : NULL;
    }
    json_t *copy = NULL;
    FOR_JSON(item, value) {
        json_t *masked = masked_value(mask, reach, item);
        if (masked)
            json_array_set_new(copy = copy ?: json_copy(value), item_index, masked);
    }
    const char *key;
    json_t *field;
    json_object_foreach(value, key, field) {
        json_t *masked = masked_value(mask, reach, field);
        if (masked)
            json_object_set_new(copy = copy ?: json_copy(value), key, masked);
    }
    return copy;
}

json_t *mask_json(const Mask *mask, MaskReach reach, json_t *value)
{
    return masked_value(mask, reach, value) ?: json_incref(value);
}
