/* Which skills may run their scripts. Trust is given to a skill's exact files, so any change to one ends it. */
#pragma once
#include "gateway/skills/skills.h"

/* `skill` must have been read with SKILL_EVERY_FILE. */
bool trust_grant(Db *db, const Skill *skill, GError **error);

/* `host` is NULL for a skill on the gateway. */
bool trust_withdraw(Db *db, const Host *host, const char *name, GError **error);

/* The digest that was trusted. NULL with no error means that there is none. */
char *trust_pinned(Db *db, const Host *host, const char *name, GError **error);

/* The skill that `name` means on `host`, with the content of every file, if those are the very bytes that the owner
 * trusted; else JISR_ERROR_NEEDS_APPROVAL. Run a copy of these files, never the skill's folder, which can change. */
Skill *skill_trusted(Gateway *gateway, const Host *host, const char *name, const Deadline *deadline, GError **error);
