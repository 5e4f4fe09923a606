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
    /* A stolen session must not be able to do this. */
    bool terminal_only;
} OwnerAction;

/* Each subject's actions, ending with an empty row. owner.c lists the subjects. */
extern const OwnerAction chain_actions[];
extern const OwnerAction change_actions[];
extern const OwnerAction access_actions[];
extern const OwnerAction setup_actions[];
extern const OwnerAction skill_actions[];
extern const OwnerAction host_actions[];
extern const OwnerAction audit_actions[];

/* Ends with NULL. */
extern const OwnerAction *const owner_subjects[];

#define FOR_ACTION(action)                                                                                   \
    for (const OwnerAction *const *action##_subject = owner_subjects; *action##_subject; action##_subject++) \
        for (const OwnerAction *(action) = *action##_subject; (action)->name; (action)++)

/* How the owner asked. A revocation acts for them on the chains of the client that they revoked. */
typedef enum { VIA_COMMAND_LINE, VIA_CONSOLE, VIA_API, VIA_REVOCATION } Via;

const OwnerAction *owner_find(const char *name);

/* The caller has established that this is the owner. `args` may be NULL. */
json_t *owner_run(Gateway *gateway, Via via, const char *name, json_t *args, GError **error);

/* For actions: calls a tool as the owner, who needs no chain and sees no more than assistants do. */
json_t *owner_call(Gateway *gateway, const char *tool, json_t *args, double seconds, GError **error);
