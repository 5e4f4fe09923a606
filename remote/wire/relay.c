#include "remote/wire/relay.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

struct Relay {
    Wire *wire;
    guint64 id;
    int fd;
    bool attached;
    size_t credit;       /* what we may still send */
    size_t owed;         /* what we have received and not yet given back as credit */
    GByteArray *backlog; /* received and not yet written */
    bool read_ended;
    bool write_ended;
    bool other_ended;
    bool other_closed;
};

Relay *relay_new(Wire *wire, guint64 id)
{
    Relay *relay = g_new(Relay, 1);
    *relay = (Relay){ .wire = wire, .id = id, .fd = -1, .credit = RELAY_WINDOW, .backlog = g_byte_array_new() };
    return relay;
}

void relay_free(Relay *relay)
{
    fd_clear(&relay->fd);
    g_byte_array_unref(relay->backlog);
    g_free(relay);
}

void relay_attach(Relay *relay, int fd)
{
    relay->fd = fd;
    relay->attached = true;
    if (fd >= 0)
        fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    else
        relay->read_ended = relay->write_ended = true;
}

bool relay_receive(Relay *relay, const WireEvent *event, GError **error)
{
    if (event->type == FRAME_DATA) {
        if (relay->other_ended || event->size > RELAY_WINDOW - relay->owed)
            return fail(error, JISR_ERROR_INVALID, "A stream sent more than it had credit for.");
        relay->owed += event->size;
        g_byte_array_append(relay->backlog, event->bytes, event->size);
    } else if (event->type == FRAME_CREDIT) {
        if (event->size != 4 || wire_read_number(event->bytes) > RELAY_WINDOW - relay->credit)
            return fail(error, JISR_ERROR_INVALID, "A stream was given credit that it had not earned.");
        relay->credit += wire_read_number(event->bytes);
    } else {
        relay->other_ended = true;
        relay->other_closed |= event->type == FRAME_CLOSE;
    }
    return true;
}

static bool may_read(const Relay *relay)
{
    return !relay->read_ended && !relay->other_closed && relay->credit && !wire_is_congested(relay->wire);
}

struct pollfd relay_watch(const Relay *relay)
{
    short events = (may_read(relay) ? POLLIN : 0) | (relay->backlog->len ? POLLOUT : 0);
    /* A hang-up is always reported, and is of use only once all that came before it has been read. */
    return (struct pollfd){ .fd = events || relay->read_ended ? relay->fd : -1, .events = events };
}

static void pump_out(Relay *relay)
{
    GByteArray *backlog = relay->backlog;
    if (backlog->len && !relay->write_ended) {
        ssize_t count = send(relay->fd, backlog->data, backlog->len, MSG_NOSIGNAL);
        if (count < 0 && errno == ENOTSOCK)
            count = write(relay->fd, backlog->data, backlog->len);
        if (count > 0)
            g_byte_array_remove_range(backlog, 0, count);
        relay->write_ended = count < 0 && errno != EAGAIN && errno != EINTR;
    }
    if (relay->write_ended)
        g_byte_array_set_size(backlog, 0);

    size_t freed = relay->owed - backlog->len;
    if (freed >= RELAY_WINDOW / 4) {
        wire_send_frame(relay->wire, FRAME_CREDIT, relay->id, &(guint32){ GUINT32_TO_BE(freed) }, 4);
        relay->owed -= freed;
    }
    if (relay->other_ended && !backlog->len && !relay->write_ended) {
        shutdown(relay->fd, SHUT_WR);
        relay->write_ended = true;
    }
}

/* Reads one frame even if another stream has just filled the wire, so that every stream gets its turn. */
static void pump_in(Relay *relay)
{
    if (relay->read_ended || relay->other_closed || !relay->credit)
        return;
    guint8 bytes[FRAME_PAYLOAD_LIMIT];
    ssize_t count = read(relay->fd, bytes, MIN(sizeof bytes, relay->credit));
    if (count > 0) {
        relay->credit -= count;
        wire_send_frame(relay->wire, FRAME_DATA, relay->id, bytes, count);
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
        relay->read_ended = true;
        wire_send_frame(relay->wire, FRAME_END, relay->id, NULL, 0);
    }
}

bool relay_pump(Relay *relay, short revents)
{
    if (!relay->attached)
        return true;
    pump_out(relay);
    if (revents & ~POLLOUT)
        pump_in(relay);
    if (relay->other_closed)
        return !relay->write_ended;

    bool hung_up = revents & (POLLHUP | POLLERR | POLLNVAL);
    if (!relay->read_ended || !(relay->write_ended || hung_up))
        return true;
    wire_send_frame(relay->wire, FRAME_CLOSE, relay->id, NULL, 0);
    return false;
}
