/* The files that assistants can read and that look like real data: exports, dumps, databases and backup archives. */
#pragma once
#include "gateway/gateway.h"

/* {"host", "setting": the one that takes the patterns, "files": [{"path", "kind", "size", "pattern"}], "total",
 * "complete"}. The files are the largest 50. It is not complete if a root could not be searched to its end within
 * 30 seconds or the deadline. */
json_t *exposed_files(const Host *host, const Deadline *deadline, GError **error);

/* That result as lines for a terminal, with how to hide each file. NULL if there is nothing to tell. */
char *exposed_text(const json_t *exposed);
