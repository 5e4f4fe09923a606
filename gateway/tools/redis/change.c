#include "gateway/tools/redis/change.h"

#include "chain/scope.h"
#include "gateway/tools/redis/sight.h"
#include "gateway/tools/redis/undo.h"

#define KEYS_SHOWN 50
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

bool redis_change_begin(Call *call, RedisServer *server, const Images *images, json_t *undoes, GError **error)
{
    if (!saved_write(call, server, images, undoes, error))
        return false;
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

static json_t *describe_state(const State *state, bool hidden)
{
    if (!state || state_is_absent(state))
        return state ? json_string("absent") : NULL;
    const char *holds = hidden ? NULL : state->holds;
    /* No countdown, since the owner's approval is bound to the preview. */
    return json_sprintf("%s%s%s%s", state->type, state->expires_at ? ", expiring" : "", holds ? ": " : "", holds ?: "");
}

void redis_change_describe(const Call *call, const Images *images, json_t *result)
{
    json_t *keys = json_array();
    FOR_IMAGES(image, images) {
        if (image->index == KEYS_SHOWN)
            break;
        g_autofree char *name = redis_show_key(call, image->key);
        bool hidden = redis_hides(call, image->key);
        json_array_append_new(keys, json_pack("{s:I, s:s, s:o*, s:o*}", "db", (json_int_t)image->db, "key", name,
                                              "before", describe_state(image->before, hidden), "after",
                                              describe_state(image->after, hidden)));
    }
    json_object_set_new(result, "keys", keys);
    if (images_count(images) > KEYS_SHOWN)
        field_set_int(result, "keys_omitted", (gint64)images_count(images) - KEYS_SHOWN);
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
static json_t *judge(const Saved *saved, const Images *present, gint64 now)
{
    json_auto_t *result = json_object();
    bool untouched = true, certain = true;
    FOR_IMAGES(image, saved->images) {
        State *state = images_at(present, image->index)->before;
        untouched = untouched && state_is_expected(state, image->before, now);
        certain = certain && image->after && state_is_expected(state, image->after, now);
        if (!image->after)
            saved_note(result, image, state_ref(state));
    }
    field_copy(result, saved->head, "undoes", NULL);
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
    g_auto(Saved) saved = { 0 };
    bool loaded = saved_load(&call, change, &saved, &problem);
    if (error_is(problem, JISR_ERROR_NOT_FOUND))
        return json_false();
    if (!loaded && !error_is(problem, JISR_ERROR_BACKUP_FAILED)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return NULL;
    }
    g_auto(RedisServer) server = { 0 };
    if (!loaded || !saved_reopen(&call, &saved, &server, NULL) ||
        (!fence(&server, field_text(change, "change_id")) && clock_now() - field_int(change, "at", 0) < IN_FLIGHT_MS))
        return json_null();
    g_autoptr(Images) present = images_new();
    FOR_IMAGES(image, saved.images)
        images_add(present, image->db, image->key);
    gint64 now = 0;
    return images_capture(&server, present, NULL) && redis_server_time(&server, &now, NULL)
               ? judge(&saved, present, now)
               : json_null();
}

static bool show(Call *call, json_t *change, GError **error)
{
    g_auto(Saved) saved = { 0 };
    if (!saved_load(call, change, &saved, error))
        return false;
    redis_change_describe(call, saved.images, change);
    return true;
}

const ChangeKind change_kind_redis = { .name = "redis", .settle = settle, .undo = redis_undo, .show = show };
