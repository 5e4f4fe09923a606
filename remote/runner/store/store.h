/* The target's backup store: content by hash, and this gateway's journal of changes. */
#pragma once
#include "remote/runner/runner.h"

/* Touches no disk and cannot fail, so that reads work on a target whose store is full or unusable. */
Store *store_new(const Runner *runner);
void store_free(Store *store);
