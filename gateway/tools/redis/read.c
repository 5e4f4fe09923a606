/* redis_read. Redis serves one command at a time, so a read that could be huge is measured before it is sent. */
#include "gateway/tools/redis/server.h"
#include "gateway/tools/redis/sight.h"

#define STRING_BYTES_LIMIT (256 << 10)
#define REPLY_BYTES_LIMIT ((size_t)4 << 20)

static gint64 number_at(const RedisRequest *request, size_t index)
{
    return redis_number(json_array_get(request->words, index));
}

static bool is_scan(const RedisRequest *request)
{
    return g_str_has_suffix(request->command->name, "SCAN");
}

static bool check_counts(const RedisRequest *request, GError **error)
{
    bool too_many = json_array_size(request->keys) > REDIS_ITEMS_LIMIT;
    FOR_TEXT(word, is_scan(request) ? request->words : NULL)
        too_many |=
            g_ascii_strcasecmp(word, "COUNT") == 0 && number_at(request, word_item_index + 1) > REDIS_ITEMS_LIMIT;
    if (too_many)
        return fail(error, JISR_ERROR_TOO_LARGE, "A read takes at most %d keys, or a COUNT of that.",
                    REDIS_ITEMS_LIMIT);
    if (g_str_equal(request->command->name, "XINFO STREAM") && json_array_size(request->words) > 3)
        return fail(error, JISR_ERROR_REFUSED, "XINFO STREAM takes only the key. For the entries use XRANGE.");
    return true;
}

/* How much of a key of this size the command would return, at most. */
static gint64 size_asked(const RedisRequest *request, gint64 size)
{
    size_t count = redis_request_option(request, 4, "COUNT"), limit = redis_request_option(request, 4, "LIMIT");
    bool has_options = strchr("XZ", request->command->name[0]);
    gint64 most = !has_options ? -1
                  : count      ? number_at(request, count + 1)
                  : limit      ? number_at(request, limit + 2)
                               : -1;
    if (most >= 0)
        return MIN(size, most);
    if (!(request->command->flags & REDIS_RANGED) || redis_request_option(request, 4, "BYSCORE") ||
        redis_request_option(request, 4, "BYLEX"))
        return size;
    gint64 first = CLAMP(number_at(request, 2), -size, size), last = CLAMP(number_at(request, 3), -size, size - 1);
    return (last < 0 ? last + size : last) - (first < 0 ? first + size : first) + 1;
}

static bool check_size(RedisServer *server, const RedisRequest *request, GError **error)
{
    const RedisCommand *command = request->command;
    g_autofree char *pattern = g_strconcat(command->measure, " %", NULL);
    FOR_JSON(key, request->keys)
        redis_queuef(server->redis, pattern, key);
    json_auto_t *sizes = redis_exchange(server->redis, REPLY_BYTES_LIMIT, error);
    if (!sizes || (server->db && !redis_check(json_array_get(sizes, 0), error)))
        return false;
    gint64 total = 0;
    FOR_JSON(size, sizes)
        total += size_asked(request, CLAMP(json_integer_value(size), 0, G_MAXUINT32));
    bool in_bytes = g_str_equal(command->measure, "STRLEN");
    int most = in_bytes ? STRING_BYTES_LIMIT : REDIS_ITEMS_LIMIT;
    return total <= most || fail(error, JISR_ERROR_TOO_LARGE,
                                 "That could return %" G_GINT64_FORMAT " %s, and a read takes at most %d. Use %s.",
                                 total, in_bytes ? "bytes" : "elements", most, command->instead);
}

static json_t *redis_read(Call *call, GError **error)
{
    g_auto(RedisRequest) request = { 0 };
    g_auto(RedisServer) server = { 0 };
    if (!redis_request_parse(arg_list(call, "args"), arg_flag(call, "escaped"), false, &request, error) ||
        !redis_check_visible(call, &request, error) || !check_counts(&request, error) ||
        !redis_server_open(call, arg_text(call, "container"), &server, error))
        return NULL;
    if (server.db)
        redis_queuef(server.redis, "SELECT #", server.db);
    if (request.command->measure && !check_size(&server, &request, error))
        return NULL;
    redis_queue(server.redis, request.words);
    json_auto_t *replies = redis_server_ask(&server, REPLY_BYTES_LIMIT, error);
    if (!replies)
        return NULL;
    json_t *reply = json_array_get(replies, json_array_size(replies) - 1);
    json_t *result =
        json_pack("{s:I, s:o}", "db", (json_int_t)server.db, "reply", redis_show_reply(call, &request, reply));
    if (is_scan(&request) && !g_str_equal(redis_word(reply, 0), "0"))
        field_set_format(result, "more", "The scan is not over, even if this page is empty. Call again with cursor %s.",
                         redis_word(reply, 0));
    return result;
}

const Tool tool_redis_read = {
    .name = "redis_read",
    .title = "Read from Redis",
    .summary =
        "Run one reading Redis command: args [\"SCAN\",\"0\",\"MATCH\",\"cache:*\"], GET, HGETALL, INFO and so on. "
        "Session keys are hidden.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST,
    .params = PARAMS(REDIS_PARAMS),
    .run = redis_read,
};
