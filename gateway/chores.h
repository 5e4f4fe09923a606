/* What a serving gateway does unasked, on a thread of its own: it reports each host's readable data files once, and
 * every hour trims the audit log and prints its head. */
#pragma once
#include "gateway/gateway.h"

typedef struct Chores Chores;

Chores *chores_start(Gateway *gateway);
/* Cancels what is under way, and waits for it. */
void chores_stop(Chores *chores);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chores, chores_stop)
