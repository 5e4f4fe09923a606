/* The limit on how fast one grant calls tools: JISR_CALL_RATE a second, and as many at once after a quiet second. */
#pragma once
#include "gateway/gateway.h"

Rates *rates_new(void);
void rates_free(Rates *rates);

/* Counts one call, or fails with JISR_ERROR_REFUSED. */
bool rate_admit(Gateway *gateway, const Principal *who, const char *tool, GError **error);
