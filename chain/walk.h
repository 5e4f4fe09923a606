/* Starting a chain and moving it between stages.
 *
 * A move may need the host first (to pin paths, to run checks, to undo), and nobody waits for a host inside a
 * transaction. So a caller asks whether the move is allowed, does that work, and then makes the move, which holds only
 * if the chain has not moved meanwhile. Of two doubled calls one moves the chain, and the other finds itself repeated.
 */
#pragma once
#include "base/digest.h"
#include "chain/chain.h"

Chain *chain_start(Chains *chains, const char *grant, const char *host, const char *task, GError **error);

typedef enum { MOVE_FINISH, MOVE_REWORK, MOVE_REPLAN, MOVE_ABORT } MoveKind;

typedef struct {
    MoveKind kind;
    Digest call;      /* of the call's arguments; empty for the owner */
    const char *text; /* the stage's output, or the reason for going back */
    /* For MOVE_FINISH. */
    Stage stage;
    const json_t *scope; /* PLAN; pinned by the time of chain_move */
    const json_t *checks;
    const json_t *tasks; /* TASKS */
} Move;

/* Whether this very call made the chain's last move. */
bool chain_repeats(const Chain *chain, const Move *move);

/* Every rule that stored facts can decide. Each refusal gives the call to make instead. */
bool chain_may_move(Chains *chains, const Chain *chain, const Move *move, GError **error);

/* Returns the chain as it then stands. */
Chain *chain_move(Chains *chains, const Chain *chain, const Move *move, bool *ret_repeated, GError **error);
