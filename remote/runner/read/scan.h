/* Searches one open file, and makes the rows that file_search shows. */
#pragma once
#include "base/json.h"
#include "remote/runner/read/matcher.h"

typedef struct {
    Matcher *matcher;
    LineReader reader;
    const Deadline *deadline;
    gint64 context; /* lines on each side */
    size_t most;    /* rows from one file */
    size_t bytes;   /* and about their weight */
} Scanner;

/* Returns [{"line", "text", "before"[], "after"[]}] for the matches after line `after`, or NULL for none. After an
 * error they are those found so far. The reader then tells whether the file was binary, or could not be read. */
json_t *scan_file(Scanner *scanner, int fd, gint64 size, gint64 after, GError **error);

/* What a row adds to a result, given the length of its path. */
size_t scan_row_weight(const json_t *row, size_t path_length);
