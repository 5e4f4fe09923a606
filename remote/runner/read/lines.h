/* Reads a file of any size, plain or gzipped, as blocks of whole lines in a buffer of fixed size. */
#pragma once
#include "base/error.h"

#include <zlib.h>

#define LINE_BUFFER_BYTES ((size_t)256 << 10)
/* A longer line comes in pieces, each of which repeats this much of the one before. */
#define LINE_OVERLAP_BYTES 4096

typedef struct {
    char *text;
    size_t size;
    gint64 offset;   /* of `text` in the content */
    bool continued;  /* its first line began in an earlier block */
    bool unfinished; /* it is a piece of one line, which goes on */
    bool blanked;    /* its secrets have been overwritten; see base/mask.h */
} Block;

/* Zero it to begin with. One reader serves many files in turn. */
typedef struct {
    int fd;
    gzFile gzip;
    gint64 offset, end;
    char *buffer;
    size_t filled, used;
    bool in_line, ended;
    bool binary; /* a NUL was among the first bytes read */
    int problem; /* errno, or EBADMSG for damaged compression */
} LineReader;

/* Reads the bytes from `from` up to `to` of `fd`, or of `gzip` from where it stands if that is given. Both stay the
 * caller's. NULs at the start of a line, which a log that was truncated while open begins with, are passed over. */
void line_reader_start(LineReader *reader, int fd, gzFile gzip, gint64 from, gint64 to);
/* False at the end, and after a problem. */
bool line_reader_next(LineReader *reader, Block *ret_block);
void line_reader_clear(LineReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LineReader, line_reader_clear)

/* By git's rule: a NUL in the first 8,000 bytes. */
bool looks_binary(const char *start, size_t size);

size_t count_newlines(const char *text, size_t size);

/* The line without its ending, cut to about `limit` bytes around `focus`, with an ellipsis wherever it was cut. */
void append_excerpt(GString *out, const char *line, size_t size, size_t focus, size_t limit);
