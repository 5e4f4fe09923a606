#include "remote/link/exchange.h"

#include "base/fd.h"
#include "remote/link/envelope.h"
#include "remote/link/state.h"

/* Takes `fd`, which is -1 unless the exchange streams. */
static void send_request(Link *link, Exchange *exchange, const Parcel *request, int fd)
{
    if (link->state != LINK_CONNECTED) {
        exchange->cut = g_error_copy(link->failure);
        exchange->retriable = true;
        fd_clear(&fd);
        return;
    }
    exchange->id = ++link->last_id;
    exchange->connection = link->connection;
    g_hash_table_insert(link->exchanges, &exchange->id, exchange);
    if (fd >= 0) {
        wire_send_frame(peer_wire(link->peer), FRAME_OPEN, exchange->id, NULL, 0);
        peer_open_stream(link->peer, exchange->id);
        peer_attach_stream(link->peer, exchange->id, fd);
    }
    wire_send(peer_wire(link->peer), exchange->id, request);
    peer_flush(link->peer);
    if (!link->pinged && link->next_check - g_get_monotonic_time() > link->dial.patience * G_TIME_SPAN_SECOND / 3)
        peer_wake(link->peer);
}

void exchange_run(Link *link, Exchange *exchange, const Parcel *request, const Deadline *deadline)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    send_request(link, exchange, request, -1);
    while (!exchange->reply.head && !exchange->cut && deadline_wait(deadline, &exchange->changed, &link->lock))
        continue;
    if (!g_hash_table_remove(link->exchanges, &exchange->id) || exchange->reply.head)
        return;
    exchange->delivered = !wire_withdraw(peer_wire(link->peer), exchange->id);
    wire_send_frame(peer_wire(link->peer), FRAME_CANCEL, exchange->id, NULL, 0);
    peer_flush(link->peer);
}

void exchange_open_stream(Link *link, Exchange *exchange, const Parcel *request, int fd)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    send_request(link, exchange, request, fd);
}

bool exchange_await(Link *link, Exchange *exchange, const Deadline *deadline)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    while (!exchange->reply.head && !exchange->cut)
        if (!deadline_wait(deadline, &exchange->changed, &link->lock))
            return false;
    return true;
}

void exchange_peek(Link *link, const Exchange *exchange, Exchange *ret_copy)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    *ret_copy = (Exchange){
        .connection = exchange->connection,
        .reply.head = exchange->reply.head ? g_bytes_ref(exchange->reply.head) : NULL,
        .cut = exchange->cut ? g_error_copy(exchange->cut) : NULL,
    };
}

void exchange_forget(Link *link, Exchange *exchange)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    g_hash_table_remove(link->exchanges, &exchange->id);
}

bool exchange_read_reply(Link *link, Exchange *exchange, Message *ret_result, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    g_autoptr(GError) malformed = NULL;
    if (envelope_open(&exchange->reply, ret_result, &refusal, &malformed))
        return !refusal || fail_with(error, &refusal);

    g_clear_error(&exchange->cut);
    envelope_blame(link->dial.config->name, malformed, &exchange->cut);
    exchange->delivered = true;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    if (link->connection == exchange->connection && !link->fault) {
        link->fault = g_error_copy(exchange->cut);
        peer_wake(link->peer);
    }
    return false;
}

void exchange_clear(Exchange *exchange)
{
    parcel_clear(&exchange->reply);
    g_clear_error(&exchange->cut);
}

void exchanges_answer(Link *link, WireEvent *event)
{
    /* A reply may cross the cancellation of its request. */
    Exchange *exchange = g_hash_table_lookup(link->exchanges, &event->id);
    if (exchange && !exchange->reply.head) {
        exchange->reply = event->parcel;
        event->parcel = (Parcel){ 0 };
        g_cond_signal(&exchange->changed);
    }
}

static gboolean cut_exchange(void *id G_GNUC_UNUSED, void *value, void *data)
{
    Link *link = data;
    Exchange *exchange = value;
    if (!exchange->reply.head || peer_has_stream(link->peer, exchange->id)) {
        exchange->cut = g_error_copy(link->failure);
        exchange->retriable = error_is(link->failure, JISR_ERROR_UNREACHABLE);
        exchange->delivered = !wire_withdraw(peer_wire(link->peer), exchange->id);
        g_cond_signal(&exchange->changed);
    }
    return true;
}

void exchanges_cut(Link *link)
{
    g_hash_table_foreach_remove(link->exchanges, cut_exchange, link);
}
