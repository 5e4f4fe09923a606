/* A connection to the ssh-agent that ends on time. libssh would wait for the agent's answer for ever. */
#pragma once
#include "base/clock.h"

#include <libssh/libssh.h>

typedef struct Agent Agent;

/* Has `session` use the agent whose socket is at `path`, until the deadline. On failure errno says why. */
Agent *agent_attach(ssh_session session, const char *path, const Deadline *deadline);

/* Frees it, and returns false if the deadline came first. */
bool agent_detach(Agent *agent);
