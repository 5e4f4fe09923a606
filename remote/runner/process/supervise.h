/* The life of one command in its keeper: from its start, through the answer to the runner, to its last process. */
#pragma once
#include "remote/runner/process/launch.h"

/* Sends one reply on `channel`. Returns whether the keeper may take another order. */
bool supervise(const Launch *launch, int channel, int signals);

/* The reply to an order that was not carried out. */
bool supervise_refuse(int channel, const GError *error);
