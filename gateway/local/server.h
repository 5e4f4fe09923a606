/* Serves the local sockets. A connection may have many calls in progress, and their answers come in any order. */
#pragma once
#include "gateway/gateway.h"

typedef struct LocalServer LocalServer;

LocalServer *local_server_start(Gateway *gateway, GError **error);

/* Stops accepting and reading, lets running calls answer, and frees the server. */
void local_server_stop(LocalServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LocalServer, local_server_stop)
