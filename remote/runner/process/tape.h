/* A stream of any length in bounded space: its first `head` bytes and, in a ring, its last `tail` bytes. It lives in a
 * descriptor, of memory or of a file, so that another process can read it while it grows. */
#pragma once
#include "base/error.h"

typedef struct {
    guint64 head, tail;
    guint64 size;    /* of the whole stream so far */
    guint64 claimed; /* what the size will be once the write under way is done */
    guint64 lost;    /* bytes that found no room on the disk, and are not counted in the size */
} TapePosition;

typedef struct {
    int fd;
    TapePosition at;
} Tape;

/* In memory. On failure errno says why. */
bool tape_new(Tape *tape, size_t head, size_t tail);
/* Takes `fd`, which holds a tape that someone else writes. */
bool tape_load(Tape *tape, int fd);
/* Goes on in the empty file `fd`, which it takes. */
bool tape_move(Tape *tape, int fd);
void tape_clear(Tape *tape);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tape, tape_clear)

void tape_add(Tape *tape, const char *bytes, size_t size);

/* Appends up to `limit` bytes from *offset on, stopping at the part that is no longer kept. If *offset lies in that
 * part, it is first moved past it. */
void tape_read(Tape *tape, guint64 *offset, size_t limit, GString *out);

/* Appends at most `limit` bytes of the stream: all of it, or its head, a line that gives the size left out, and its
 * tail. Returns that size. */
guint64 tape_summarise(Tape *tape, size_t limit, GString *out);

/* Where to end a piece that is followed by more: after a line if one ends near, and else after a character. */
size_t tape_cut(const char *text, size_t size);
