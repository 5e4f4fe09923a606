/* Which tables and columns are hidden, by their names. */
#pragma once
#include <stdbool.h>

/* The owner's HIDE and SHOW settings, of which the "table:" entries count. */
typedef struct {
    const char *const *hide, *const *show;
} Hiding;

bool hiding_table(const Hiding *hiding, const char *schema, const char *table);
bool hiding_column(const Hiding *hiding, const char *table, const char *column);

/* Whether SHOW has the column `name` of the table `outer`, or with NULL for that, the table `name`. */
bool hiding_lifts(const Hiding *hiding, const char *outer, const char *name);
