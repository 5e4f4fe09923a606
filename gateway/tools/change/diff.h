/* Makes a unified diff from the windows that a runner sent (remote/runner/write/report.h). */
#pragma once
#include "base/json.h"

/* Replaces the runner's fields in `reply` by "diff", if there is one, and by "diff_truncated" if it passes `limit`
 * bytes. The windows are not trusted. */
void diff_render(json_t *reply, GBytes *windows, size_t limit);
