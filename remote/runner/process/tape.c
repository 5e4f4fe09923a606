#include "remote/runner/process/tape.h"

#include "base/fd.h"
#include "base/text.h"

#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define LONGEST_CHARACTER 4
#define READ_ATTEMPTS 4

/* These go through a copy, because with sanitizers GCC 12 takes the field for its first member, and warns. */
static bool save_position(const Tape *tape)
{
    TapePosition at = tape->at;
    return pwrite(tape->fd, &at, sizeof at, 0) == sizeof at;
}

static bool load_position(Tape *tape)
{
    TapePosition at;
    if (pread(tape->fd, &at, sizeof at, 0) != sizeof at)
        return false;
    tape->at = at;
    return at.tail > 0;
}

bool tape_new(Tape *tape, size_t head, size_t tail)
{
    *tape = (Tape){ memfd_create("output", MFD_CLOEXEC), { head, MAX(tail, 1) } };
    return tape->fd >= 0;
}

bool tape_load(Tape *tape, int fd)
{
    *tape = (Tape){ fd };
    return load_position(tape);
}

bool tape_move(Tape *tape, int fd)
{
    auto_fd int file = fd;
    ssize_t count = save_position(tape) ? 1 : -1;
    for (off_t offset = 0; count > 0;)
        count = sendfile(file, tape->fd, &offset, G_MAXINT32);
    if (count < 0)
        return false;
    fd_clear(&tape->fd);
    tape->fd = g_steal_fd(&file);
    return true;
}

void tape_clear(Tape *tape)
{
    fd_clear(&tape->fd);
}

/* Where the stream's byte at `offset` is kept. Shortens *size to what lies there in one piece. */
static off_t locate(const Tape *tape, guint64 offset, size_t *size)
{
    guint64 head = tape->at.head;
    guint64 place = offset < head ? offset : head + (offset - head) % tape->at.tail;
    *size = MIN(*size, head + tape->at.tail - place);
    return (off_t)(sizeof tape->at + place);
}

/* The offset from which a stream of `size` bytes is kept to its end. */
static guint64 tail_start(const Tape *tape, guint64 size)
{
    return size > tape->at.head + tape->at.tail ? size - tape->at.tail : 0;
}

void tape_add(Tape *tape, const char *bytes, size_t size)
{
    tape->at.claimed = tape->at.size + size;
    if (tail_start(tape, tape->at.claimed) > 0)
        save_position(tape);
    while (size > 0) {
        size_t piece = size;
        off_t place = locate(tape, tape->at.size, &piece);
        ssize_t count = pwrite(tape->fd, bytes, piece, place);
        if (count <= 0)
            break;
        tape->at.size += count;
        bytes += count;
        size -= count;
    }
    tape->at.lost += size;
    tape->at.claimed = tape->at.size;
    save_position(tape);
}

static void read_span(const Tape *tape, guint64 from, guint64 to, GString *out)
{
    while (from < to) {
        size_t piece = to - from;
        off_t place = locate(tape, from, &piece);
        size_t length = out->len;
        ssize_t count = pread(tape->fd, g_string_set_size(out, length + piece)->str + length, piece, place);
        g_string_truncate(out, length + MAX(count, 0));
        if (count <= 0)
            return;
        from += count;
    }
}

void tape_read(Tape *tape, guint64 *offset, size_t limit, GString *out)
{
    size_t length = out->len;
    for (int attempt = 0; attempt < READ_ATTEMPTS && *offset < tape->at.size; attempt++) {
        guint64 kept = tail_start(tape, tape->at.claimed);
        if (*offset >= tape->at.head)
            *offset = MAX(*offset, kept);
        guint64 end = MIN(*offset + limit, *offset < kept ? tape->at.head : tape->at.size);
        read_span(tape, *offset, end, out);
        /* The writer may have come round the ring meanwhile. */
        if (end <= tape->at.head || !load_position(tape) ||
            tail_start(tape, tape->at.claimed) <= MAX(*offset, tape->at.head))
            return;
        g_string_truncate(out, length);
    }
}

size_t tape_cut(const char *text, size_t size)
{
    const char *line_end = memrchr(text + size / 2, '\n', size - size / 2);
    if (line_end)
        return line_end + 1 - text;
    return size > LONGEST_CHARACTER ? text_boundary(text, size, size - 1) : size;
}

/* Where to start a piece that follows a gap. */
static size_t resume_at(const char *text, size_t size)
{
    const char *line_end = memchr(text, '\n', size / 2);
    if (line_end)
        return line_end + 1 - text;
    size_t start = 0;
    while (start < MIN(size, LONGEST_CHARACTER - 1) && (text[start] & 0xC0) == 0x80)
        start++;
    return start;
}

guint64 tape_summarise(Tape *tape, size_t limit, GString *out)
{
    guint64 size = tape->at.size;
    if (size <= limit && tail_start(tape, size) == 0) {
        read_span(tape, 0, size, out);
        return 0;
    }
    g_autoptr(GString) head = g_string_new(NULL);
    g_autoptr(GString) tail = g_string_new(NULL);
    read_span(tape, 0, MIN(limit / 2, tape->at.head), head);
    guint64 from = size - MIN(limit - head->len, tape->at.tail);
    tape_read(tape, &from, size - from, tail);
    g_string_truncate(head, tape_cut(head->str, head->len));
    g_string_erase(tail, 0, (gssize)resume_at(tail->str, tail->len));

    guint64 omitted = size - head->len - tail->len;
    g_string_append_len(out, head->str, (gssize)head->len);
    g_string_append_printf(out, "%s[… %" G_GUINT64_FORMAT " bytes left out …]\n",
                           head->len == 0 || head->str[head->len - 1] == '\n' ? "" : "\n", omitted);
    g_string_append_len(out, tail->str, (gssize)tail->len);
    return omitted;
}
