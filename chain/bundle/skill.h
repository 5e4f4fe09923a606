/* The files of a skill: the regular files in and under its folder. Links, .git and .env files are no part of it,
 * so they are never listed, served, copied or run. */
#pragma once
#include "chain/bundle/item.h"

#define SKILL_FILE "SKILL.md"
/* Those of MCP's skills extension. */
#define SKILL_FILE_LIMIT 512
#define SKILL_SIZE_LIMIT ((size_t)16 << 20)

/* The path of the folder's SKILL.md, or NULL if it is no skill. */
char *skill_file_in(const char *folder);

/* The paths of a local skill's files, relative to its folder, sorted. */
GStrv skill_paths(const Item *skill, GError **error);

/* One of those files. Any other path fails with JISR_ERROR_NOT_FOUND. */
GBytes *skill_read(const Item *skill, const char *path, GError **error);
