#include "gateway/tools/repeat.h"

#include "base/digest.h"
#include "gateway/tools/dispatch.h"

#define REPEAT_WINDOW (15 * G_TIME_SPAN_SECOND)

struct Flight {
    Digest key;
    char *change_id;
    gint64 ended; /* 0 while it runs */
    json_t *result;
    GError *failure;
};

struct Dispatcher {
    GMutex lock;
    GCond flight_ended;
    GPtrArray *running;
    Flight *latest; /* the last write, if it succeeded and no other has begun */
};

static void flight_clear(void *data)
{
    Flight *flight = data;
    g_free(flight->change_id);
    json_decref(flight->result);
    g_clear_error(&flight->failure);
}

static void flight_unref(Flight *flight)
{
    g_atomic_rc_box_release_full(flight, flight_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flight, flight_unref)

Dispatcher *dispatcher_new(void)
{
    Dispatcher *dispatcher = g_new0(Dispatcher, 1);
    g_mutex_init(&dispatcher->lock);
    g_cond_init(&dispatcher->flight_ended);
    dispatcher->running = g_ptr_array_new();
    return dispatcher;
}

void dispatcher_free(Dispatcher *dispatcher)
{
    g_clear_pointer(&dispatcher->latest, flight_unref);
    g_ptr_array_unref(dispatcher->running);
    g_cond_clear(&dispatcher->flight_ended);
    g_mutex_clear(&dispatcher->lock);
    g_free(dispatcher);
}

bool dispatch_is_running(Gateway *gateway, const char *change_id)
{
    Dispatcher *dispatcher = gateway->dispatcher;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dispatcher->lock);
    for (guint i = 0; i < dispatcher->running->len; i++)
        if (g_str_has_prefix(change_id, ((Flight *)dispatcher->running->pdata[i])->change_id))
            return true;
    return false;
}

static Digest key_of(const Call *call)
{
    json_t *args = json_copy(call->args);
    json_auto_t *identity = json_pack("[s, o]", call->tool->name, args);
    json_object_del(args, "again");
    /* Hashing a file's content is many times quicker than encoding it. */
    const char *name;
    json_t *value;
    json_object_foreach(call->args, name, value)
        if (json_is_string(value) && json_object_get(args, name))
            field_set_text(args, name, digest_of(json_string_value(value), json_string_length(value)).hex);
    return digest_of_json(identity);
}

static Flight *find_twin(Dispatcher *dispatcher, const Digest *key)
{
    for (guint i = 0; i < dispatcher->running->len; i++) {
        Flight *flight = dispatcher->running->pdata[i];
        if (g_str_equal(flight->key.hex, key->hex))
            return g_atomic_rc_box_acquire(flight);
    }
    Flight *latest = dispatcher->latest;
    if (latest && g_str_equal(latest->key.hex, key->hex) && g_get_monotonic_time() - latest->ended < REPEAT_WINDOW)
        return g_atomic_rc_box_acquire(latest);
    return NULL;
}

static json_t *await_twin(Call *call, const Flight *twin, GError **error)
{
    Dispatcher *dispatcher = call->gateway->dispatcher;
    while (!twin->ended)
        if (!deadline_wait(&call->deadline, &dispatcher->flight_ended, &dispatcher->lock))
            return fail_null(error, JISR_ERROR_OUTCOME_UNKNOWN,
                             "The same call is still running as %s. Call change_read to see how it ends.",
                             twin->change_id);
    if (twin->failure) {
        g_propagate_error(error, g_error_copy(twin->failure));
        return NULL;
    }
    json_t *result = json_deep_copy(twin->result);
    field_set_flag(result, "repeated", true);
    return result;
}

Flight *flight_begin(Call *call, json_t **ret_result, GError **error)
{
    Dispatcher *dispatcher = call->gateway->dispatcher;
    Digest key = key_of(call);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dispatcher->lock);
    g_autoptr(Flight) twin = arg_flag(call, "again") || call->who->owner ? NULL : find_twin(dispatcher, &key);
    if (twin) {
        *ret_result = await_twin(call, twin, error);
        return NULL;
    }
    Flight *flight = g_atomic_rc_box_new0(Flight);
    flight->key = key;
    flight->change_id = g_strdup(call->change_id);
    g_ptr_array_add(dispatcher->running, flight);
    g_clear_pointer(&dispatcher->latest, flight_unref);
    return flight;
}

void flight_end(Call *call, Flight *flight, const json_t *result, const GError *failure)
{
    Dispatcher *dispatcher = call->gateway->dispatcher;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dispatcher->lock);
    flight->result = json_deep_copy(result);
    flight->failure = failure ? g_error_copy(failure) : NULL;
    flight->ended = g_get_monotonic_time();
    g_ptr_array_remove_fast(dispatcher->running, flight);
    g_clear_pointer(&dispatcher->latest, flight_unref);
    if (result)
        dispatcher->latest = g_atomic_rc_box_acquire(flight);
    g_cond_broadcast(&dispatcher->flight_ended);
    flight_unref(flight);
}
