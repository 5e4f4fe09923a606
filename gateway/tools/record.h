/* What the dispatcher stores about a call: its audit entries and, for a write, its row in the ledger. */
#pragma once
#include "gateway/tools/call.h"

/* Durable before the write is attempted. If it fails, the write must not be. */
bool record_intent(const Call *call, GError **error);

/* Settles what record_intent began. After an unknown outcome the change stays pending, for the target to settle. */
void record_change(const Call *call, const json_t *result, const GError *failure);

/* For every other call, and every refusal. `name` is the tool that was asked for, which need not exist. */
void record_call(const Call *call, const char *name, const GError *failure);
