#include "remote/runner/write/windows.h"

#define CONTEXT_LINES 3
/* A window up to this size is not worth splitting. */
#define SMALL_WINDOW 16384
/* A shared stretch of this many lines, and bytes, is where a large window is split. */
#define ANCHOR_LINES (4 * CONTEXT_LINES)
#define ANCHOR_BYTES 512
#define SPLITS_MAX 24

/* Whole lines of one version. */
typedef struct {
    const char *start, *end;
} Span;

/* Counts lines as the windows advance. */
typedef struct {
    const char *at;
    gint64 line;
} Counter;

typedef struct {
    Counter old, new;
    json_t *windows;
    GByteArray *body;
    size_t limit;
} Cutter;

static size_t size_of(Span span)
{
    return span.end - span.start;
}

static gint64 line_at(Counter *counter, const char *at)
{
    for (const char *end; (end = memchr(counter->at, '\n', at - counter->at)); counter->at = end + 1)
        counter->line++;
    return counter->line;
}

/* Just past the `count`th line end at or after `at`. */
static const char *forward(Span span, const char *at, unsigned count)
{
    for (const char *end; count-- && at < span.end; at = end ? end + 1 : span.end)
        end = memchr(at, '\n', span.end - at);
    return at;
}

/* The start of the line that lies `count` above the one that holds `at`. */
static const char *backward(Span span, const char *at, unsigned count)
{
    for (count++; count--;)
        if (!(at = memrchr(span.start, '\n', at - span.start)))
            return span.start;
    return at + 1;
}

/* Drops the lines that both start and end with, but for the context. False if nothing differs. */
static bool trim(Span *old, Span *new)
{
    size_t shorter = MIN(size_of(*old), size_of(*new)), head = 0, tail = 0;
    while (head < shorter && old->start[head] == new->start[head])
        head++;
    if (head == size_of(*old) && head == size_of(*new))
        return false;
    while (tail < shorter - head && *(old->end - tail - 1) == *(new->end - tail - 1))
        tail++;
    head = backward(*old, old->start + head, CONTEXT_LINES) - old->start;
    tail = old->end - forward(*old, old->end - tail, CONTEXT_LINES + 1);
    *old = (Span){ old->start + head, old->end - tail };
    *new = (Span){ new->start + head, new->end - tail };
    return true;
}

/* Looks for the lines in the middle of `old` in `new`, as near as can be to where they are expected. */
static bool find_split(Span old, Span new, const char **ret_old, const char **ret_new)
{
    const char *from = forward(old, old.start + size_of(old) / 2, 1);
    const char *split = forward(old, from, ANCHOR_LINES / 2);
    const char *to = forward(old, MIN(split + ANCHOR_BYTES, old.end), ANCHOR_LINES / 2);
    if (to == old.end)
        return false;
    size_t offset = from - old.start, size = to - from;
    for (size_t reach = 0;; reach = 4 * reach + 64) {
        size_t first = MIN(offset > reach ? offset - reach : 0, size_of(new));
        size_t last = MIN(offset + size + reach, size_of(new));
        const char *found = memmem(new.start + first, last - first, from, size);
        if (found) {
            *ret_old = split;
            *ret_new = found + (split - from);
            return true;
        }
        if (first == 0 && last == size_of(new))
            return false;
    }
}

static size_t take(Cutter *cutter, Span span, size_t room)
{
    size_t size = size_of(span) <= room ? size_of(span) : (size_t)(backward(span, span.start + room, 0) - span.start);
    g_byte_array_append(cutter->body, (const guint8 *)span.start, size);
    return size;
}

static bool cut(Cutter *cutter, Span old, Span new, unsigned splits)
{
    if (!trim(&old, &new))
        return true;
    const char *old_split, *new_split;
    if (size_of(old) > SMALL_WINDOW && splits < SPLITS_MAX && find_split(old, new, &old_split, &new_split))
        return cut(cutter, (Span){ old.start, old_split }, (Span){ new.start, new_split }, splits + 1) &&
               cut(cutter, (Span){ old_split, old.end }, (Span){ new_split, new.end }, splits + 1);

    size_t room = cutter->limit - MIN(cutter->body->len, cutter->limit);
    bool fits = size_of(old) + size_of(new) <= room;
    size_t old_size = take(cutter, old, fits ? room : room / 2), new_size = take(cutter, new, fits ? room : room / 2);
    json_array_append_new(cutter->windows,
                          json_pack("[I,I,I,I]", (json_int_t)line_at(&cutter->old, old.start), (json_int_t)old_size,
                                    (json_int_t)line_at(&cutter->new, new.start), (json_int_t)new_size));
    return fits;
}

static Span span_of(GBytes *bytes)
{
    size_t size = 0;
    const char *start = g_bytes_get_data(bytes, &size) ?: "";
    return (Span){ start, start + size };
}

bool windows_cut(GBytes *old, GBytes *new, json_t *windows, GByteArray *body, size_t limit)
{
    Span before = span_of(old), after = span_of(new);
    return cut(&(Cutter){ { before.start }, { after.start }, windows, body, limit }, before, after, 0);
}
