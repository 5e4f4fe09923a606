#include "remote/link/link.h"

#include "base/fd.h"
#include "remote/link/dial.h"
#include "remote/wire/peer.h"

#include <stdatomic.h>

/* The runner's deadline is this much earlier than the caller's, at most, so that its own answer to a timeout arrives.
 */
#define REPLY_ALLOWANCE_SECONDS 0.5
/* An idle link is pinged after this many times the patience; a busy one after a third of it. */
#define IDLE_PING_FACTOR 2

typedef enum { LINK_IDLE, LINK_CONNECTING, LINK_CONNECTED, LINK_FAILED } LinkState;

struct Link {
    Dial dial;
    char *prefix;
    char *runners;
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

bool link_pack_request(const char *op, const Message *request, const Deadline *deadline, Parcel *ret_parcel,
                       GError **error)
{
    double seconds = deadline_seconds_left(deadline);
    json_int_t milliseconds = (json_int_t)((seconds - MIN(seconds / 10, REPLY_ALLOWANCE_SECONDS)) * 1000);
    json_auto_t *head = json_pack("{s:s, s:I, s:O*}", "op", op, "ms", milliseconds, "args", request->head);
    return parcel_pack(head, request->body, ret_parcel, error);
}

static bool blame(const Link *link, GError **reason, GError **error)
{
    g_autoptr(GError) why = g_steal_pointer(reason);
    return fail(error, JISR_ERROR_FAILED,
                "The runner on host %s broke the protocol, so the link was dropped. %s Check that nothing on the host "
                "has replaced jisr-runner or writes into its connection.",
                link->dial.config->name, why->message);
}

/* Fails only if the reply is malformed. A well-formed one yields a result or a refusal. */
static bool decode_reply(const Parcel *reply, Message *ret_result, GError **ret_refusal, GError **error)
{
    g_auto(Message) message = { 0 };
    if (!parcel_unpack(reply, &message, error))
        return false;
    json_t *result = json_object_get(message.head, "result");
    const json_t *refusal = json_object_get(message.head, "error");
    if (json_is_object(result))
        *ret_result = (Message){ json_incref(result), g_steal_pointer(&message.body) };
    else if (json_is_object(refusal))
        json_to_error(refusal, ret_refusal);
    else
        return fail(error, JISR_ERROR_INVALID, "A reply holds neither a result nor an error.");
    return true;
}

static void set_state(Link *link, LinkState state)
{
    link->state = state;
    g_cond_broadcast(&link->changed);
}

static bool take_greeting(Link *link, const Parcel *reply, GError **error)
{
    g_auto(Message) greeting = { 0 };
    if (link->fault || !decode_reply(reply, &greeting, &link->fault, error))
        return link->fault;
    if (greeting.head) {
        json_decref(link->runner);
        link->runner = g_steal_pointer(&greeting.head);
        set_state(link, LINK_CONNECTED);
    }
    return true;
}

static bool handle(WireEvent *event, void *data, GError **error)
{
    Link *link = data;
    if (event->type == FRAME_PONG)
        return true;
    if (event->type != FRAME_MESSAGE)
        return fail(error, JISR_ERROR_INVALID, "A frame of type %d is not for a gateway.", event->type);
    if (event->id == 0 || event->id > link->last_id)
        return fail(error, JISR_ERROR_INVALID, "A reply answers a request that was never made.");
    if (link->state == LINK_CONNECTING)
        return take_greeting(link, &event->parcel, error);

    /* A reply may cross the cancellation of its request. */
    Exchange *exchange = g_hash_table_lookup(link->exchanges, &event->id);
    if (exchange && !exchange->reply.head) {
        exchange->reply = event->parcel;
        event->parcel = (Parcel){ 0 };
        g_cond_signal(&exchange->changed);
    }
    return true;
}

/* Pings a silent runner, and sets the time of the next check. Fails when a ping has gone unanswered for too long. */
static bool keep_alive(Link *link, GError **error)
{
    gint64 now = g_get_monotonic_time();
    gint64 heard = peer_last_heard(link->peer);
    gint64 patience = link->dial.patience * G_TIME_SPAN_SECOND;
    bool busy = link->state == LINK_CONNECTING || g_hash_table_size(link->exchanges);
    gint64 ping_at = heard + (busy ? patience / 3 : patience * IDLE_PING_FACTOR);
    if (heard >= link->pinged)
        link->pinged = 0;
    if (!link->pinged && now >= ping_at) {
        wire_send_frame(peer_wire(link->peer), FRAME_PING, 0, NULL, 0);
        link->pinged = now;
    }
    /* For a while after any traffic the check stays near, so that a new call need not wake this thread to move it. */
    link->next_check = link->pinged                 ? link->pinged + patience
                       : now < heard + patience / 3 ? heard + patience / 3
                                                    : ping_at;
    return !link->pinged || now < link->next_check ||
           fail(error, JISR_ERROR_UNREACHABLE, "It did not answer for %d s.", link->dial.patience);
}

static bool send_hello(Link *link, GError **error)
{
    g_auto(Parcel) hello = { 0 };
    Deadline deadline = dial_step(&link->dial);
    if (!link_pack_request("hello", &(Message){ link->hello }, &deadline, &hello, error))
        return false;
    wire_send(peer_wire(link->peer), ++link->last_id, &hello);
    return true;
}

/* Runs a connection until it ends, and says why it did. */
static void serve(Link *link, Carrier *carrier, GError **error)
{
    link->pinged = 0;
    link->peer = peer_new(carrier, &link->lock, handle, link, error);
    if (!link->peer || !send_hello(link, error))
        return;
    g_autoptr(GError) why = NULL;
    while (!link->stopping && !link->fault && keep_alive(link, &why) && peer_turn(link->peer, link->next_check, &why))
        continue;

    g_autofree char *words = carrier_last_words(carrier);
    if (link->fault)
        g_propagate_error(error, g_steal_pointer(&link->fault));
    else if (why && !error_is(why, JISR_ERROR_UNREACHABLE))
        blame(link, &why, error);
    else
        error_set(error, JISR_ERROR_UNREACHABLE, "The link to host %s was lost. %s%s", link->dial.config->name,
                  why ? why->message : "The gateway is stopping.", words);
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

static Carrier *dial_runner(const Dial *dial, GError **error)
{
    g_autoptr(Carrier) shell = dial_is_local(dial) ? local_start_shell(dial, error) : ssh_start_shell(dial, error);
    if (shell && bootstrap_runner(dial, shell, error))
        return g_steal_pointer(&shell);
    g_prefix_error(error, "Host %s: ", dial->config->name);
    return NULL;
}

/* Called with the lock, which it releases while it dials and while it sleeps. */
static void run_connection(Link *link)
{
    GError *why = NULL;
    g_mutex_unlock(&link->lock);
    g_autoptr(Carrier) carrier = dial_runner(&link->dial, &why);
    g_mutex_lock(&link->lock);
    if (carrier)
        serve(link, carrier, &why);

    g_clear_error(&link->failure);
    link->failure = why;
    g_hash_table_foreach_remove(link->exchanges, cut_exchange, link);
    g_clear_pointer(&link->peer, peer_free);
    link->connection++;
    set_state(link, LINK_FAILED);
}

static void *run(void *data)
{
    Link *link = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    while (!link->stopping)
        if (link->state == LINK_CONNECTING)
            run_connection(link);
        else
            g_cond_wait(&link->changed, &link->lock);
    return NULL;
}

static bool is_stopping(void *link)
{
    return ((Link *)link)->stopping;
}

Link *link_new(const RemoteConfig *config, const char *runners, json_t *hello)
{
    Link *link = g_new0(Link, 1);
    link->prefix = g_strdelimit(g_ascii_strup(config->name, -1), "-.", '_');
    link->runners = g_canonicalize_filename(runners, NULL);
    link->hello = json_incref(hello);
    link->dial = (Dial){
        .config = config,
        .prefix = link->prefix,
        .runners = link->runners,
        .patience = (int)config->ssh_timeout ?: REMOTE_DEFAULT_TIMEOUT,
        .stop = { .cancelled = is_stopping, .data = link },
    };
    link->exchanges = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_mutex_init(&link->lock);
    g_cond_init(&link->changed);
    return link;
}

void link_free(Link *link)
{
    g_mutex_lock(&link->lock);
    link->stopping = true;
    g_cond_broadcast(&link->changed);
    if (link->peer)
        peer_wake(link->peer);
    g_mutex_unlock(&link->lock);
    if (link->thread)
        g_thread_join(link->thread);

    g_cond_clear(&link->changed);
    g_mutex_clear(&link->lock);
    g_hash_table_unref(link->exchanges);
    g_clear_error(&link->failure);
    json_decref(link->runner);
    json_decref(link->hello);
    g_free(link->runners);
    g_free(link->prefix);
    g_free(link);
}

bool link_await(Link *link, const Deadline *deadline, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    while (link->fault && link->state == LINK_CONNECTED)
        if (!deadline_wait(deadline, &link->changed, &link->lock))
            return deadline_check(deadline, error);
    if (link->state == LINK_IDLE || link->state == LINK_FAILED) {
        set_state(link, LINK_CONNECTING);
        link->thread = link->thread ?: g_thread_new("link", run, link);
    }
    for (guint64 attempt = link->connection; link->state != LINK_CONNECTED;) {
        if (link->connection != attempt)
            return fail(error, error_code(link->failure), "%s", link->failure->message);
        if (!deadline_wait(deadline, &link->changed, &link->lock))
            return fail(error, JISR_ERROR_TIMEOUT,
                        "The call ended while Jisr was still connecting to host %s. Nothing was sent; try again.",
                        link->dial.config->name);
    }
    return true;
}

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

void link_exchange(Link *link, Exchange *exchange, const Parcel *request, const Deadline *deadline)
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

void link_open_stream(Link *link, Exchange *exchange, const Parcel *request, int fd)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    send_request(link, exchange, request, fd);
}

bool link_await_stream(Link *link, Exchange *exchange, const Deadline *deadline)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    while (!exchange->reply.head && !exchange->cut)
        if (!deadline_wait(deadline, &exchange->changed, &link->lock))
            return false;
    return true;
}

void link_peek_stream(Link *link, const Exchange *exchange, Exchange *ret_copy)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    *ret_copy = (Exchange){
        .connection = exchange->connection,
        .reply.head = exchange->reply.head ? g_bytes_ref(exchange->reply.head) : NULL,
        .cut = exchange->cut ? g_error_copy(exchange->cut) : NULL,
    };
}

void link_forget_stream(Link *link, Exchange *exchange)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    g_hash_table_remove(link->exchanges, &exchange->id);
}

bool link_read_reply(Link *link, Exchange *exchange, Message *ret_result, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    g_autoptr(GError) malformed = NULL;
    if (decode_reply(&exchange->reply, ret_result, &refusal, &malformed))
        return !refusal || fail_with(error, &refusal);

    g_clear_error(&exchange->cut);
    blame(link, &malformed, &exchange->cut);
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

json_t *link_status(Link *link)
{
    static const char *const words[] = { "idle", "connecting", "connected", "failed" };
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    json_t *status = json_pack("{s:s}", "state", words[link->state]);
    if (link->state == LINK_FAILED)
        field_set_text(status, "error", link->failure->message);
    if (link->state == LINK_CONNECTED)
        json_object_set_new(status, "runner", json_deep_copy(link->runner));
    return status;
}
