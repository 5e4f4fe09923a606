/* An SSH session with its one channel, as a carrier. */
#pragma once
#include "remote/link/login.h"

/* Both take `session`. The first runs `command` in the account's login shell; the second reaches `onward`. */
Carrier *channel_exec(const Dial *dial, ssh_session session, const char *command, GError **error);
Carrier *channel_forward(const Dial *dial, ssh_session session, const Login *onward, GError **error);
