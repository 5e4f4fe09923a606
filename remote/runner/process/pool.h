/* The runner's keepers. One that has finished its command waits here for the next, so a call rarely starts one. */
#pragma once
#include "base/clock.h"
#include "remote/wire/message.h"

typedef struct Pool Pool;

/* Says that this program, started again with the word "keep", is a keeper. Until then none is started: any other
 * program that links this code, such as a test, would start itself without end. */
void pool_enable(void);
bool pool_is_enabled(void);

Pool *pool_new(void);
/* After either, the idle keepers exit. */
void pool_dismiss(Pool *pool);
void pool_free(Pool *pool);

/* Gives an order (keeper.h) to a keeper and waits for its reply. The order carries the time allowed; `deadline` is
 * watched only for a cancellation. `readable` may be -1. */
bool pool_ask(Pool *pool, const Message *order, int readable, const Deadline *deadline, Message *ret_reply,
              GError **error);
