#include "gateway/tools/redis/change.h"

#include "chain/scope.h"
#include "gateway/tools/change/files.h"
#include "gateway/tools/redis/sight.h"

#define KEYS_SHOWN 50
#define CONFLICTS_SHOWN 10
/* After this long no command of a lost connection is still on its way. */
#define IN_FLIGHT_MS 120000

bool redis_needs_key(Call *call, const json_t *key, GError **error)
{
    g_autofree char *entry = g_strconcat("redis:", json_string_value(key), NULL);
    if (call->chain && scope_covers(call->chain->scope, entry))
        return true;
    g_autofree char *shown = g_utf8_make_valid(json_string_value(key), -1);
    /* A hidden name is cut to the prefix that it shares with its kind. */
    char *colon = strchr(shown, ':');
    if (redis_hides(call, key))
        *(colon ? colon + 1 : shown) = 0;
    return call_needs(call, error, "redis:%s", shown);
}

bool redis_change_begin(Call *call, RedisServer *server, json_t *images, json_t *undoes, GError **error)
{
    json_auto_t *saved = json_pack("{s:s, s:s*, s:O*, s:O}", "place", server->place, "container", server->container,
                                   "undoes", undoes, "images", images);
    char *text = json_encode(saved);
    g_autoptr(GBytes) body = g_bytes_new_take(text, strlen(text));
    json_auto_t *args = json_object();
    files_allow_tidying(call, args);
    g_autoptr(GError) problem = NULL;
    json_auto_t *reply = call_write(call, "rows_save", args, body, NULL, &problem);
    if (error_is(problem, JISR_ERROR_OUTCOME_UNKNOWN))
        return fail(error, JISR_ERROR_UNREACHABLE,
                    "The link was cut while the keys were being saved. Nothing was changed. Call again.");
    if (!reply)
        return fail_with(error, &problem);
    /* Had MULTI been refused, what is sent behind it would run unguarded; so its answer comes first. */
    redis_queuef(server->redis, "MULTI");
    json_auto_t *opened = redis_server_ask(server, IMAGES_BYTES_LIMIT, error);
    return opened != NULL;
}

json_t *redis_change_commit(RedisServer *server, GError **error)
{
    redis_queuef(server->redis, "EXEC");
    g_autoptr(GError) problem = NULL;
    json_auto_t *replies = redis_exchange(server->redis, IMAGES_TRAFFIC_LIMIT, &problem);
    if (!replies)
        return fail_null(error, JISR_ERROR_OUTCOME_UNKNOWN,
                         "%s The keys are saved, and may have been changed. Do not send it again: call change_read, "
                         "which finds out.",
                         problem->message);
    json_t *outcome = json_array_get(replies, json_array_size(replies) - 1);
    if (json_is_array(outcome))
        return json_incref(outcome);
    FOR_JSON(reply, replies)
        if (!redis_check(reply, error))
            return NULL;
    return fail_null(error, JISR_ERROR_CONFLICT,
                     "Something else wrote to one of the keys while they were being saved. Nothing was changed. Call "
                     "again; if it keeps happening, name fewer keys or stop the writer first.");
}

static json_t *describe_state(const json_t *state, bool hidden)
{
    if (!field_text(state, "print"))
        return state ? json_string("absent") : NULL;
    const char *holds = hidden ? NULL : field_text(state, "holds");
    /* No countdown, since the owner's approval is bound to the preview. */
    return json_sprintf("%s%s%s%s", field_text_or(state, "type", "?"),
                        field_flag(state, "expires_at") ? ", expiring" : "", holds ? ": " : "", holds ?: "");
}

void redis_change_describe(const Call *call, json_t *images, json_t *result)
{
    json_t *keys = json_array();
    FOR_IMAGES(image, images) {
        if (json_array_size(keys) == KEYS_SHOWN)
            break;
        json_auto_t *key = image_key(image);
        g_autofree char *name = redis_show_key(call, key);
        bool hidden = redis_hides(call, key);
        json_array_append_new(keys,
                              json_pack("{s:I, s:s, s:o*, s:o*}", "db", (json_int_t)field_int(image, "db", 0), "key",
                                        name, "before", describe_state(json_object_get(image, "before"), hidden),
                                        "after", describe_state(json_object_get(image, "after"), hidden)));
    }
    json_object_set_new(result, "keys", keys);
    if (json_object_size(images) > KEYS_SHOWN)
        field_set_int(result, "keys_omitted", (gint64)json_object_size(images) - KEYS_SHOWN);
}

/* The ledger gets neither names nor values. */
void redis_change_note(json_t *result, size_t index, json_t *image, const json_t *after)
{
    json_t *kept = json_pack("{s:I}", "index", (json_int_t)index);
    field_copy(kept, after, "type", "print", "expires_at", NULL);
    if (!json_object_get(result, "recovery"))
        json_object_set_new(result, "recovery", json_array());
    json_array_append_new(json_object_get(result, "recovery"), kept);
    json_object_set(image, "after", (json_t *)after);
}

/* What redis_change_begin saved, completed from the ledger. */
static json_t *load(Call *call, const json_t *change, GError **error)
{
    json_auto_t *args = json_object();
    field_copy(args, change, "change_id", NULL);
    g_autoptr(GBytes) body = NULL;
    json_auto_t *reply = call_read(call, "rows_load", args, NULL, &body, error);
    json_t *saved = reply ? json_decode(g_bytes_get_data(body, NULL), g_bytes_get_size(body), error) : NULL;
    const json_t *notes = json_object_get(change, "recovery");
    gint64 index = 0, next = 0;
    FOR_IMAGES(image, json_object_get(saved, "images"))
        if (field_int(json_array_get(notes, next), "index", -1) == index++)
            json_object_set(image, "after", json_array_get(notes, next++));
    return saved;
}

static bool reopen(Call *call, const json_t *saved, RedisServer *ret_server, GError **error)
{
    return redis_server_open(call, field_text(saved, "container"), ret_server, error) &&
           (field_is(saved, "place", ret_server->place) ||
            fail(error, JISR_ERROR_CONFLICT,
                 "That change was made to the Redis at %s, and the application now uses %s. Nothing was changed.",
                 field_text_or(saved, "place", "?"), ret_server->place));
}

/* Returns images of the same keys as they are now, and the server's time. */
static json_t *capture_again(RedisServer *server, json_t *images, gint64 *ret_now, GError **error)
{
    json_auto_t *present = json_object();
    FOR_IMAGES(image, images) {
        json_auto_t *key = image_key(image);
        images_add(present, field_int(image, "db", 0), key);
    }
    if (!images_capture(server, present, error))
        return NULL;
    redis_queuef(server->redis, "TIME");
    json_auto_t *replies = redis_server_ask(server, IMAGES_BYTES_LIMIT, error);
    *ret_now = redis_time(json_array_get(replies, 0));
    return replies ? g_steal_pointer(&present) : NULL;
}

static json_t *counterpart(json_t *images, const json_t *image)
{
    json_auto_t *key = image_key(image);
    return images_add(images, field_int(image, "db", 0), key);
}

/* Ends the change's own connection, if the server still has it, so that no late EXEC can follow our verdict. */
static bool fence(RedisServer *server, const char *change_id)
{
    redis_queuef(server->redis, "CLIENT LIST");
    json_auto_t *list = redis_server_ask(server, IMAGES_BYTES_LIMIT, NULL);
    g_autofree char *name = g_strdup_printf(" name=%s ", change_id);
    const char *text = redis_word(list, 0), *line = strstr(text, name);
    if (!line)
        return list != NULL;
    while (line > text && line[-1] != '\n')
        line--;
    redis_queuef(server->redis, "CLIENT KILL ID #", g_ascii_strtoll(line + strlen("id="), NULL, 10));
    json_auto_t *killed = redis_server_ask(server, IMAGES_BYTES_LIMIT, NULL);
    return killed != NULL;
}

/* Redis keeps no record of a transaction, so the keys themselves must tell. */
static json_t *judge(const json_t *saved, json_t *present, gint64 now)
{
    json_auto_t *result = json_object();
    bool untouched = true, certain = true;
    size_t index = 0;
    FOR_IMAGES(image, json_object_get(saved, "images")) {
        const json_t *state = json_object_get(counterpart(present, image), "before");
        const json_t *after = json_object_get(image, "after");
        untouched = untouched && state_is_expected(state, json_object_get(image, "before"), now);
        certain = certain && after && state_is_expected(state, after, now);
        if (!after)
            redis_change_note(result, index, image, state);
        index++;
    }
    field_copy(result, saved, "undoes", NULL);
    if (!certain)
        json_object_set_new(result, "flags",
                            json_pack("[s]", "interrupted; counted as made because its keys have changed, though "
                                             "another client may have had a part in that"));
    return untouched ? json_false() : g_steal_pointer(&result);
}

/* A Redis that is down leaves the change pending, and does not stop other work on the host. */
static json_t *settle(Gateway *gateway, Host *host, const json_t *change, const Deadline *deadline, GError **error)
{
    Call call = { .gateway = gateway, .host = host, .deadline = *deadline };
    g_autoptr(GError) problem = NULL;
    json_auto_t *saved = load(&call, change, &problem);
    if (error_is(problem, JISR_ERROR_NOT_FOUND))
        return json_false();
    if (!saved && !error_is(problem, JISR_ERROR_BACKUP_FAILED)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return NULL;
    }
    g_auto(RedisServer) server = { 0 };
    if (!saved || !reopen(&call, saved, &server, NULL) ||
        (!fence(&server, field_text(change, "change_id")) && clock_now() - field_int(change, "at", 0) < IN_FLIGHT_MS))
        return json_null();
    gint64 now = 0;
    json_auto_t *present = capture_again(&server, json_object_get(saved, "images"), &now, NULL);
    return present ? judge(saved, present, now) : json_null();
}

/* An undo, as it is worked out. */
typedef struct {
    Call *call;
    RedisServer server;
    json_t *history; /* what each change saved, newest first */
    json_t *images;  /* "before" is what a key holds now, and "after" what it is to hold */
    json_t *ids;
    gint64 now;
} Undo;

static void undo_clear(Undo *undo)
{
    json_decref(undo->history);
    json_decref(undo->images);
    json_decref(undo->ids);
    redis_server_clear(&undo->server);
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

static bool gather(Undo *undo, const json_t *change, GError **error)
{
    Call *call = undo->call;
    json_t *saved = load(call, change, error);
    if (json_array_append_new(undo->history, saved) < 0)
        return false;
    if (!field_is(json_array_get(undo->history, 0), "place", field_text_or(saved, "place", "")))
        return fail(error, JISR_ERROR_REFUSED,
                    "Those changes were made to different Redis servers. Undo them one at a time, with `change_id`.");
    json_array_append(undo->ids, json_object_get(change, "change_id"));
    bool own = call->chain && field_is(change, "chain_id", call->chain->id);
    FOR_IMAGES(image, json_object_get(saved, "images")) {
        json_auto_t *key = image_key(image);
        if (is_skipped(call, key))
            continue;
        if (!own && !redis_needs_key(call, key, error))
            return false;
        counterpart(undo->images, image);
    }
    return true;
}

/* Steps each key back through the history. At every step it must be as that change left it. */
static bool rewind_keys(Undo *undo, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    size_t conflicts = 0;
    FOR_JSON(saved, undo->history)
        FOR_IMAGES(done, json_object_get(saved, "images")) {
            json_auto_t *key = image_key(done);
            if (is_skipped(undo->call, key))
                continue;
            json_t *image = counterpart(undo->images, done);
            const json_t *state = json_object_get(image, "after") ?: json_object_get(image, "before");
            if (!state_is_expected(state, json_object_get(done, "after"), undo->now) && conflicts++ < CONFLICTS_SHOWN) {
                g_autofree char *name = redis_show_key(undo->call, key);
                g_string_append_printf(names, "%s%.200s", names->len ? ", " : "", name);
            }
            json_object_set(image, "after", json_object_get(done, "before"));
        }
    return conflicts == 0 ||
           fail(
               error, JISR_ERROR_CONFLICT,
               "%zu of the keys changed since: %s%s. Nothing was undone. To undo the rest, list those in `skip`, where "
               "\"prefix*\" stands for many.",
               conflicts, names->str, conflicts > CONFLICTS_SHOWN ? " and more" : "");
}

static void queue_restore(Redis *redis, json_t *image)
{
    json_auto_t *key = image_key(image);
    const json_t *after = json_object_get(image, "after");
    size_t size = 0;
    g_autofree guchar *bytes = g_base64_decode(field_text_or(after, "dump", ""), &size);
    json_auto_t *dump = redis_bytes(bytes, size);
    redis_queuef(redis, "SELECT #", field_int(image, "db", 0));
    if (size)
        redis_queuef(redis, "RESTORE % # % REPLACE ABSTTL", key, field_int(after, "expires_at", 0), dump);
    else
        redis_queuef(redis, "UNLINK %", key);
}

static bool restore(Undo *undo, json_t *result, GError **error)
{
    if (!redis_change_begin(undo->call, &undo->server, undo->images, undo->ids, error))
        return false;
    FOR_IMAGES(image, undo->images)
        queue_restore(undo->server.redis, image);
    json_auto_t *replies = redis_change_commit(&undo->server, error);
    size_t index = 0;
    /* Redis rolls nothing back. An older server than the one that made a dump refuses it only now. */
    FOR_IMAGES(image, undo->images) {
        const char *problem = field_text(json_array_get(replies, 2 * index + 1), "error");
        if (problem) {
            redis_change_note(result, index, image, json_object_get(image, "before"));
            json_object_set_new(result, "flags", json_pack("[s+]", "some keys were not restored: ", problem));
        }
        index++;
    }
    return replies != NULL;
}

static json_t *undo_changes(Call *call, const json_t *changes, GError **error)
{
    g_auto(Undo) undo = { call, .history = json_array(), .images = json_object(), .ids = json_array() };
    FOR_JSON(change, changes)
        if (!gather(&undo, change, error))
            return NULL;
    if (!reopen(call, json_array_get(undo.history, 0), &undo.server, error))
        return NULL;
    json_auto_t *wanted = undo.images;
    undo.images = capture_again(&undo.server, wanted, &undo.now, error);
    json_auto_t *result = json_pack("{s:O}", "undoes", undo.ids);
    if (!undo.images || !rewind_keys(&undo, error) || (!call->dry_run && !restore(&undo, result, error)))
        return NULL;
    gint64 expired = 0;
    FOR_IMAGES(image, undo.images)
        expired += field_int(json_object_get(image, "after"), "expires_at", G_MAXINT64) <= undo.now;
    if (expired)
        field_set_format(result, "note", "%" G_GINT64_FORMAT " of the keys would have expired by now, and stay absent.",
                         expired);
    redis_change_describe(call, undo.images, result);
    return g_steal_pointer(&result);
}

static bool show(Call *call, json_t *change, GError **error)
{
    json_auto_t *saved = load(call, change, error);
    if (saved)
        redis_change_describe(call, json_object_get(saved, "images"), change);
    return saved != NULL;
}

const ChangeKind change_kind_redis = { .name = "redis", .settle = settle, .undo = undo_changes, .show = show };
