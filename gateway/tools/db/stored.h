/* The images of a change to rows or keys. They are kept in the target's store, and never on the gateway. */
#pragma once
#include "gateway/tools/call.h"

/* Makes `body` durable as the call's change. Nothing is committed before this, so a cut link is no unknown outcome. */
bool stored_save(Call *call, GBytes *body, GError **error);

/* Takes a row of the ledger. Fails with JISR_ERROR_NOT_FOUND if nothing was saved, and then nothing ever will be. */
GBytes *stored_load(Call *call, const json_t *change, GError **error);
