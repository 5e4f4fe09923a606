/* The owner's controls. The CLI, the console's pages and its JSON API all go through owner_run; no assistant can. */
#pragma once
#include "gateway/gateway.h"
#include "gateway/tools/tool.h"

typedef struct {
    const char *name;
    const char *summary;
    /* Recorded in the audit log, and never done by a GET. */
    bool changes;
    const Param *params;
    json_t *(*run)(Gateway *gateway, json_t *args, GError **error);
} OwnerAction;

/* Each subject's actions, ending with an empty row. owner.c lists the subjects. */
extern const OwnerAction chain_actions[];
extern const OwnerAction change_actions[];
extern const OwnerAction access_actions[];
extern const OwnerAction setup_actions[];
extern const OwnerAction skill_actions[];

const OwnerAction *owner_find(const char *name);

/* The caller has established that this is the owner; `via` says how, for the audit log. `args` may be NULL. */
json_t *owner_run(Gateway *gateway, const char *via, const char *name, json_t *args, GError **error);
