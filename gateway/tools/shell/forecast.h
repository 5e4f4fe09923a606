/* Tells the owner, before a plan with commands is approved, what its first snapshot will hold and leave out. */
#pragma once
#include "gateway/gateway.h"

/* For a pending request (chain/approval.h), or NULL: asks the host, for a few seconds at most, and adds the answer as
 * "snapshot" and in words to the meaning of the scope entry that allows commands. */
void forecast_snapshot(Gateway *gateway, json_t *approval);
