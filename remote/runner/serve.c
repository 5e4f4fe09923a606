#include "remote/runner/serve.h"

#include "base/fd.h"
#include "remote/runner/secrets/secrets.h"
#include "remote/runner/workers.h"
#include "remote/wire/peer.h"

#include <stdatomic.h>

/* Ops block, some for long, so each running one has a thread. Requests beyond this many wait for one. */
#define WORKER_LIMIT 512
/* A gateway pings far more often, so after this long the connection is dead and sshd has not noticed. */
#define SILENCE_LIMIT (15 * G_TIME_SPAN_MINUTE)

typedef struct {
    const Op *(*find)(const char *name);
    Runner *runner;
    Workers *workers;
    GMutex lock;       /* guards the two below */
    Peer *peer;        /* NULL once the link has ended */
    GHashTable *tasks; /* by id */
    atomic_bool ended;
} Server;

typedef struct {
    Server *server;
    guint64 id;
    Parcel request;
    gint64 arrived;
    bool writes;
    atomic_bool cancelled;
} Task;

static bool task_cancelled(void *data)
{
    Task *task = data;
    return task->cancelled || (task->server->ended && !task->writes);
}

static bool permit_parse(const json_t *object, Permit *ret_permit)
{
    *ret_permit = (Permit){
        .change_id = field_text(object, "change_id"),
        .chain_id = field_text(object, "chain_id"),
        .scope = json_object_get(object, "scope"),
        .dry_run = field_flag(object, "dry_run"),
    };
    /* A permit without a chain is the owner's, so a chain_id of the wrong type must not pass for none. */
    const json_t *chain_id = json_object_get(object, "chain_id");
    return ret_permit->change_id && (!chain_id || json_is_null(chain_id) || ret_permit->chain_id);
}

/* A result tells the gateway of new secrets, so that it can mask them. An error has no room for that. */
static json_t *run_masked(const Op *op, Request *request, GError **error)
{
    json_t *result = op->run(request, error);
    const char *edition = field_text(request->args, "secrets");
    if (edition && result)
        json_object_set_new(result, "secrets", secrets_since(request->runner->secrets, edition));
    if (edition && *error) {
        g_autoptr(Mask) mask = secrets_mask(request->runner->secrets);
        g_autofree char *message = (*error)->message;
        (*error)->message = mask_text(mask, message);
    }
    return result;
}

static json_t *run_op(Task *task, Request *request, GError **error)
{
    g_auto(Message) message = { 0 };
    if (!parcel_unpack(&task->request, &message, error))
        return NULL;
    const char *name = field_text_or(message.head, "op", "");
    const Op *op = task->server->find(name);
    if (!op)
        return fail_null(error, JISR_ERROR_UNSUPPORTED,
                         "This host's runner has no operation \"%s\". Install the runner that came with the gateway.",
                         name);

    Permit permit = { 0 };
    gint64 milliseconds = field_int(message.head, "ms", 0);
    task->writes = op->writes;
    request->args = json_object_get(message.head, "args");
    request->body = message.body;
    request->permit = permit_parse(json_object_get(request->args, "permit"), &permit) ? &permit : NULL;
    request->deadline = (Deadline){ task->arrived + CLAMP(milliseconds, 0, G_MAXINT32) * 1000, task_cancelled, task };
    if (op->writes && !request->permit)
        return fail_null(error, JISR_ERROR_NO_CHAIN, "The operation \"%s\" writes, and came without a permit.", name);
    return deadline_check(&request->deadline, error) ? run_masked(op, request, error) : NULL;
}

static Parcel pack_failure(const GError *error)
{
    json_auto_t *head = json_object();
    json_object_set_new(head, "error", error ? json_from_error(error) : json_object());
    Parcel reply = { 0 };
    if (!parcel_pack(head, NULL, &reply, NULL))
        reply.head = g_bytes_new_static("{\"error\":{}}", strlen("{\"error\":{}}"));
    return reply;
}

static bool pack_result(json_t *result, GBytes *body, Parcel *ret_reply, GError **error)
{
    json_auto_t *head = json_pack("{s:O}", "result", result);
    return parcel_pack(head, body, ret_reply, error);
}

static Parcel answer(Task *task, int *ret_attached, int *spent)
{
    g_autoptr(GError) error = NULL;
    Request request = { .runner = task->server->runner, .attached = -1, .spent = spent };
    json_auto_t *result = run_op(task, &request, &error);
    g_autoptr(GBytes) body = request.reply_body;
    auto_fd int attached = request.attached;

    Parcel reply = { 0 };
    if (result && pack_result(result, body, &reply, &error)) {
        *ret_attached = g_steal_fd(&attached);
        return reply;
    }
    /* Only the reply was too large. Any other code would say that nothing changed. */
    if (result && task->writes)
        error->code = JISR_ERROR_OUTCOME_UNKNOWN;
    return pack_failure(error);
}

static void work(void *data)
{
    g_autofree Task *task = data;
    Server *server = task->server;
    auto_fd int spent = -1;
    auto_fd int attached = -1;
    g_auto(Parcel) reply = answer(task, &attached, &spent);
    parcel_clear(&task->request);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    g_hash_table_remove(server->tasks, &task->id);
    if (!server->peer)
        return;
    if (!task->cancelled)
        wire_send(peer_wire(server->peer), task->id, &reply);
    parcel_clear(&reply);
    peer_attach_stream(server->peer, task->id, g_steal_fd(&attached));
    peer_flush(server->peer);
}

static bool greet(Server *server, const WireEvent *event, GError **error)
{
    g_auto(Message) hello = { 0 };
    if (!parcel_unpack(&event->parcel, &hello, error))
        return false;
    if (!field_is(hello.head, "op", "hello"))
        return fail(error, JISR_ERROR_INVALID, "The first request is not a hello.");

    g_autoptr(GError) refusal = NULL;
    server->runner = runner_new(json_object_get(hello.head, "args"), &refusal);
    json_auto_t *facts = server->runner ? runner_describe(server->runner) : NULL;
    g_auto(Parcel) reply = { 0 };
    if (!facts || !pack_result(facts, NULL, &reply, &refusal))
        reply = pack_failure(refusal);
    wire_send(peer_wire(server->peer), event->id, &reply);
    return true;
}

static bool start_task(Server *server, WireEvent *event, GError **error)
{
    if (g_hash_table_contains(server->tasks, &event->id))
        return fail(error, JISR_ERROR_INVALID, "Two requests have the same id.");
    Task *task = g_new(Task, 1);
    *task = (Task){ server, event->id, event->parcel, g_get_monotonic_time() };
    event->parcel = (Parcel){ 0 };
    g_hash_table_insert(server->tasks, &task->id, task);
    workers_push(server->workers, task);
    return true;
}

static bool handle(WireEvent *event, void *data, GError **error)
{
    Server *server = data;
    Task *task = NULL;
    switch (event->type) {
    case FRAME_MESSAGE:
        return server->runner ? start_task(server, event, error) : greet(server, event, error);
    case FRAME_CANCEL:
        if ((task = g_hash_table_lookup(server->tasks, &event->id)))
            task->cancelled = true;
        wire_withdraw(peer_wire(server->peer), event->id);
        return true;
    case FRAME_OPEN:
        peer_open_stream(server->peer, event->id);
        return true;
    case FRAME_PING:
        wire_send_frame(peer_wire(server->peer), FRAME_PONG, 0, NULL, 0);
        return true;
    default:
        return fail(error, JISR_ERROR_INVALID, "A frame of type %d is not for a runner.", event->type);
    }
}

static bool run_link(Server *server, Carrier *carrier, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    server->peer = peer_new(carrier, &server->lock, handle, server, error);
    if (!server->peer)
        return false;
    g_autoptr(GError) why = NULL;
    while (peer_turn(server->peer, peer_last_heard(server->peer) + SILENCE_LIMIT, &why))
        if (g_get_monotonic_time() >= peer_last_heard(server->peer) + SILENCE_LIMIT) {
            error_set(&why, JISR_ERROR_TIMEOUT, "The gateway has fallen silent.");
            break;
        }
    g_clear_pointer(&server->peer, peer_free);
    return error_is(why, JISR_ERROR_UNREACHABLE) || fail_with(error, &why);
}

bool runner_serve(Carrier *carrier, const Op *(*find)(const char *name), GError **error)
{
    Server server = {
        .find = find,
        .workers = workers_new(work, WORKER_LIMIT),
        .tasks = g_hash_table_new(g_int64_hash, g_int64_equal),
    };
    g_mutex_init(&server.lock);
    bool clean = run_link(&server, carrier, error);
    server.ended = true;
    carrier_free(carrier);

    workers_free(server.workers);
    g_hash_table_unref(server.tasks);
    g_mutex_clear(&server.lock);
    g_clear_pointer(&server.runner, runner_free);
    return clean;
}
