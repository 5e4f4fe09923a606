#include "remote/runner/read/tail.h"

#include "base/fd.h"
#include "remote/runner/read/stamp.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define FIRST_WINDOW_BYTES ((gint64)32 << 10)
#define WINDOW_BYTES_LIMIT ((gint64)64 << 20)
/* Logs are only nearly in order, so the bisection for `since` heeds the latest of several stamps, and leaves the last
 * stretch to be read line by line. */
#define PROBE_STAMPS 16
#define BISECT_UNTIL_BYTES ((gint64)64 << 10)
/* A file with no stamp in this much of its start, nor wherever it was probed, is taken to have none. */
#define UNSTAMPED_BYTES_LIMIT ((size_t)4 << 20)

typedef struct {
    Tail *tail;
    const char *path;
    int fd;
    gint64 written;
    LineReader reader;
    GQueue found; /* in the stretch that is being read */
    size_t weight;
    bool waiting;      /* for the first line at or after `since` */
    bool line_is_kept; /* the long line that is being read in pieces */
    gint64 line_start; /* of that line */
} Reading;

static void line_free(void *data)
{
    LogLine *line = data;
    g_string_free(line->text, true);
    g_free(line);
}

void tail_clear(Tail *tail)
{
    g_queue_clear_full(&tail->found, line_free);
}

static void reading_clear(Reading *reading)
{
    line_reader_clear(&reading->reader);
    g_queue_clear_full(&reading->found, line_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

static size_t line_end(const Block *block, size_t start)
{
    const char *newline = memchr(block->text + start, '\n', block->size - start);
    return newline ? (size_t)(newline + 1 - block->text) : block->size;
}

static gint64 stamp_at(Reading *reading, const Block *block, size_t start, size_t end)
{
    if (block->continued && start == 0)
        return NO_STAMP;
    gint64 stamp = stamp_of_line(block->text + start, end - start, reading->tail->zone, reading->written);
    reading->tail->met_stamp |= stamp != NO_STAMP;
    reading->tail->met_since |= stamp != NO_STAMP && stamp < reading->tail->since;
    return stamp;
}

/* Where in the block the wanted time begins. A line without a stamp belongs to the one above it. */
static size_t skip_earlier(Reading *reading, const Block *block)
{
    size_t start = 0;
    while (reading->waiting && start < block->size) {
        size_t end = line_end(block, start);
        reading->waiting = stamp_at(reading, block, start, end) < reading->tail->since;
        start = reading->waiting ? end : start;
    }
    return start;
}

static void keep_line(Reading *reading, const Block *block, const Found *found)
{
    Tail *tail = reading->tail;
    bool continued = block->continued && found->start == 0;
    const char *text = block->text + found->start;
    size_t size = found->end - found->start;
    size_t nuls = 0;
    while (nuls < size && !text[nuls])
        nuls++;
    if ((continued && reading->line_is_kept) || nuls == size)
        return;
    reading->line_is_kept = block->unfinished;

    LogLine *line = g_new(LogLine, 1);
    gint64 offset = continued ? reading->line_start : block->offset + (gint64)found->start;
    *line = (LogLine){ reading->path, offset, g_string_new(NULL) };
    append_excerpt(line->text, text + nuls, size - nuls, MAX(found->match - found->start, nuls) - nuls, LOG_LINE_BYTES);
    g_queue_push_tail(&reading->found, line);
    reading->weight += line->text->len + 1;
    for (guint count = reading->found.length + tail->found.length;
         reading->found.length > 0 && count > 1 &&
         (count > tail->lines || reading->weight + tail->weight > tail->bytes);
         count--) {
        line = g_queue_pop_head(&reading->found);
        reading->weight -= line->text->len + 1;
        line_free(line);
        tail->full = true;
    }
}

static bool read_block(Reading *reading, Block *block, GError **error)
{
    if (block->unfinished && !block->continued) {
        reading->line_is_kept = false;
        reading->line_start = block->offset;
    }
    g_autoptr(GError) problem = NULL;
    for (Found found = { .end = skip_earlier(reading, block) }; found.end < block->size;) {
        if (!reading->tail->matcher)
            found = (Found){ found.end, line_end(block, found.end), found.end };
        else if (!matcher_find(reading->tail->matcher, block, found.end, &found, &problem))
            break;
        keep_line(reading, block, &found);
    }
    return problem ? fail_with(error, &problem) : deadline_check(reading->tail->deadline, error);
}

static bool check_reader(const Reading *reading, GError **error)
{
    if (reading->reader.problem == EBADMSG)
        return fail(error, JISR_ERROR_INVALID, "%s is a damaged or unfinished gzip file.", reading->path);
    errno = reading->reader.problem;
    return !errno || fail_errno(error, "Cannot read %s", reading->path);
}

/* Reads forwards, and puts the last lines of the stretch in front of the tail's. */
static bool read_stretch(Reading *reading, gzFile gzip, gint64 from, gint64 to, GError **error)
{
    Tail *tail = reading->tail;
    line_reader_start(&reading->reader, reading->fd, gzip, from, to);
    for (Block block; line_reader_next(&reading->reader, &block);)
        if (!read_block(reading, &block, error))
            return false;
    if (!check_reader(reading, error))
        return false;
    while (reading->found.length > 0)
        g_queue_push_head_link(&tail->found, g_queue_pop_tail_link(&reading->found));
    tail->weight += reading->weight;
    tail->searched_to = from;
    reading->weight = 0;
    return true;
}

/* The start of the first line after `at`, or `to` if none begins before that. Among NULs any place will do. */
static gint64 next_line_start(Reading *reading, gint64 at, gint64 to)
{
    line_reader_start(&reading->reader, reading->fd, NULL, at, to);
    for (Block block; line_reader_next(&reading->reader, &block);) {
        if (!block.continued && block.offset > at)
            return at;
        if (!block.unfinished)
            return block.offset + line_end(&block, 0);
    }
    return to;
}

static gint64 probe(Reading *reading, gint64 at, gint64 to)
{
    gint64 latest = NO_STAMP;
    Block block = { 0 };
    line_reader_start(&reading->reader, reading->fd, NULL, at, to);
    for (int tries = 0; tries < 2 && block.size == 0; tries++)
        line_reader_next(&reading->reader, &block);
    for (size_t start = 0, stamps = 0; start < block.size && stamps < PROBE_STAMPS; start = line_end(&block, start)) {
        gint64 stamp = start == 0 ? NO_STAMP : stamp_at(reading, &block, start, line_end(&block, start));
        stamps += stamp != NO_STAMP;
        latest = MAX(latest, stamp);
    }
    return latest;
}

/* The offset of the first line at or after `since`, or `end`. */
static bool find_since(Reading *reading, gint64 end, gint64 *ret_offset, GError **error)
{
    gint64 low = 0;
    for (gint64 high = end; high - low > BISECT_UNTIL_BYTES;) {
        gint64 middle = low + (high - low) / 2;
        gint64 stamp = probe(reading, middle, end);
        *(stamp != NO_STAMP && stamp < reading->tail->since ? &low : &high) = middle;
    }
    line_reader_start(&reading->reader, reading->fd, NULL, low ? next_line_start(reading, low, end) : 0, end);
    *ret_offset = end;
    size_t unstamped = 0;
    for (Block block;
         reading->waiting && unstamped < UNSTAMPED_BYTES_LIMIT && line_reader_next(&reading->reader, &block);) {
        unstamped += reading->tail->met_stamp ? 0 : block.size;
        size_t start = skip_earlier(reading, &block);
        if (!reading->waiting)
            *ret_offset = block.offset + start;
        if (!deadline_check(reading->tail->deadline, error))
            return false;
    }
    return check_reader(reading, error);
}

static bool read_backwards(Reading *reading, gint64 end, GError **error)
{
    gint64 floor = 0;
    reading->tail->searched_to = end;
    if (reading->waiting && !find_since(reading, end, &floor, error))
        return false;
    for (gint64 window = FIRST_WINDOW_BYTES; end > floor && !reading->tail->full;) {
        gint64 from = end - window > floor ? next_line_start(reading, end - window, end) : floor;
        /* A line longer than the widest window is taken as several. */
        if (from >= end && window == WINDOW_BYTES_LIMIT)
            from = end - window;
        if (from < end && !read_stretch(reading, NULL, from, end, error))
            return false;
        end = MIN(from, end);
        window = MIN(2 * window, WINDOW_BYTES_LIMIT);
    }
    return true;
}

static bool read_gzip(Reading *reading, gint64 end, GError **error)
{
    auto_fd int copy = fcntl(reading->fd, F_DUPFD_CLOEXEC, 0);
    gzFile gzip = copy < 0 ? NULL : gzdopen(copy, "r");
    if (!gzip)
        return fail_errno(error, "Cannot read %s", reading->path);
    copy = -1;
    bool done = read_stretch(reading, gzip, 0, end, error);
    gzclose(gzip);
    return done;
}

bool tail_add_file(Tail *tail, const char *path, int fd, const struct stat *status, gint64 before, GError **error)
{
    static const struct {
        const char *magic, *program;
    } packings[] = {
        { "\xFD\x37zXZ", "xzcat" },
        { "\x28\xB5\x2F\xFD", "zstdcat" },
        { "BZh9", "bzcat" },
        { "LPKSHHRH", "journalctl" },
    };
    char start[16] = { 0 };
    if (pread(fd, start, sizeof start - 1, 0) < 0)
        return fail_errno(error, "Cannot read %s", path);
    for (size_t i = 0; i < G_N_ELEMENTS(packings); i++)
        if (g_str_has_prefix(start, packings[i].magic))
            return fail(error, JISR_ERROR_UNSUPPORTED, "%s is neither text nor gzip. Read it with %s in shell_read.",
                        path, packings[i].program);

    g_auto(Reading) reading = {
        .tail = tail, .path = path, .fd = fd, .written = status->st_mtim.tv_sec, .waiting = tail->since != NO_STAMP
    };
    tail->searched_to = before;
    if (g_str_has_prefix(start, "\x1F\x8B"))
        return read_gzip(&reading, before, error);
    /* The kernel's files claim to be empty. */
    return status->st_size == 0 ? read_stretch(&reading, NULL, 0, before, error)
                                : read_backwards(&reading, MIN(before, status->st_size), error);
}
