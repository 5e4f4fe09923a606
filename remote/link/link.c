#include "remote/link/link.h"

#include "remote/link/envelope.h"
#include "remote/link/state.h"

/* An idle link is pinged after this many times the patience; a busy one after a third of it. */
#define IDLE_PING_FACTOR 2

static void set_state(Link *link, LinkState state)
{
    link->state = state;
    g_cond_broadcast(&link->changed);
}

/* A runner that refuses the hello is dropped with its own reason. */
static bool take_greeting(Link *link, const Parcel *reply, GError **error)
{
    g_auto(Message) greeting = { 0 };
    if (link->fault)
        return true;
    if (!envelope_open(reply, &greeting, &link->fault, error))
        return false;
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
    exchanges_answer(link, event);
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
    if (!envelope_pack("hello", &(Message){ link->hello }, &deadline, &hello, error))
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
        envelope_blame(link->dial.config->name, why, error);
    else
        error_set(error, JISR_ERROR_UNREACHABLE, "The link to host %s was lost. %s%s", link->dial.config->name,
                  why ? why->message : "The gateway is stopping.", words);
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
    exchanges_cut(link);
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
    link->dial = dial_for(config);
    link->dial.runners = g_canonicalize_filename(runners, NULL);
    link->dial.stop = (Deadline){ .cancelled = is_stopping, .data = link };
    link->hello = json_incref(hello);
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
    dial_clear(&link->dial);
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
