/* The backstop on a result's size. Handlers page; this cuts what still does not fit, and marks each cut. */
#pragma once
#include "base/json.h"

/* Returns `value`, or a copy in which the longest texts have lost their middle and the longest lists their end, so
 * that it holds about `budget` bytes. Short fields are kept whole. */
json_t *bound_value(json_t *value, size_t budget);

/* The same for a tool's result, which then says so in "truncated" and "more". An image does not count. */
json_t *bound_result(json_t *result, size_t budget);
