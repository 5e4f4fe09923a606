/* What the gateway and the runner agree that a skill's folder holds. */
#pragma once
#include "base/error.h"

#define SKILL_FILE "SKILL.md"
/* The reference loader accepts this spelling too. Jisr presents it as SKILL_FILE. */
#define SKILL_FILE_LOWER "skill.md"

/* In place of the path of one wanted file. */
#define SKILL_EVERY_FILE "/"

/* The first two are those of MCP's skills extension. */
#define SKILL_FILE_LIMIT 512
#define SKILL_SIZE_LIMIT ((size_t)16 << 20)
#define SKILL_TEXT_LIMIT ((size_t)1 << 20)

static inline bool skill_file_is_wanted(const char *path, const char *wanted)
{
    return wanted && (g_str_equal(wanted, path) || g_str_equal(wanted, SKILL_EVERY_FILE));
}

/* Fails if a skill of so many files and bytes is over its limits. */
static inline bool skill_check_size(const char *folder, size_t files, size_t bytes, GError **error)
{
    return (files <= SKILL_FILE_LIMIT && bytes <= SKILL_SIZE_LIMIT) ||
           fail(error, JISR_ERROR_TOO_LARGE, "The skill in %s has more than %d files or %zu MiB. Move the rest out.",
                folder, SKILL_FILE_LIMIT, SKILL_SIZE_LIMIT >> 20);
}
