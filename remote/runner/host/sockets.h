/* The host's listening TCP sockets, from /proc/net. */
#pragma once
#include "base/json.h"

/* Those on `port`, or with 0 on any: {LINK: {"address", "port", "uid"}}. LINK is what a descriptor of
 * the socket links to in /proc/PID/fd. */
json_t *sockets_listening(unsigned port);
