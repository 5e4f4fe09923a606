/* From surveyed regions to Landlock rules: a folder with nothing hidden beneath it is allowed whole, and a mixed one
 * entry by entry. Whatever cannot be examined stays out of reach. */
#pragma once
#include "remote/runner/sandbox/region.h"

typedef struct {
    Region *const *regions; /* REGION_COUNT of them */
    const View *view;
    const Deadline *deadline;
} Grant;

/* A new ruleset for all the regions, or -1. */
int grant_regions(const Grant *grant, GError **error);

/* Adds one entry, such as a new one in a mixed folder. Returns whether it is visible. */
bool grant_path(const Grant *grant, int ruleset, const char *path);
