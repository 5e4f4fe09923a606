/* Keeps one host connected. A thread of its own dials when a caller needs it, greets the runner, pings it when it is
 * silent, and hands each reply to the exchange that waits for it. It never sends anything twice. */
#pragma once
#include "remote/remote.h"
#include "remote/wire/wire.h"

typedef struct Link Link;

Link *link_new(const RemoteConfig *config, const char *runners, json_t *hello);
void link_free(Link *link);

/* Returns once the link is up, or the attempt to connect has failed. */
bool link_await(Link *link, const Deadline *deadline, GError **error);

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
void link_exchange(Link *link, Exchange *exchange, const Parcel *request, const Deadline *deadline);

/* Sends the request, with a stream that takes `fd`, and does not wait. */
void link_open_stream(Link *link, Exchange *exchange, const Parcel *request, int fd);
/* Waits for `reply` or `cut`. False if the deadline comes first. */
bool link_await_stream(Link *link, Exchange *exchange, const Deadline *deadline);
/* Copies out what is known so far. */
void link_peek_stream(Link *link, const Exchange *exchange, Exchange *ret_copy);
void link_forget_stream(Link *link, Exchange *exchange);

/* The result in a reply, or else its error. A reply that is neither drops the connection that it came on, and
 * sets `cut` in place of `error`. */
bool link_read_reply(Link *link, Exchange *exchange, Message *ret_result, GError **error);

/* As remote_status. */
json_t *link_status(Link *link);

/* The request as the runner expects it, with the time that it has left. */
bool link_pack_request(const char *op, const Message *request, const Deadline *deadline, Parcel *ret_parcel,
                       GError **error);
