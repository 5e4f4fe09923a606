/* All that a stack of bundle folders held at one moment. Immutable, and shared by reference. */
#pragma once
#include "chain/bundle/item.h"
#include "chain/chain.h"

#define STAGES_FILE "stages.yaml"
#define RULES_FILE "AGENTS.md"

/* Who drives a stage. Either item is NULL if the owner has disabled it. */
typedef struct {
    const Item *agent;
    const Item *skill;
    bool runbooks; /* its brief names those that fit the task */
} Driver;

typedef struct {
    GPtrArray *items[ITEM_KINDS]; /* of Item, by name */
    Driver drivers[STAGE_DONE];
    json_t *problems; /* see problem.h */
} Catalog;

/* The first folder is ours and the rest are the owner's. An item replaces one of the same kind and name from an
 * earlier folder. Never fails: a missing folder is empty, and a bad file is a problem. */
Catalog *catalog_load(const char *const *folders);
/* Just the skills in and under one folder, wherever they lie. */
Catalog *catalog_scan(const char *folder);
Catalog *catalog_ref(Catalog *catalog);
void catalog_unref(Catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_unref)

#define FOR_ITEMS(item, list)                                                        \
    for (const Item *(item), *const *item##_at = (const Item *const *)(list)->pdata; \
         item##_at && ((item) = *item##_at); item##_at++)

const Item *catalog_find(const Catalog *catalog, ItemKind kind, const char *name);

/* By a name as a model gives it: bare, or after its kind, as in "agent/tester". */
const Item *catalog_lookup(const Catalog *catalog, const char *name);

/* Whether a project's skill may not take this name, since it is that of a stage's agent or skill, or of the rules. */
bool catalog_reserves(const Catalog *catalog, const char *name);
