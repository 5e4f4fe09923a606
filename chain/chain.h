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

/* "SPEC" to "DELIVER", and "DONE". */
const char *stage_name(Stage stage);

/* Takes any letter case. Fails with JISR_ERROR_INVALID. */
bool stage_from_name(const char *name, Stage *ret_stage, GError **error);

typedef enum {
    CHAIN_ACTIVE,
    CHAIN_AWAITING_APPROVAL,
    CHAIN_DENIED, /* or revoked */
    /* The rest are no longer live. */
    CHAIN_DELIVERED,
    CHAIN_ABORTED,
    CHAIN_EXPIRED,
} ChainState;

const char *chain_state_name(ChainState state);

typedef struct {
    char *id;
    char *grant;
    char *host;
    char *task;
    Stage stage;
    json_t *scope; /* entries, as text; empty before PLAN is finished */
    ChainState state;
    gint64 revision;    /* grows with each move between stages */
    char *plan;         /* NULL before PLAN is finished */
    json_t *checks;     /* [{"command" | "url" | "sql", "expect"?}] */
    json_t *checklist;  /* [{"number", "state": "open" | "done" | "dropped", "text", "reason"?}] */
    char *approval_url; /* of the present plan; NULL before BUILD */
    json_t *row;        /* the stored record, for the engine's own use */
} Chain;

/* Any chain, live or not, which stays as idle as it was. A NULL `grant` is the owner's, who sees all.
 * Fails with JISR_ERROR_NO_CHAIN. */
Chain *chain_load(Chains *chains, const char *id, const char *grant, GError **error);

static inline bool chain_is_live(const Chain *chain)
{
    return chain->state < CHAIN_DELIVERED;
}

/* Where the chain stands and the exact call that takes it further, in whole sentences. */
char *chain_next(const Chain *chain);

void chain_free(Chain *chain);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chain, chain_free)
