/* A local listener whose connections are relayed to an endpoint, for client libraries that insist on connecting by
 * themselves. It is TCP where the far end is, because they treat a Unix socket as private and skip TLS on it. Only
 * this process is let in. */
#pragma once
#include "remote/db/endpoint.h"
#include "remote/remote.h"

/* The socket is named as libpq would name it for this port. */
#define TUNNEL_SOCKET_PORT 5432

typedef struct {
    char *folder, *socket; /* in the abstract namespace, written with "@"; NULL for TCP */
    int port;              /* on 127.0.0.1 */
    char *authority;       /* a local path of the endpoint's CA certificates, if they are needed */
} Tunnel;

Tunnel *tunnel_new(Remote *remote, const Endpoint *endpoint, const Deadline *deadline, GError **error);
void tunnel_free(Tunnel *tunnel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tunnel, tunnel_free)

/* Connections are accepted between these two, on another thread. tunnel_shut fails if the target could not connect. */
void tunnel_admit(Tunnel *tunnel, const Deadline *deadline);
bool tunnel_shut(Tunnel *tunnel, GError **error);
