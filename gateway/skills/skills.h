/* Skills from all three sources: the project on a host, then the owner's, then ours.
 * A project's text is the target's, so it may reach a client only as the result of a tool. */
#pragma once
#include "chain/bundle/skill.h"
#include "gateway/gateway.h"

typedef struct {
    const Item *item;
    GPtrArray *files; /* of SkillFile */
    const Host *host; /* NULL unless it is a project's */
    Catalog *catalog; /* which holds `item`, unless it is a project's */
} Skill;

void skill_free(Skill *skill);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Skill, skill_free)

/* A skill of the catalog. For `wanted`, see skill_files_read. */
Skill *skill_local(Catalog *catalog, const Item *item, const char *wanted, GError **error);

typedef struct {
    const Host *host;
    const Catalog *catalog;
    const Deadline *deadline;
} Project;

/* The project's skills, with SKILL.md as the only file of each. One round trip. For `problems`, see problem.h. */
GPtrArray *project_skills(const Project *project, json_t *problems, GError **error);

/* One of them, with all its files listed. One round trip, or none for a name that the catalog reserves.
 * NULL with no error means that the project has no such skill. */
Skill *project_skill(const Project *project, const char *name, const char *wanted, GError **error);
