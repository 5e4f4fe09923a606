/* Calls and streams over a link: what may be sent again, and what a caller is told when the link fails. */
#include "remote/remote.h"

#include "base/fd.h"
#include "remote/link/envelope.h"
#include "remote/link/exchange.h"
#include "remote/wire/carrier.h"

/* A request that itself kills the runner must not be sent for ever. */
#define SEND_ATTEMPTS 3

struct Remote {
    const RemoteConfig *config;
    Link *link;
};

struct RemoteStream {
    Link *link;
    Exchange exchange;
};

Remote *remote_new(const RemoteConfig *config, const char *runners, json_t *hello)
{
    Remote *remote = g_new(Remote, 1);
    *remote = (Remote){ config, link_new(config, runners, hello) };
    return remote;
}

void remote_free(Remote *remote)
{
    link_free(remote->link);
    g_free(remote);
}

json_t *remote_status(Remote *remote)
{
    return link_status(remote->link);
}

/* The request is packed once the link is up, so that the time it carries is the time that is left. */
static bool prepare(Remote *remote, const char *op, const Message *request, const Deadline *deadline,
                    Parcel *ret_parcel, GError **error)
{
    return deadline_check(deadline, error) && link_await(remote->link, deadline, error) &&
           envelope_pack(op, request, deadline, ret_parcel, error);
}

static bool report_unknown(const Remote *remote, const Exchange *exchange, GError **error)
{
    return fail(error, JISR_ERROR_OUTCOME_UNKNOWN,
                "%s The write may have reached host %s, and was not sent again. Look at what it would have changed "
                "before you repeat it.",
                exchange->cut ? exchange->cut->message : "The call ended before the answer came.",
                remote->config->name);
}

bool remote_call(Remote *remote, const char *op, RemoteEffect effect, const Message *request, const Deadline *deadline,
                 Message *ret_reply, GError **error)
{
    for (int attempt = 1;; attempt++) {
        g_auto(Parcel) parcel = { 0 };
        g_auto(Exchange) exchange = { 0 };
        if (!prepare(remote, op, request, deadline, &parcel, error))
            return false;
        exchange_run(remote->link, &exchange, &parcel, deadline);
        if (exchange.reply.head) {
            bool succeeded = exchange_read_reply(remote->link, &exchange, ret_reply, error);
            if (!exchange.cut)
                return succeeded;
        }
        if (effect == REMOTE_WRITE && exchange.delivered)
            return report_unknown(remote, &exchange, error);
        if (!exchange.cut)
            return fail(error, JISR_ERROR_TIMEOUT, "%s before host %s answered. Ask for less at once, or try again.",
                        deadline_cancelled(deadline) ? "The call was cancelled" : "The call ran out of time",
                        remote->config->name);
        if (!exchange.retriable || attempt == SEND_ATTEMPTS)
            return fail_with(error, &exchange.cut);
    }
}

RemoteStream *remote_stream_adopt(Remote *remote, const char *op, const Message *request, const Deadline *deadline,
                                  int fd, GError **error)
{
    auto_fd int socket = fd;
    g_auto(Parcel) parcel = { 0 };
    if (!prepare(remote, op, request, deadline, &parcel, error))
        return NULL;
    RemoteStream *stream = g_new0(RemoteStream, 1);
    stream->link = remote->link;
    exchange_open_stream(remote->link, &stream->exchange, &parcel, g_steal_fd(&socket));
    return stream;
}

RemoteStream *remote_stream_open(Remote *remote, const char *op, const Message *request, const Deadline *deadline,
                                 int *ret_fd, GError **error)
{
    auto_fd int near = -1, far = -1;
    if (!socket_pair(&near, &far))
        return fail_errno_null(error, "Cannot open a stream to host %s", remote->config->name);
    RemoteStream *stream = remote_stream_adopt(remote, op, request, deadline, g_steal_fd(&far), error);
    if (stream)
        *ret_fd = g_steal_fd(&near);
    return stream;
}

bool remote_stream_check(RemoteStream *stream, GError **error)
{
    g_auto(Exchange) known = { 0 };
    g_auto(Message) result = { 0 };
    g_autoptr(GError) refusal = NULL;
    exchange_peek(stream->link, &stream->exchange, &known);
    if (known.reply.head && !exchange_read_reply(stream->link, &known, &result, &refusal) && refusal)
        return fail_with(error, &refusal);
    return !known.cut || fail_with(error, &known.cut);
}

bool remote_stream_await(RemoteStream *stream, const Deadline *deadline, GError **error)
{
    if (!exchange_await(stream->link, &stream->exchange, deadline))
        return fail(error, JISR_ERROR_TIMEOUT, "The host did not make the connection in time. Nothing was sent.");
    return remote_stream_check(stream, error);
}

void remote_stream_free(RemoteStream *stream)
{
    exchange_forget(stream->link, &stream->exchange);
    exchange_clear(&stream->exchange);
    g_free(stream);
}
