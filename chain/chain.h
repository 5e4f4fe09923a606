/* One chain, as it stood when it was loaded. */
#pragma once
#include "chain/chains.h"

typedef enum {
    STAGE_SPEC,
    STAGE_CLARIFY,
    STAGE_PLAN,
    STAGE_TASKS,
    STAGE_BUILD,
    STAGE_TEST,
    STAGE_SECURITY,
    STAGE_QUALITY,
    STAGE_REVIEW,
    STAGE_DELIVER,
    STAGE_DONE,
} Stage;

typedef struct {
    char *id;
    char *grant;
    char *host;
    char *task;
    Stage stage;
    json_t *scope; /* entries, as text; empty before PLAN is finished */
} Chain;

void chain_free(Chain *chain);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chain, chain_free)
