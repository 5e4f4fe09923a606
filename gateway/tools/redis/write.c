/* redis_write: one command, on keys that the scope covers, saved first. */
#include "gateway/tools/redis/change.h"
#include "gateway/tools/redis/sight.h"

#define KEYS_TO_A_PAGE 2000

static bool parse(const Call *call, RedisRequest *ret_request, GError **error)
{
    return redis_request_parse(arg_list(call, "args"), arg_flag(call, "escaped"), true, ret_request, error);
}

static bool needs(Call *call, GError **error)
{
    g_auto(RedisRequest) request = { 0 };
    if (!parse(call, &request, error))
        return false;
    FOR_JSON(key, request.keys)
        if (!redis_needs_key(call, key, error))
            return false;
    const char *name = request.command->name;
    if (!(request.command->flags & REDIS_FLUSHES))
        return redis_check_visible(call, &request, error);
    return call_needs(call, error, "redis:") &&
           (call->dry_run || g_ascii_strcasecmp(field_text_or(call->args, "confirm", ""), name) == 0 ||
            fail(error, JISR_ERROR_REFUSED,
                 "%s deletes every key: queued jobs and sessions as well as caches. To see them, give dry_run. To go "
                 "ahead, give \"confirm\": \"%s\".",
                 name, name));
}

static bool add_database(RedisServer *server, gint64 db, Images *images, GError **error)
{
    json_auto_t *cursor = json_string("0");
    do {
        redis_queuef(server->redis, "SELECT #", db);
        redis_queuef(server->redis, "DBSIZE");
        redis_queuef(server->redis, "SCAN % COUNT #", cursor, (gint64)KEYS_TO_A_PAGE);
        json_auto_t *replies = redis_server_ask(server, IMAGES_BYTES_LIMIT, error);
        if (!replies)
            return false;
        const json_t *page = json_array_get(replies, 2);
        FOR_JSON(key, json_array_get(page, 1))
            images_add(images, db, key);
        json_string_set_nocheck(cursor, redis_word(page, 0));
        if (!images_check_count(MAX(images_count(images), (size_t)json_integer_value(json_array_get(replies, 1))),
                                error))
            return false;
    } while (redis_number(cursor) != 0);
    return true;
}

static bool add_databases(RedisServer *server, Images *images, GError **error)
{
    redis_queuef(server->redis, "INFO keyspace");
    json_auto_t *replies = redis_server_ask(server, IMAGES_BYTES_LIMIT, error);
    for (const char *line = redis_word(replies, 0); (line = strstr(line, "\ndb")); line++)
        if (!add_database(server, g_ascii_strtoll(line + strlen("\ndb"), NULL, 10), images, error))
            return false;
    return replies != NULL;
}

static Images *capture(RedisServer *server, const RedisRequest *request, GError **error)
{
    g_autoptr(Images) images = images_new();
    FOR_JSON(key, request->keys)
        images_add(images, server->db, key);
    if (request->command->flags & REDIS_FLUSHES &&
        !(g_str_equal(request->command->name, "FLUSHALL") ? add_databases(server, images, error)
                                                          : add_database(server, server->db, images, error)))
        return NULL;
    g_autoptr(State) absent = state_new();
    FOR_IMAGES(image, request->command->flags & REDIS_DELETES ? images : NULL)
        image_set_after(image, state_ref(absent));
    return images_capture(server, images, error) ? g_steal_pointer(&images) : NULL;
}

/* The keys that were saved are deleted by name, so one that appears meanwhile is not lost unsaved. */
static bool flush(RedisServer *server, Images *images, json_t *result, GError **error)
{
    FOR_IMAGES(image, images) {
        redis_queuef(server->redis, "SELECT #", image->db);
        redis_queuef(server->redis, "UNLINK %", image->key);
    }
    json_auto_t *replies = redis_change_commit(server, error);
    field_set_text(result, "reply", "OK");
    return replies != NULL;
}

/* The keys are read again within the transaction, so that their after states are this command's alone. */
static bool apply(Call *call, RedisServer *server, const RedisRequest *request, Images *images, json_t *result,
                  GError **error)
{
    Images *unknown = request->command->flags & REDIS_DELETES ? NULL : images;
    redis_queuef(server->redis, "SELECT #", server->db);
    redis_queue(server->redis, request->words);
    const char *type = request->command->type ?: images_at(images, 0)->before->type;
    FOR_IMAGES(image, unknown)
        state_queue(server->redis, image->db, image->key, type);
    json_auto_t *replies = redis_change_commit(server, error);
    if (!replies || !redis_check(json_array_get(replies, 1), error))
        return false;
    json_object_set_new(result, "reply", redis_show(call, json_array_get(replies, 1)));
    FOR_IMAGES(image, unknown) {
        size_t at = 2 + STATE_REPLIES * image->index;
        /* A key that is not of the expected type was left alone, as by SETNX or RENAMENX. */
        bool other = field_text(json_array_get(replies, at + STATE_REPLIES - 1), "error");
        saved_note(result, image, other ? state_ref(image->before) : state_from(replies, at, type, NULL));
    }
    return true;
}

static json_t *redis_write(Call *call, GError **error)
{
    g_auto(RedisRequest) request = { 0 };
    g_auto(RedisServer) server = { 0 };
    if (!parse(call, &request, error) || !redis_server_open(call, arg_text(call, "container"), &server, error))
        return NULL;
    g_autoptr(Images) images = capture(&server, &request, error);
    if (!images)
        return NULL;
    json_auto_t *result = json_object();
    if (!call->dry_run &&
        !(redis_change_begin(call, &server, images, NULL, error) &&
          (request.command->flags & REDIS_FLUSHES ? flush(&server, images, result, error)
                                                  : apply(call, &server, &request, images, result, error))))
        return NULL;
    redis_change_describe(call, images, result);
    return g_steal_pointer(&result);
}

const Tool tool_redis_write = {
    .name = "redis_write",
    .title = "Change Redis keys",
    .summary = "Run one writing Redis command (SET, DEL, EXPIRE...) on keys under a redis:PREFIX in scope. They are "
               "saved for change_undo. A flush needs confirm.",
    .effect = EFFECT_WRITE,
    .flags = TOOL_HOST | TOOL_PREVIEWS,
    .params = PARAMS(REDIS_PARAMS, { "confirm", PARAM_TEXT, OPTIONAL, "For FLUSHDB or FLUSHALL: that word." },
                     { "dry_run", PARAM_FLAG, OPTIONAL, "Show the keys as they are, and change nothing." }),
    .needs = needs,
    .change_kind = "redis",
    .run = redis_write,
};
