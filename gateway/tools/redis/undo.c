#include "gateway/tools/redis/undo.h"

#include "gateway/tools/redis/change.h"
#include "gateway/tools/redis/sight.h"

#define CONFLICTS_SHOWN 10
/* Dumps are sent on once this much is queued, so that they are not all held twice. */
#define QUEUED_BYTES_MAX (2 << 20)

typedef struct {
    Call *call;
    RedisServer server;
    gint64 now;          /* on the server's clock */
    Images *images;      /* `before` is what a key holds now, and `after` what it is to hold */
    GPtrArray *expected; /* for each image, the State in which the latest of the changes left it */
    json_t *ids;
    size_t conflicts;
    GString *conflicting; /* the first keys' names */
} Undo;

static void undo_clear(Undo *undo)
{
    redis_server_clear(&undo->server);
    g_ptr_array_unref(undo->expected);
    json_decref(undo->ids);
    g_string_free(undo->conflicting, true);
    images_free(undo->images);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Undo, undo_clear)

static bool is_skipped(const Call *call, const json_t *key)
{
    FOR_TEXT(skip, arg_list(call, "skip"))
        if (g_str_has_suffix(skip, "*") ? strncmp(json_string_value(key), skip, strlen(skip) - 1) == 0
                                        : json_equal(key, skip_item))
            return true;
    return false;
}

static void expect(Undo *undo, const Image *image, const State *state, const State *expected)
{
    if (state_is_expected(state, expected, undo->now) || undo->conflicts++ >= CONFLICTS_SHOWN)
        return;
    g_autofree char *name = redis_show_key(undo->call, image->key);
    g_string_append_printf(undo->conflicting, "%s%.200s", undo->conflicting->len ? ", " : "", name);
}

static bool check_size(const Images *images, GError **error)
{
    size_t bytes = 0;
    FOR_IMAGES(image, images)
        bytes += image->after->dump ? g_bytes_get_size(image->after->dump) : 0;
    return (images_count(images) <= IMAGES_KEYS_LIMIT && bytes <= IMAGES_TRAFFIC_LIMIT) ||
           fail(error, JISR_ERROR_TOO_LARGE,
                "One undo puts back at most %d keys or %zu MiB. Nothing was undone. Undo the changes one at a time, "
                "with `change_id`.",
                IMAGES_KEYS_LIMIT, IMAGES_TRAFFIC_LIMIT >> 20);
}

static bool reach_server(Undo *undo, const Saved *saved, GError **error)
{
    if (!undo->server.redis)
        return saved_reopen(undo->call, saved, &undo->server, error) &&
               redis_server_time(&undo->server, &undo->now, error);
    return field_is(saved->head, "place", undo->server.place) ||
           fail(error, JISR_ERROR_REFUSED,
                "Those changes were made to different Redis servers. Undo them one at a time, with `change_id`.");
}

/* Steps the change's keys back. One that a later change found must have been as this one left it. */
static bool rewind_change(Undo *undo, const json_t *change, GError **error)
{
    Call *call = undo->call;
    g_auto(Saved) saved = { 0 };
    if (!saved_load(call, change, &saved, error) || !reach_server(undo, &saved, error))
        return false;
    json_array_append(undo->ids, json_object_get(change, "change_id"));
    bool own = call->chain && field_is(change, "chain_id", call->chain->id);
    FOR_IMAGES(done, saved.images) {
        if (is_skipped(call, done->key))
            continue;
        if (!own && !redis_needs_key(call, done->key, error))
            return false;
        Image *image = images_add(undo->images, done->db, done->key);
        if (image->after)
            expect(undo, image, image->after, done->after);
        else
            g_ptr_array_add(undo->expected, g_steal_pointer(&done->after));
        image_set_after(image, g_steal_pointer(&done->before));
    }
    return check_size(undo->images, error);
}

static bool check_present(Undo *undo, GError **error)
{
    if (!images_capture(&undo->server, undo->images, error) || !redis_server_time(&undo->server, &undo->now, error))
        return false;
    FOR_IMAGES(image, undo->images)
        expect(undo, image, image->before, undo->expected->pdata[image->index]);
    return undo->conflicts == 0 ||
           fail(
               error, JISR_ERROR_CONFLICT,
               "%zu of the keys changed since: %s%s. Nothing was undone. To undo the rest, list those in `skip`, where "
               "\"prefix*\" stands for many.",
               undo->conflicts, undo->conflicting->str, undo->conflicts > CONFLICTS_SHOWN ? " and more" : "");
}

/* Two commands for each key. */
static bool queue_restore(RedisServer *server, const Image *image, GError **error)
{
    GBytes *bytes = image->after->dump;
    json_auto_t *dump = bytes ? redis_bytes(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)) : NULL;
    redis_queuef(server->redis, "SELECT #", image->db);
    if (dump)
        redis_queuef(server->redis, "RESTORE % # % REPLACE ABSTTL", image->key, image->after->expires_at, dump);
    else
        redis_queuef(server->redis, "UNLINK %", image->key);
    if (redis_queued_bytes(server->redis) < QUEUED_BYTES_MAX)
        return true;
    json_auto_t *queued = redis_server_ask(server, IMAGES_BYTES_LIMIT, error);
    return queued != NULL;
}

static bool restore(Undo *undo, json_t *result, GError **error)
{
    if (!redis_change_begin(undo->call, &undo->server, undo->images, undo->ids, error))
        return false;
    FOR_IMAGES(image, undo->images)
        if (!queue_restore(&undo->server, image, error))
            return false;
    json_auto_t *replies = redis_change_commit(&undo->server, error);
    /* Redis rolls nothing back. An older server than the one that made a dump refuses it only now. */
    FOR_IMAGES(image, undo->images) {
        const char *problem = field_text(json_array_get(replies, 2 * image->index + 1), "error");
        if (problem) {
            saved_note(result, image, state_ref(image->before));
            json_object_set_new(result, "flags", json_pack("[s+]", "some keys were not restored: ", problem));
        }
    }
    return replies != NULL;
}

json_t *redis_undo(Call *call, const json_t *changes, GError **error)
{
    g_auto(Undo) undo = { call, .images = images_new(), .expected = g_ptr_array_new_with_free_func(state_unref),
                          .ids = json_array(), .conflicting = g_string_new(NULL) };
    FOR_JSON(change, changes)
        if (!rewind_change(&undo, change, error))
            return NULL;
    json_auto_t *result = json_pack("{s:O}", "undoes", undo.ids);
    if (!check_present(&undo, error) || (!call->dry_run && !restore(&undo, result, error)))
        return NULL;
    size_t expired = 0;
    FOR_IMAGES(image, undo.images)
        expired += image->after->expires_at && image->after->expires_at <= undo.now;
    if (expired)
        field_set_format(result, "note", "%zu of the keys would have expired by now, and stay absent.", expired);
    redis_change_describe(call, undo.images, result);
    return g_steal_pointer(&result);
}
