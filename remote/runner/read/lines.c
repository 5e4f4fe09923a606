#include "remote/runner/read/lines.h"

#include "base/mask.h"
#include "base/text.h"

#include <errno.h>
#include <unistd.h>

#define BINARY_PROBE_BYTES 8000
/* Reads of this size stay in the processor's cache, and waste little on a file that turns out to be binary. */
#define READ_BYTES ((size_t)64 << 10)

bool looks_binary(const char *start, size_t size)
{
    return memchr(start, '\0', MIN(size, BINARY_PROBE_BYTES)) != NULL;
}

size_t count_newlines(const char *text, size_t size)
{
    size_t count = 0;
    for (const char *end = text + size; (text = memchr(text, '\n', end - text)); text++)
        count++;
    return count;
}

void append_excerpt(GString *out, const char *line, size_t size, size_t focus, size_t limit)
{
    size -= size > 0 && line[size - 1] == '\n';
    size -= size > 0 && line[size - 1] == '\r';
    size_t from =
        size > limit && focus > limit / 2 ? text_boundary(line, size, MIN(focus - limit / 4, size - limit)) : 0;
    size_t to = text_boundary(line, size, from + limit + (from ? 3 : 0));
    g_string_append(out, from > 0 ? "…" : "");
    mask_append_blanked(out, line + from, to - from);
    g_string_append(out, to < size ? "…" : "");
}

void line_reader_start(LineReader *reader, int fd, gzFile gzip, gint64 from, gint64 to)
{
    char *buffer = reader->buffer ?: g_malloc(LINE_BUFFER_BYTES);
    *reader = (LineReader){ .fd = fd, .gzip = gzip, .offset = from, .end = to, .buffer = buffer };
}

void line_reader_clear(LineReader *reader)
{
    g_clear_pointer(&reader->buffer, g_free);
}

static void discard(LineReader *reader, size_t size)
{
    reader->filled -= size;
    reader->offset += size;
    memmove(reader->buffer, reader->buffer + size, reader->filled);
}

static ssize_t read_gzip(gzFile gzip, char *to, size_t size)
{
    int count = gzread(gzip, to, size);
    int code = Z_OK;
    gzerror(gzip, &code);
    if (code != Z_ERRNO)
        errno = EBADMSG;
    return count > 0 || code == Z_OK ? count : -1;
}

static void fill(LineReader *reader)
{
    gint64 at = reader->offset + reader->filled;
    char *to = reader->buffer + reader->filled;
    size_t room = CLAMP(reader->end - at, 0, (gint64)MIN(READ_BYTES, LINE_BUFFER_BYTES - reader->filled));
    ssize_t count = reader->gzip ? read_gzip(reader->gzip, to, room) : pread(reader->fd, to, room, at);
    reader->problem = count < 0 ? errno : 0;
    reader->filled += MAX(count, 0);
    reader->ended = count <= 0 || at + count >= reader->end;
    if (at == 0)
        reader->binary = looks_binary(reader->buffer, reader->filled);
}

/* Returns whether there were any. */
static bool skip_nuls(LineReader *reader)
{
    size_t count = 0;
    while (count < reader->filled && !reader->buffer[count])
        count++;
    if (count == 0)
        return false;
    discard(reader, count);
    reader->in_line = false;
    if (reader->filled == 0 && !reader->gzip) {
        off_t data = lseek(reader->fd, reader->offset, SEEK_DATA);
        reader->ended |= data < 0 && errno == ENXIO;
        reader->offset = MAX(reader->offset, data);
    }
    return true;
}

bool line_reader_next(LineReader *reader, Block *ret_block)
{
    discard(reader, reader->used);
    reader->used = 0;
    if (reader->ended && reader->filled == 0)
        return false;
    const char *newline = NULL;
    bool skipped = false;
    /* After NULs the block may be empty, so that the caller can look at its deadline. */
    while (!newline && !skipped && !reader->ended && reader->filled < LINE_BUFFER_BYTES) {
        fill(reader);
        skipped = skip_nuls(reader);
        newline = memrchr(reader->buffer, '\n', reader->filled);
    }
    bool unfinished = !newline && !reader->ended && reader->filled == LINE_BUFFER_BYTES;
    size_t size = reader->ended || unfinished ? reader->filled : newline ? (size_t)(newline + 1 - reader->buffer) : 0;
    *ret_block = (Block){ reader->buffer, size, reader->offset, reader->in_line, unfinished };
    reader->used = unfinished ? size - LINE_OVERLAP_BYTES : size;
    reader->in_line = unfinished;
    return true;
}
