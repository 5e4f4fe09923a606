/* The last lines of a log that pass a filter. A plain file is read from its end, and only as far back as is needed. */
#pragma once
#include "remote/runner/read/matcher.h"

#include <sys/stat.h>

#define LOG_LINE_BYTES 4000

typedef struct {
    const char *path; /* of its file, borrowed */
    gint64 offset;
    GString *text;
} LogLine;

typedef struct {
    /* What is wanted. */
    size_t lines, bytes;
    Matcher *matcher; /* or NULL */
    gint64 since;     /* or NO_STAMP */
    GTimeZone *zone;
    const Deadline *deadline;

    /* What has been found. */
    GQueue found; /* of LogLine, oldest first */
    size_t weight;
    bool full;          /* an earlier line would have passed too */
    bool met_since;     /* a line was older than `since` */
    bool met_stamp;     /* a line had a time at all */
    gint64 searched_to; /* the offset from which the latest file has been searched; its end if none of it */
} Tail;

/* Puts the file's lines that start before offset `before` in front of those found so far, which it keeps even when it
 * fails. A gzipped file is recognised by its content, and its offsets count the unpacked bytes. */
bool tail_add_file(Tail *tail, const char *path, int fd, const struct stat *status, gint64 before, GError **error);

void tail_clear(Tail *tail);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tail, tail_clear)
