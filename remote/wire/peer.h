/* One end of a link, the same in the gateway and in the runner: a wire and its streams, run over a carrier.
 *
 * One thread calls peer_turn in a loop. Any thread may call the rest, and sends from where it stands, so that a
 * small message costs no thread hop. Every call needs the owner's lock, which peer_turn releases while it sleeps. */
#pragma once
#include "remote/wire/carrier.h"
#include "remote/wire/wire.h"

typedef struct Peer Peer;

/* `carrier` is borrowed. `handler` gets every event but those of streams, under the lock. */
Peer *peer_new(Carrier *carrier, GMutex *lock, WireHandler *handler, void *data, GError **error);
void peer_free(Peer *peer);

/* For queueing frames, which leave at the next peer_flush or peer_turn. */
Wire *peer_wire(Peer *peer);
void peer_flush(Peer *peer);

/* Starts to accept the frames of a stream. */
void peer_open_stream(Peer *peer, guint64 id);
/* Takes `fd`, and closes it if no such stream was opened. With -1, the stream closes. */
void peer_attach_stream(Peer *peer, guint64 id, int fd);
bool peer_has_stream(const Peer *peer, guint64 id);

/* Sleeps until there is work, peer_wake is called or the monotonic time is `until`, and does that work.
 * Fails with JISR_ERROR_UNREACHABLE when the carrier has ended, and with another code on a broken frame. */
bool peer_turn(Peer *peer, gint64 until, GError **error);
void peer_wake(Peer *peer);

/* The monotonic time of the last sign of life. */
gint64 peer_last_heard(const Peer *peer);
