/* Finds files that are bind-mounted singly, as container engines do with configuration. A rename over the source of
 * such a mount leaves the old content showing through it, and a rename over its target fails. */
#pragma once
#include <stdbool.h>

/* Whether the file at this physical path is either end of a mount, in any namespace that /proc shows. */
bool mounts_involve(const char *path);
