#include "remote/runner/write/edit.h"

#include "base/text.h"
#include "remote/runner/write/transaction.h"

#define REPLACEMENT "\xEF\xBF\xBD"
#define LINES_LISTED_MAX 20
#define NEAREST_LINES_MAX 12
#define NEAREST_LINE_BYTES 240

typedef enum { READ_LITERALLY, READ_AS_SHOWN, READ_AS_LATIN1 } Reading;

/* Walks the file's bytes and its text side by side. */
typedef struct {
    const char *start, *at, *end;
    Reading reading;
    size_t offset; /* in the text */
} Reader;

static Reader reader_of(GBytes *content, Reading reading)
{
    size_t size = 0;
    const char *start = g_bytes_get_data(content, &size) ?: "";
    return (Reader){ start, start, start + size, reading };
}

/* Moves on to `offset` in the text, or to the end, adding what it passes to `text` if there is one. */
static void read_to(Reader *reader, size_t offset, GString *text)
{
    while (reader->offset < offset && reader->at < reader->end) {
        const char *at = reader->at, *shown = at;
        size_t room = MIN((size_t)(reader->end - at), offset - reader->offset), size = 0;
        while (size < room && (reader->reading == READ_LITERALLY || (guchar)(at[size] - 1) < 0x7F) &&
               (reader->reading == READ_LITERALLY || at[size] != '\r'))
            size++;
        size_t taken = size;
        char decoded[6];
        if (size == 0 && at[0] == '\r') {
            taken = at + 1 < reader->end && at[1] == '\n' ? 2 : 1;
            shown = at + taken - 1;
            size = 1;
        } else if (size == 0 && (gint32)g_utf8_get_char_validated(at, reader->end - at) > 0) {
            taken = size = g_utf8_next_char(at) - at;
        } else if (size == 0) {
            taken = 1;
            shown = decoded;
            size = g_unichar_to_utf8(reader->reading == READ_AS_LATIN1 && *at ? (guchar)*at : 0xFFFD, decoded);
        }
        if (text)
            g_string_append_len(text, shown, size);
        reader->at += taken;
        reader->offset += size;
    }
}

static GString *text_of(GBytes *content, Reading reading)
{
    Reader reader = reader_of(content, reading);
    GString *text = g_string_sized_new(g_bytes_get_size(content));
    read_to(&reader, G_MAXSIZE, text);
    return text;
}

static char *with_lf(const char *text, Reading reading)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, strlen(text));
    return g_string_free(text_of(bytes, reading), false);
}

static bool is_utf8(GBytes *content)
{
    Reader reader = reader_of(content, READ_LITERALLY);
    return g_utf8_validate_len(reader.start, reader.end - reader.start, NULL);
}

/* Whether the file has bytes beyond ASCII, and none of them are UTF-8. */
static bool is_legacy(GBytes *content)
{
    Reader reader = reader_of(content, READ_LITERALLY);
    bool beyond = false;
    for (const char *at = reader.start; at < reader.end; at++) {
        if ((guchar)*at < 0x80)
            continue;
        if ((gint32)g_utf8_get_char_validated(at, reader.end - at) > 0)
            return false;
        beyond = true;
    }
    return beyond;
}

bool edit_check_lossless(GBytes *content, const char *text, size_t size, const char *path, GError **error)
{
    if (!size || !memmem(text, size, REPLACEMENT, strlen(REPLACEMENT)) || is_utf8(content))
        return true;
    return fail(
        error, JISR_ERROR_REFUSED,
        "%s is not UTF-8, and the new text holds U+FFFD, which only stands for bytes that could not be shown. "
        "Writing it would lose them. Use file_edit with one small edit for each place, around those characters.",
        path);
}

static unsigned count_lines(const char *from, const char *to)
{
    unsigned count = 0;
    for (; (from = memchr(from, '\n', to - from)); from++)
        count++;
    return count;
}

/* Dice's coefficient over pairs of characters, blind to case and blanks. `pairs` has a bit for each of the probe's. */
static double likeness(const char *line, size_t size, guint8 *pairs, size_t *probe_size)
{
    bool learning = *probe_size == 0;
    size_t count = 0, shared = 0;
    unsigned pair = 0;
    for (size_t i = 0; i < size; i++) {
        if (g_ascii_isspace(line[i]))
            continue;
        pair = (pair << 8 | (guchar)g_ascii_tolower(line[i])) & 0xFFFF;
        pairs[pair >> 3] |= learning << (pair & 7);
        shared += pairs[pair >> 3] >> (pair & 7) & 1;
        count++;
    }
    if (learning)
        *probe_size = count;
    return count ? 2.0 * MIN(shared, *probe_size) / (count + *probe_size) : 0;
}

/* The line, from 0, that is most like `probe`; -1 if none is. */
static long most_alike(const GString *text, const char *probe)
{
    g_autofree guint8 *pairs = g_malloc0(0x10000 / 8);
    size_t probe_size = 0;
    likeness(probe, strlen(probe), pairs, &probe_size);
    long best = -1, number = 0;
    double best_score = 0.3;
    for (const char *line = text->str, *end; probe_size && *line; line = end + (*end != '\0'), number++) {
        end = strchrnul(line, '\n');
        double score = likeness(line, end - line, pairs, &probe_size);
        if (score > best_score) {
            best_score = score;
            best = number;
        }
    }
    return best;
}

static void refuse_miss(GBytes *content, const Edit *edit, GError **error)
{
    g_autoptr(GString) text = text_of(content, READ_AS_SHOWN);
    g_auto(GStrv) wanted = g_strsplit(edit->old, "\n", NEAREST_LINES_MAX + 1);
    long count = MIN(g_strv_length(wanted), NEAREST_LINES_MAX), longest = 0;
    for (long i = 0; i < count; i++)
        if (strlen(g_strstrip(wanted[i])) > strlen(wanted[longest]))
            longest = i;
    long best = most_alike(text, wanted[longest]), first = MAX(best - longest, 0), number = 0;

    g_autoptr(GString) nearest = g_string_new(best < 0 ? " Nothing like it is there." : " The nearest lines are:");
    for (const char *line = text->str, *end; best >= 0 && *line && number < first + count; number++) {
        end = strchrnul(line, '\n');
        if (number >= first)
            g_string_append_printf(nearest, "\n%ld: %.*s", number + 1,
                                   (int)text_boundary(line, end - line, NEAREST_LINE_BYTES), line);
        line = end + (*end != '\0');
    }
    error_set(
        error, JISR_ERROR_NOT_FOUND,
        "`old` is not in %s, so nothing was changed. Call file_read and copy the text exactly, blanks included.%s",
        edit->path, nearest->str);
}

static const char *find(const GString *text, const char *from, const char *old)
{
    return memmem(from, text->str + text->len - from, old, strlen(old));
}

static void refuse_several(const GString *text, const char *old, const Edit *edit, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    unsigned count = 0, line = 1;
    const char *counted = text->str;
    for (const char *match = find(text, text->str, old); match; match = find(text, match + 1, old)) {
        if (++count > LINES_LISTED_MAX)
            break;
        line += count_lines(counted, match);
        counted = match;
        g_string_append_printf(lines, "%s%u", count > 1 ? ", " : "", line);
    }
    error_set(
        error, JISR_ERROR_CONFLICT,
        "`old` is in %s more than once, at lines %s%s, so nothing was changed. Add nearby text to make it unique, "
        "or set `all` to replace every one.",
        edit->path, lines->str, count > LINES_LISTED_MAX ? " and more" : "");
}

/* The part of `old` that really goes, and what comes instead, in the file's encoding. */
typedef struct {
    size_t start, end;
    GString *text;
} Splice;

static void splice_clear(Splice *splice)
{
    if (splice->text)
        g_string_free(splice->text, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Splice, splice_clear)

static bool is_continuation(char byte)
{
    return (byte & 0xC0) == 0x80;
}

static bool plan_splice(GBytes *content, const Edit *edit, const char *old, Splice *splice, GError **error)
{
    const char *new = edit->new;
    size_t head = 0, old_end = strlen(old), new_end = strlen(new);
    while (head < old_end && old[head] == new[head])
        head++;
    while (is_continuation(old[head]))
        head--;
    while (old_end > head && new_end > head && old[old_end - 1] == new[new_end - 1])
        old_end--, new_end--;
    /* Neither a character nor a CRLF that was spelled out may be split. */
    while (is_continuation(old[old_end]) || (new_end > head && new[new_end - 1] == '\r' && new[new_end] == '\n'))
        old_end++, new_end++;
    *splice = (Splice){ head, old_end, g_string_new_len(new + head, new_end - head) };
    if (!edit_check_lossless(content, splice->text->str, splice->text->len, edit->path, error))
        return false;
    if (g_str_is_ascii(splice->text->str) || !is_legacy(content))
        return true;

    g_string_truncate(splice->text, 0);
    for (const char *at = new + head; at < new + new_end; at = g_utf8_next_char(at)) {
        if (g_utf8_get_char(at) > 0xFF)
            return fail(error, JISR_ERROR_REFUSED,
                        "%s is not UTF-8, so new text is written as Latin-1, which has no U+%04X. Use an entity or an "
                        "escape, or write the exact bytes with file_write and encoding \"base64\".",
                        edit->path, g_utf8_get_char(at));
        g_string_append_c(splice->text, (char)g_utf8_get_char(at));
    }
    return true;
}

/* Each new line ends as the next line end of the file does, up to the first one past the replaced bytes. */
static void append_lines(GString *out, const GString *text, const Reader *reader, const char *from)
{
    const char *model = NULL;
    for (const char *at = text->str; *at; at++) {
        if (*at == '\n' && reader->reading != READ_LITERALLY && (at == text->str || at[-1] != '\r')) {
            if (!model || model < reader->at) {
                const char *next = model ? model + 1 : from;
                model = memchr(next, '\n', reader->end - next) ?: memrchr(reader->start, '\n', next - reader->start);
            }
            if (model && model > reader->start && model[-1] == '\r')
                g_string_append_c(out, '\r');
        }
        g_string_append_c(out, *at);
    }
}

static GBytes *replace(GBytes *content, const Edit *edit, Reading reading, const GString *text, const char *old,
                       GError **error)
{
    g_auto(Splice) splice = { 0 };
    if (!plan_splice(content, edit, old, &splice, error))
        return NULL;
    g_autoptr(GString) out = g_string_sized_new(g_bytes_get_size(content) + splice.text->len);
    Reader reader = reader_of(content, reading);
    for (const char *match = find(text, text->str, old); match; match = find(text, match + strlen(old), old)) {
        const char *kept = reader.at;
        read_to(&reader, match - text->str + splice.start, NULL);
        const char *replaced = reader.at;
        g_string_append_len(out, kept, replaced - kept);
        read_to(&reader, match - text->str + splice.end, NULL);
        append_lines(out, splice.text, &reader, replaced);
        if (out->len + (reader.end - reader.at) > 2 * EDITABLE_BYTES_MAX)
            return fail_null(error, JISR_ERROR_TOO_LARGE, "The edit would make %s larger than %zu MiB.", edit->path,
                             2 * EDITABLE_BYTES_MAX >> 20);
    }
    g_string_append_len(out, reader.at, reader.end - reader.at);
    return g_string_free_to_bytes(g_steal_pointer(&out));
}

GBytes *edit_apply(GBytes *content, const Edit *edit, GError **error)
{
    if (!*edit->old)
        return fail_null(error, JISR_ERROR_INVALID,
                         "`old` is empty for %s. Give the text to replace; to add text, give the line beside it. "
                         "file_write makes a new file.",
                         edit->path);
    Reading last = g_str_is_ascii(edit->old) ? READ_AS_SHOWN : READ_AS_LATIN1;
    for (Reading reading = strchr(edit->old, '\r') ? READ_LITERALLY : READ_AS_SHOWN; reading <= last; reading++) {
        g_autoptr(GString) text = text_of(content, reading);
        g_autofree char *old = with_lf(edit->old, reading);
        const char *match = find(text, text->str, old);
        if (!match)
            continue;
        if (!edit->all && find(text, match + 1, old)) {
            refuse_several(text, old, edit, error);
            return NULL;
        }
        /* Line ends that `old` had wrong are wrong in `new` too. */
        g_autofree char *new = with_lf(edit->new, g_str_equal(old, edit->old) ? READ_LITERALLY : reading);
        return replace(content, &(Edit){ edit->path, old, new }, reading, text, old, error);
    }
    refuse_miss(content, edit, error);
    return NULL;
}
