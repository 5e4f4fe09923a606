/* What the chain tools share. */
#pragma once
#include "chain/walk.h"
#include "gateway/tools/call.h"

#define PARAM_CHAIN_ID                                               \
    {                                                                \
        "chain_id", PARAM_TEXT, REQUIRED, "The id from chain_start." \
    }

/* Where the chain stands, the brief for its stage, and the facts that the stage needs. */
json_t *chain_reply(Call *call, const Chain *chain, GError **error);

/* Work on the host that must succeed before a move. It may complete the move, and adds what it has to say to `extra`,
 * which also keeps alive whatever the move then borrows. */
typedef bool MovePreparation(Call *call, const Chain *chain, Move *move, json_t *extra, GError **error);

/* Makes the move on the call's chain and returns the reply. The call that made the last move is answered again, with
 * "repeated", even if it ended the chain; so a tool that uses this is `any_chain`. */
json_t *chain_reply_to_move(Call *call, Move *move, MovePreparation *prepare, GError **error);
