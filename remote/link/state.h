/* What a link's own thread (link.c) shares with its callers' threads (exchange.c). Nothing else includes this. */
#pragma once
#include "remote/link/dial.h"
#include "remote/link/link.h"
#include "remote/wire/peer.h"

#include <stdatomic.h>

typedef enum { LINK_IDLE, LINK_CONNECTING, LINK_CONNECTED, LINK_FAILED } LinkState;

struct Link {
    Dial dial;
    json_t *hello;
    atomic_bool stopping;

    GMutex lock; /* guards the rest */
    GCond changed;
    GThread *thread;
    LinkState state;
    guint64 connection; /* counts the attempts that have ended, in failure or after service */
    GError *failure;    /* why the last one did */
    GError *fault;      /* a caller's reason to drop this one */
    json_t *runner;     /* its answer to the hello */
    Peer *peer;
    GHashTable *exchanges; /* by id */
    guint64 last_id;
    gint64 pinged; /* when, if no sign of life has followed; else 0 */
    gint64 next_check;
};

/* Both are called with the lock. The first takes the event's parcel, if an exchange still waits for it. The second
 * gives `failure` to each exchange that the end of the connection cuts short, and forgets them all. */
void exchanges_answer(Link *link, WireEvent *event);
void exchanges_cut(Link *link);
