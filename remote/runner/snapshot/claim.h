/* The commands whose changes are not recorded yet, of all gateways that share the store. Each has a file,
 * v1/running/GATEWAY.ID, that holds {"change_id", "reach"} and is locked while a call waits for the command. */
#pragma once
#include "remote/runner/store/store.h"

/* Call it under the store's lock. Returns the descriptor that holds the claim's own lock, or -1. */
int claim_add(StoreWork *work, const char *change_id, const json_t *reach, GError **error);
/* Unlocks and closes that descriptor. */
void claim_release(int *fd);
void claim_remove(StoreWork *work, const char *change_id);

/* The claims that overlap `reach`, or all if it is NULL. Each has "awaited" too: whether it is locked. */
json_t *claims_list(const StoreWork *work, const json_t *reach);
