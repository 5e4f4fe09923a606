/* Tells JISR_NOTIFY_URL of each request for approval. A notice holds the host's name and a link that needs the owner's
 * login, and nothing that a model wrote. It is sent from a thread of its own, so a slow webhook delays nothing. */
#pragma once
#include "gateway/gateway.h"

/* NULL if no URL is set. Call it before chains_run. */
Notifier *notifier_new(Gateway *gateway);
/* Call it after chains_halt. Gives the notices that remain a moment to leave. */
void notifier_free(Notifier *notifier);
