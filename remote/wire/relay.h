/* One end of a stream: pumps bytes between a descriptor and the wire. Neither end sends more than the other has
 * given credit for, so a slow reader holds up its own stream and nothing else. Never blocks. */
#pragma once
#include "remote/wire/wire.h"

#include <poll.h>

/* The credit that each end starts with, and so the most that a stream buffers. */
#define RELAY_WINDOW ((size_t)1 << 20)

typedef struct Relay Relay;

/* Keeps what arrives until relay_attach. */
Relay *relay_new(Wire *wire, guint64 id);
void relay_free(Relay *relay);

/* Takes `fd`. With -1, the stream closes. */
void relay_attach(Relay *relay, int fd);

/* For FRAME_DATA, _CREDIT, _END and _CLOSE. */
bool relay_receive(Relay *relay, const WireEvent *event, GError **error);

struct pollfd relay_watch(const Relay *relay);

/* Moves what can be moved, given what poll said. False once the stream is over. */
bool relay_pump(Relay *relay, short revents);
