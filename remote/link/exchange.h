/* Requests over a link, sent from their callers' own threads. Nothing is ever sent twice. */
#pragma once
#include "remote/link/link.h"
#include "remote/wire/wire.h"

/* One request and what became of it. The link fills it in, and exchange_clear frees it. */
typedef struct {
    guint64 id;
    guint64 connection;
    GCond changed; /* zeroed, which on Linux is all that it needs */
    Parcel reply;
    GError *cut;    /* why the link ended first */
    bool delivered; /* the runner may have had the whole request */
    bool retriable; /* the link was lost, as opposed to dropped for breaking the protocol */
} Exchange;

void exchange_clear(Exchange *exchange);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exchange, exchange_clear)

/* Sends the request and waits for `reply` or `cut`. If the deadline comes first, the runner is told to stop. */
void exchange_run(Link *link, Exchange *exchange, const Parcel *request, const Deadline *deadline);

/* Sends the request, with a stream that takes `fd`, and does not wait. */
void exchange_open_stream(Link *link, Exchange *exchange, const Parcel *request, int fd);
/* Waits for `reply` or `cut`. False if the deadline comes first. */
bool exchange_await(Link *link, Exchange *exchange, const Deadline *deadline);
/* Copies out what is known so far. */
void exchange_peek(Link *link, const Exchange *exchange, Exchange *ret_copy);
void exchange_forget(Link *link, Exchange *exchange);

/* The result in a reply, or else its error. A reply that is neither drops the connection that it came on, and
 * sets `cut` in place of `error`. */
bool exchange_read_reply(Link *link, Exchange *exchange, Message *ret_result, GError **error);
