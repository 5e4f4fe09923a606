/* The times that logs put on their lines, and that people give as `since`. Times are seconds since 1970. */
#pragma once
#include "base/error.h"

#define NO_STAMP G_MININT64

/* `zone` is for stamps that name none, and `written` is when the log last changed, for those that name no year. */
gint64 stamp_of_line(const char *line, size_t size, GTimeZone *zone, gint64 written);

/* "15m", "2 hours ago", "today", "yesterday", "14:30", a date, or any stamp that a log may have. */
bool stamp_parse_since(const char *text, GTimeZone *zone, gint64 now, gint64 *ret_time, GError **error);
