/* The frames that both ends of a link speak. This part does no I/O and takes no lock, and trusts nothing it is fed.
 *
 * A frame is a type (1 byte), the payload's size (3) and the call's id (8), big-endian, and then the payload.
 * A message is its head's size (4), its body's size (4; all ones for no body), the head and the body. One that does
 * not fit a frame is cut into several, which take turns with those of other messages. */
#pragma once
#include "remote/wire/message.h"

#define FRAME_HEADER_SIZE 12
#define FRAME_PAYLOAD_LIMIT ((size_t)32 << 10)
/* The sum of the sizes of the messages that are part-way across, in each direction. */
#define WIRE_UNFINISHED_LIMIT ((size_t)128 << 20)

typedef enum {
    FRAME_MESSAGE = 1, /* the start of a request or of its reply */
    FRAME_MORE,        /* its continuation */
    FRAME_WITHDRAW,    /* forget the unfinished message */
    FRAME_CANCEL,      /* the caller has given up */
    FRAME_OPEN,        /* the request that follows has a stream */
    FRAME_DATA,        /* bytes of a stream */
    FRAME_CREDIT,      /* the stream may send this many more bytes (4) */
    FRAME_END,         /* the stream has no more bytes in this direction */
    FRAME_CLOSE,       /* the stream is over in both directions */
    FRAME_PING,
    FRAME_PONG,
} FrameType;

/* A message as bytes. Whoever makes or uses a message converts it, so that a big one does not hold up the link. */
typedef struct {
    GBytes *head;
    GBytes *body; /* or NULL; one that was received is followed by a NUL that is not counted */
} Parcel;

/* Fails with JISR_ERROR_TOO_LARGE. */
bool parcel_pack(const json_t *head, GBytes *body, Parcel *ret_parcel, GError **error);
bool parcel_unpack(const Parcel *parcel, Message *ret_message, GError **error);
void parcel_clear(Parcel *parcel);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parcel, parcel_clear)

typedef struct {
    FrameType type; /* never FRAME_MORE or FRAME_WITHDRAW */
    guint64 id;
    Parcel parcel;       /* of FRAME_MESSAGE: all of it; the handler may take it */
    const guint8 *bytes; /* of the other types */
    size_t size;
} WireEvent;

typedef bool WireHandler(WireEvent *event, void *data, GError **error);

typedef struct Wire Wire;
Wire *wire_new(void);
void wire_free(Wire *wire);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Wire, wire_free)

void wire_send(Wire *wire, guint64 id, const Parcel *parcel);
void wire_send_frame(Wire *wire, FrameType type, guint64 id, const void *payload, size_t size);

/* Takes a message back. True if the other end is now sure never to have the whole of it. */
bool wire_withdraw(Wire *wire, guint64 id);

/* The next bytes to transmit, valid until the next call; none if there is nothing to say. */
const guint8 *wire_output(Wire *wire, size_t *ret_size);
void wire_transmitted(Wire *wire, size_t size);
bool wire_has_output(const Wire *wire);
/* Whether so much is already framed that streams should wait. */
bool wire_is_congested(const Wire *wire);

/* Takes the whole frames off the front of `input`. After a failure, the wire's or the handler's, drop the link. */
bool wire_receive(Wire *wire, GByteArray *input, WireHandler *handler, void *data, GError **error);

guint32 wire_read_number(const guint8 bytes[4]);
