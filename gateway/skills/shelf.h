/* The skills that the owner has added: bundle/skills in the state folder. Nothing there is ever deleted; a skill that
 * is removed or replaced moves to removed-skills beside the bundle. Each change takes effect at once. */
#pragma once
#include "gateway/skills/skills.h"

/* All or nothing. Fails with JISR_ERROR_CONFLICT if the name is taken there, unless `replace`. Returns the folder. */
char *shelf_add(Gateway *gateway, const char *name, const GPtrArray *files, bool replace, GError **error);

/* Returns the folder in which it is now kept. */
char *shelf_remove(Gateway *gateway, const Item *skill, GError **error);
