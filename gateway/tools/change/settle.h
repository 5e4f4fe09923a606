/* Brings the ledger into line with a host after a crash or a cut link. */
#pragma once
#include "base/clock.h"
#include "gateway/gateway.h"

/* Each pending change that no call is working on becomes applied, is withdrawn, or stays pending because it is
 * still under way. Costs no round trip when there is none. */
bool changes_settle(Gateway *gateway, Host *host, const Deadline *deadline, GError **error);

/* The same, less the changes of jobs that were last seen running. Each of those would cost a round trip, and the
 * steward settles it soon after it ends. */
bool changes_settle_unwatched(Gateway *gateway, Host *host, const Deadline *deadline, GError **error);
