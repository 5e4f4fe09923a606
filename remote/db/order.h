/* Engines check a constraint after each row, so rows that depend on one another must be put back in order. */
#pragma once
#include "base/json.h"

/* All three map a row's key. Notes in `waits` that a row comes after any other which, in `holders`, has in the columns
 * `held` the values that it has, in `rows`, in the columns `wanted`. */
void order_tie(json_t *waits, json_t *rows, const json_t *wanted, json_t *holders, const json_t *held);

/* The keys of `rows`, each after those that it waits for. A cycle is broken anywhere. */
json_t *order_rows(json_t *rows, const json_t *waits);
