#include "remote/wire/peer.h"

#include "base/fd.h"
#include "remote/wire/relay.h"

#include <sys/eventfd.h>

/* Bounds how long one flush holds the lock. */
#define BATCHES_PER_FLUSH 8

enum { WAKE_SLOT = CARRIER_FDS, FIRST_STREAM_SLOT };

typedef struct {
    guint64 id;
    Relay *relay;
    short revents;
} Stream;

struct Peer {
    Carrier *carrier;
    GMutex *lock;
    WireHandler *handler;
    void *data;
    Wire *wire;
    GHashTable *streams; /* by id; only peer_turn removes one */
    GArray *fds;         /* what peer_turn polls */
    GPtrArray *polled;   /* the streams behind the last of those */
    int wake;
    bool asleep;
    size_t input_left; /* the part of a frame that peer_turn left in the carrier */
    gint64 last_heard;
};

static void stream_free(void *data)
{
    Stream *stream = data;
    relay_free(stream->relay);
    g_free(stream);
}

Peer *peer_new(Carrier *carrier, GMutex *lock, WireHandler *handler, void *data, GError **error)
{
    int wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake < 0)
        return fail_errno_null(error, "Cannot set up the link");
    Peer *peer = g_new(Peer, 1);
    *peer = (Peer){
        .carrier = carrier,
        .lock = lock,
        .handler = handler,
        .data = data,
        .wire = wire_new(),
        .streams = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, stream_free),
        .fds = g_array_new(false, false, sizeof(struct pollfd)),
        .polled = g_ptr_array_new(),
        .wake = wake,
        .last_heard = g_get_monotonic_time(),
    };
    return peer;
}

void peer_free(Peer *peer)
{
    g_hash_table_unref(peer->streams);
    g_array_unref(peer->fds);
    g_ptr_array_unref(peer->polled);
    wire_free(peer->wire);
    fd_clear(&peer->wake);
    g_free(peer);
}

Wire *peer_wire(Peer *peer)
{
    return peer->wire;
}

gint64 peer_last_heard(const Peer *peer)
{
    return peer->last_heard;
}

void peer_wake(Peer *peer)
{
    if (peer->asleep)
        eventfd_write(peer->wake, 1);
    peer->asleep = false;
}

static void transmit(Peer *peer)
{
    for (int batch = 0; batch < BATCHES_PER_FLUSH && !peer->carrier->ended; batch++) {
        size_t size = 0;
        const guint8 *bytes = wire_output(peer->wire, &size);
        size_t taken = size ? peer->carrier->kind->send(peer->carrier, bytes, size) : 0;
        wire_transmitted(peer->wire, taken);
        if (taken == 0 || taken < size)
            return;
    }
}

static bool has_news(const Peer *peer)
{
    return peer->carrier->ended || peer->carrier->input->len > peer->input_left;
}

void peer_flush(Peer *peer)
{
    transmit(peer);
    if (!peer->asleep)
        return;
    struct pollfd wanted[CARRIER_FDS];
    peer->carrier->kind->watch(peer->carrier, wire_has_output(peer->wire), wanted);
    const struct pollfd *polled = (struct pollfd *)peer->fds->data;
    bool changed = has_news(peer);
    for (size_t i = 0; i < CARRIER_FDS; i++)
        changed |= wanted[i].fd != polled[i].fd || wanted[i].events != polled[i].events;
    if (changed)
        peer_wake(peer);
}

void peer_open_stream(Peer *peer, guint64 id)
{
    if (peer_has_stream(peer, id))
        return;
    Stream *stream = g_new(Stream, 1);
    *stream = (Stream){ id, relay_new(peer->wire, id) };
    g_hash_table_insert(peer->streams, &stream->id, stream);
}

void peer_attach_stream(Peer *peer, guint64 id, int fd)
{
    Stream *stream = g_hash_table_lookup(peer->streams, &id);
    if (!stream) {
        fd_clear(&fd);
        return;
    }
    relay_attach(stream->relay, fd);
    peer_wake(peer);
}

bool peer_has_stream(const Peer *peer, guint64 id)
{
    return g_hash_table_contains(peer->streams, &id);
}

static bool route(WireEvent *event, void *data, GError **error)
{
    Peer *peer = data;
    if (event->type < FRAME_DATA || event->type > FRAME_CLOSE)
        return peer->handler(event, peer->data, error);
    /* Frames for a stream that this end has closed may still be on their way. */
    Stream *stream = g_hash_table_lookup(peer->streams, &event->id);
    return !stream || relay_receive(stream->relay, event, error);
}

static gboolean pump(void *key G_GNUC_UNUSED, void *value, void *data G_GNUC_UNUSED)
{
    Stream *stream = value;
    short revents = stream->revents;
    stream->revents = 0;
    return !relay_pump(stream->relay, revents);
}

static void watch_stream(void *key G_GNUC_UNUSED, void *value, void *data)
{
    Peer *peer = data;
    struct pollfd watched = relay_watch(((Stream *)value)->relay);
    g_array_append_val(peer->fds, watched);
    g_ptr_array_add(peer->polled, value);
}

static void sleep_until(Peer *peer, gint64 until)
{
    g_array_set_size(peer->fds, FIRST_STREAM_SLOT);
    g_ptr_array_set_size(peer->polled, 0);
    g_hash_table_foreach(peer->streams, watch_stream, peer);
    struct pollfd *fds = (struct pollfd *)peer->fds->data;
    peer->carrier->kind->watch(peer->carrier, wire_has_output(peer->wire), fds);
    fds[WAKE_SLOT] = (struct pollfd){ peer->wake, POLLIN };

    gint64 milliseconds = has_news(peer) ? 0 : (until - g_get_monotonic_time()) / 1000 + 1;
    peer->asleep = true;
    g_mutex_unlock(peer->lock);
    poll(fds, peer->fds->len, CLAMP(milliseconds, 0, G_MAXINT));
    g_mutex_lock(peer->lock);
    peer->asleep = false;

    if (fds[WAKE_SLOT].revents)
        eventfd_read(peer->wake, &(eventfd_t){ 0 });
    if (fds[0].revents & POLLIN || has_news(peer))
        peer->last_heard = g_get_monotonic_time();
    peer->carrier->kind->receive(peer->carrier, fds);
    for (size_t i = 0; i < peer->polled->len; i++)
        ((Stream *)peer->polled->pdata[i])->revents = fds[FIRST_STREAM_SLOT + i].revents;
}

bool peer_turn(Peer *peer, gint64 until, GError **error)
{
    transmit(peer);
    sleep_until(peer, until);
    if (!wire_receive(peer->wire, peer->carrier->input, route, peer, error))
        return false;
    peer->input_left = peer->carrier->input->len;
    g_hash_table_foreach_remove(peer->streams, pump, NULL);
    return !peer->carrier->ended || fail(error, JISR_ERROR_UNREACHABLE, "The connection was closed.");
}
