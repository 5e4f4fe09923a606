/* The files of a skill: the regular files in and under its folder. Links, .git and .env files are no part of it,
 * so they are never listed, served, copied or run. */
#pragma once
#include "base/digest.h"
#include "base/json.h"
#include "base/skill_format.h"

typedef struct {
    char *path;      /* relative to the skill's folder */
    GBytes *content; /* NULL unless it was wanted */
    bool executable;
} SkillFile;

/* An array of SkillFile. Adding takes `content`. */
GPtrArray *skill_files_new(void);
void skill_files_add(GPtrArray *files, const char *path, GBytes *content, bool executable);
const SkillFile *skill_files_find(const GPtrArray *files, const char *path);
json_t *skill_files_paths(const GPtrArray *files);

Digest skill_file_digest(const SkillFile *file);

/* Covers the path, content and executable bit of each file. All must have been read. */
Digest skill_files_digest(const GPtrArray *files);

/* Whether a path that came from elsewhere is relative and stays within the folder. */
bool skill_path_is_inside(const char *path);

/* The path of the folder's SKILL.md, or NULL if it is no skill. */
char *skill_file_in(const char *folder);

/* The files of the local skill whose SKILL.md is at `path`, in a fixed order. `wanted` is the one to read, or NULL,
 * or SKILL_EVERY_FILE. It is only compared with what the folder holds, so it cannot lead elsewhere. */
GPtrArray *skill_files_read(const char *path, const char *wanted, GError **error);
