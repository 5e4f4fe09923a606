/* Keeps the jobs on each host in line with their chains: it ends those whose chain has stopped, freezes and thaws them
 * with the pause switch, and notices when they end. It works from stored facts, so it also catches up after a restart
 * or a cut link. It settles changes whose outcome is unknown, too. A host has a thread only while it has such work, so
 * one that is down delays no other. */
#pragma once
#include "gateway/gateway.h"

/* Before chains_run. */
Steward *steward_new(Gateway *gateway);
/* After chains_halt. What the last events asked for is still attempted. */
void steward_free(Steward *steward);

/* After a live job has been enrolled. */
void steward_watch(Gateway *gateway, Host *host);

/* After a write whose outcome is unknown. */
void steward_doubt(Gateway *gateway, const Host *host);
