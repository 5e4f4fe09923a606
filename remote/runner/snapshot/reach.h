/* Where one command may write: the scope's paths as far as they lie under a root, or the part of them that the call
 * chose. A reach is {"tops": the physical paths, sorted; "named": the scope's own paths}. */
#pragma once
#include "remote/runner/access/rules.h"
#include "remote/runner/op.h"

/* `paths` may be NULL. Fails as place_find_writable does if one of them is not in the scope. */
json_t *reach_new(const Runner *runner, const View *view, const Permit *permit, const json_t *paths, GError **error);

/* Whether the scope names this very path. Naming a database names its journals too. */
bool reach_names(const json_t *reach, const char *path);

bool reach_covers(const json_t *reach, const char *path);
bool reach_overlaps(const json_t *reach, const json_t *other);
