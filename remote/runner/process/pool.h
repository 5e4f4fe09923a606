/* The runner's keepers. One that has finished its command waits here for the next, so a call rarely starts one. */
#pragma once
#include "base/clock.h"
#include "remote/wire/message.h"

typedef struct Pool Pool;

Pool *pool_new(void);
/* The idle keepers then exit. */
void pool_free(Pool *pool);

/* Gives an order (keeper.h) to a keeper and waits for its reply. The order carries the time allowed; `deadline` is
 * watched only for a cancellation. `readable` may be -1. */
bool pool_ask(Pool *pool, const Message *order, int readable, const Deadline *deadline, Message *ret_reply,
              GError **error);
