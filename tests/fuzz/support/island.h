/* A real gateway that can reach nothing. The calls that would leave the process are replaced when it is linked, and
 * beneath them a system call filter ends the process if it makes a socket. Its state is in a temporary folder. */
#pragma once
#include "gateway/gateway.h"

Gateway *island_open(void);
