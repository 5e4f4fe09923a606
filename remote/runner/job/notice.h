/* Picks out of a job's output what a reader looks for first. */
#pragma once
#include "base/json.h"

#define NOTICE_PROBLEMS 20
#define NOTICE_URLS 10

/* Sets "problems", the first and the last lines that report errors, and "urls", those of this machine first. Each is
 * listed once, without colour codes. */
void notice(json_t *result, const char *output, size_t size);
