/* log_read, for the tools that have an action of the same meaning. */
#pragma once
#include "gateway/tools/call.h"

#define LOG_LINES_PARAM                                                                                         \
    {                                                                                                           \
        "lines", PARAM_INT, OPTIONAL, "How many lines, counted from the end (100).", .least = 1, .most = 100000 \
    }

/* The log that the argument `source` names, which is "path", "unit" or "container". */
json_t *log_read_named(Call *call, const char *source, GError **error);
