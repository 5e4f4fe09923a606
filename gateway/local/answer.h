/* What each socket answers to one message, whether it came over the socket or from a verb in this process. */
#pragma once
#include "gateway/gateway.h"

typedef struct {
    Gateway *gateway;
    int fd; /* the caller's connection, or -1 */
    GMutex writing;
} LocalPeer;

/* Safe from any thread. A client that does not take the message is cut off. */
void local_peer_send(LocalPeer *peer, const json_t *message);

typedef struct {
    const char *socket;
    bool owner_only;
    /* NULL means that no answer is due. */
    json_t *(*answer)(LocalPeer *peer, json_t *message);
    json_t *(*answer_unreadable)(const GError *why);
} LocalService;

extern const LocalService service_assistants;
extern const LocalService service_owner;
