/* The skills that can be used on one host, each name once. */
#pragma once
#include "gateway/skills/skills.h"

/* How long a reader waits for a host's project. The runbooks must be at hand when the host is not. */
#define PROJECT_SECONDS 5

typedef struct {
    GPtrArray *items;   /* of Item, for FOR_ITEMS: the project's, then those of the catalog that they leave */
    json_t *problems;   /* of the catalog and the project */
    char *note;         /* why the project's are missing, or NULL */
    GPtrArray *project; /* of Skill */
} SkillIndex;

/* Valid for as long as the project's catalog. */
SkillIndex skill_index(const Project *project);
void skill_index_clear(SkillIndex *index);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SkillIndex, skill_index_clear)

/* {"name", "description"}, with the description on one short line. */
json_t *item_summary(const Item *item);
