#include "gateway/tools/redis/commands.h"

#include "remote/db/redis.h"

#define READS_BY_BYTE "GETRANGE with a start and an end"
#define READS_BY_POSITION "a narrower range"
#define READS_BY_LIMIT "LIMIT with an offset and a count"
#define READS_BY_COUNT "COUNT"

/* clang-format off */
static const RedisCommand commands[] = {
    { "PING" }, { "INFO" }, { "DBSIZE" }, { "TIME" }, { "LASTSAVE" }, { "ROLE" }, { "CLIENT LIST" },
    { "MEMORY STATS" }, { "MEMORY DOCTOR" }, { "LATENCY LATEST" }, { "LATENCY HISTORY" }, { "LATENCY DOCTOR" },
    { "SLOWLOG LEN" }, { "SLOWLOG GET", .shows = SHOWS_COMMANDS }, { "CONFIG GET", .shows = SHOWS_PAIRS },
    { "SCAN", .shows = SHOWS_KEYS },

    { "EXISTS", KEYS_ALL, REDIS_BLIND }, { "TYPE", KEYS_ONE, REDIS_BLIND }, { "TTL", KEYS_ONE, REDIS_BLIND },
    { "PTTL", KEYS_ONE, REDIS_BLIND }, { "EXPIRETIME", KEYS_ONE, REDIS_BLIND }, { "MEMORY USAGE", KEYS_ONE },
    { "OBJECT ENCODING", KEYS_ONE }, { "OBJECT IDLETIME", KEYS_ONE }, { "OBJECT FREQ", KEYS_ONE },

    { "GET", KEYS_ONE, .measure = "STRLEN", .instead = READS_BY_BYTE },
    { "MGET", KEYS_ALL, .measure = "STRLEN", .instead = READS_BY_BYTE },
    { "GETRANGE", KEYS_ONE, REDIS_RANGED, .measure = "STRLEN", .instead = READS_BY_POSITION },
    { "STRLEN", KEYS_ONE }, { "GETBIT", KEYS_ONE }, { "BITCOUNT", KEYS_ONE },

    { "HGETALL", KEYS_ONE, .measure = "HLEN", .instead = "HSCAN", .shows = SHOWS_PAIRS },
    { "HKEYS", KEYS_ONE, .measure = "HLEN", .instead = "HSCAN" },
    { "HGET", KEYS_ONE, .shows = SHOWS_FIELDS }, { "HMGET", KEYS_ONE, .shows = SHOWS_FIELDS },
    { "HSCAN", KEYS_ONE, .shows = SHOWS_SCANNED_PAIRS }, { "HLEN", KEYS_ONE }, { "HEXISTS", KEYS_ONE },
    { "HSTRLEN", KEYS_ONE },

    { "LRANGE", KEYS_ONE, REDIS_RANGED, .measure = "LLEN", .instead = READS_BY_POSITION },
    { "LLEN", KEYS_ONE }, { "LINDEX", KEYS_ONE },

    { "SMEMBERS", KEYS_ONE, .measure = "SCARD", .instead = "SSCAN" },
    { "SSCAN", KEYS_ONE }, { "SCARD", KEYS_ONE }, { "SISMEMBER", KEYS_ONE }, { "SMISMEMBER", KEYS_ONE },

    { "ZRANGE", KEYS_ONE, REDIS_RANGED, .measure = "ZCARD", .instead = READS_BY_POSITION ", or LIMIT" },
    { "ZREVRANGE", KEYS_ONE, REDIS_RANGED, .measure = "ZCARD", .instead = READS_BY_POSITION },
    { "ZRANGEBYSCORE", KEYS_ONE, .measure = "ZCARD", .instead = READS_BY_LIMIT },
    { "ZREVRANGEBYSCORE", KEYS_ONE, .measure = "ZCARD", .instead = READS_BY_LIMIT },
    { "ZSCAN", KEYS_ONE }, { "ZCARD", KEYS_ONE }, { "ZCOUNT", KEYS_ONE }, { "ZSCORE", KEYS_ONE },
    { "ZMSCORE", KEYS_ONE }, { "ZRANK", KEYS_ONE }, { "ZREVRANK", KEYS_ONE },

    { "XRANGE", KEYS_ONE, .measure = "XLEN", .instead = READS_BY_COUNT },
    { "XREVRANGE", KEYS_ONE, .measure = "XLEN", .instead = READS_BY_COUNT },
    { "XLEN", KEYS_ONE }, { "XINFO STREAM", KEYS_ONE }, { "XINFO GROUPS", KEYS_ONE }, { "XINFO CONSUMERS", KEYS_ONE },

#define WRITE(name, keys, type) { name, keys, REDIS_WRITES, type }
#define BLIND_WRITE(name, keys, flags) { name, keys, REDIS_WRITES | REDIS_BLIND | (flags) }
    BLIND_WRITE("DEL", KEYS_ALL, REDIS_DELETES), BLIND_WRITE("UNLINK", KEYS_ALL, REDIS_DELETES),
    BLIND_WRITE("FLUSHDB", KEYS_NONE, REDIS_DELETES | REDIS_FLUSHES),
    BLIND_WRITE("FLUSHALL", KEYS_NONE, REDIS_DELETES | REDIS_FLUSHES),
    BLIND_WRITE("EXPIRE", KEYS_ONE, 0), BLIND_WRITE("PEXPIRE", KEYS_ONE, 0), BLIND_WRITE("EXPIREAT", KEYS_ONE, 0),
    BLIND_WRITE("PEXPIREAT", KEYS_ONE, 0), WRITE("PERSIST", KEYS_ONE, NULL), WRITE("RENAME", KEYS_TWO, NULL),
    WRITE("RENAMENX", KEYS_TWO, NULL),

    WRITE("SET", KEYS_ONE, "string"), WRITE("SETEX", KEYS_ONE, "string"), WRITE("PSETEX", KEYS_ONE, "string"),
    WRITE("SETNX", KEYS_ONE, "string"), WRITE("MSET", KEYS_PAIRED, "string"), WRITE("APPEND", KEYS_ONE, "string"),
    WRITE("INCR", KEYS_ONE, "string"), WRITE("INCRBY", KEYS_ONE, "string"), WRITE("INCRBYFLOAT", KEYS_ONE, "string"),
    WRITE("DECR", KEYS_ONE, "string"), WRITE("DECRBY", KEYS_ONE, "string"), WRITE("GETDEL", KEYS_ONE, "string"),

    WRITE("HSET", KEYS_ONE, "hash"), WRITE("HMSET", KEYS_ONE, "hash"), WRITE("HSETNX", KEYS_ONE, "hash"),
    WRITE("HDEL", KEYS_ONE, "hash"), WRITE("HINCRBY", KEYS_ONE, "hash"), WRITE("HINCRBYFLOAT", KEYS_ONE, "hash"),

    WRITE("LPUSH", KEYS_ONE, "list"), WRITE("RPUSH", KEYS_ONE, "list"), WRITE("LPOP", KEYS_ONE, "list"),
    WRITE("RPOP", KEYS_ONE, "list"), WRITE("LSET", KEYS_ONE, "list"), WRITE("LINSERT", KEYS_ONE, "list"),
    WRITE("LREM", KEYS_ONE, "list"), WRITE("LTRIM", KEYS_ONE, "list"), WRITE("LMOVE", KEYS_TWO, "list"),
    WRITE("RPOPLPUSH", KEYS_TWO, "list"),

    WRITE("SADD", KEYS_ONE, "set"), WRITE("SREM", KEYS_ONE, "set"), WRITE("SMOVE", KEYS_TWO, "set"),

    WRITE("ZADD", KEYS_ONE, "zset"), WRITE("ZINCRBY", KEYS_ONE, "zset"), WRITE("ZREM", KEYS_ONE, "zset"),
    WRITE("ZREMRANGEBYSCORE", KEYS_ONE, "zset"), WRITE("ZREMRANGEBYRANK", KEYS_ONE, "zset"),

    WRITE("XADD", KEYS_ONE, "stream"), WRITE("XDEL", KEYS_ONE, "stream"), WRITE("XTRIM", KEYS_ONE, "stream"),
    { 0 },
};
/* clang-format on */

static const struct {
    const char *name, *advice;
} better_ways[] = {
    { "KEYS", "It stalls the server. Use [\"SCAN\",\"0\",\"MATCH\",\"<pattern>\",\"COUNT\",\"1000\"]." },
    { "SELECT", "Give the database's number as `db`." },
    { "HVALS", "Use HGETALL." },
};

static bool is_word(const json_t *words, size_t index, const char *name, size_t size)
{
    return json_string_length(json_array_get(words, index)) == size &&
           g_ascii_strncasecmp(redis_word(words, index), name, size) == 0;
}

static bool is_named(const RedisCommand *command, const json_t *words)
{
    const char *second = strchr(command->name, ' ');
    return is_word(words, 0, command->name, strcspn(command->name, " ")) &&
           (!second || is_word(words, 1, second + 1, strlen(second + 1)));
}

static bool refuse_unlisted(const json_t *texts, bool writes, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(better_ways); i++)
        if (g_ascii_strcasecmp(redis_word(texts, 0), better_ways[i].name) == 0)
            return fail(error, JISR_ERROR_REFUSED, "%s is not offered. %s", better_ways[i].name, better_ways[i].advice);
    if (json_array_size(texts) == 0 || strchr(redis_word(texts, 0), ' '))
        return fail(error, JISR_ERROR_INVALID, "`args` holds the command, one word to an item: [\"GET\",\"a key\"].");
    g_autoptr(GString) names = g_string_new(NULL);
    for (const RedisCommand *command = commands; command->name; command++)
        if (!(command->flags & REDIS_WRITES) == !writes)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", command->name);
    return fail(error, JISR_ERROR_REFUSED, "That command is not offered. This tool takes %s.", names->str);
}

static json_t *unescape(const char *text, GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    for (const char *at = text; *at; at++) {
        if (*at != '\\' || *++at == '\\') {
            g_string_append_c(bytes, *at);
        } else if (*at == 'x' && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2])) {
            g_string_append_c(bytes, (char)(g_ascii_xdigit_value(at[1]) * 16 + g_ascii_xdigit_value(at[2])));
            at += 2;
        } else {
            return fail_null(error, JISR_ERROR_INVALID, "With `escaped`, a backslash starts \\xNN or \\\\.");
        }
    }
    return redis_bytes(bytes->str, bytes->len);
}

static json_t *keys_of(const RedisCommand *command, const json_t *words)
{
    static const struct {
        size_t most, step;
    } layouts[] = {
        [KEYS_ONE] = { 1, 1 }, [KEYS_TWO] = { 2, 1 }, [KEYS_ALL] = { G_MAXSIZE, 1 }, [KEYS_PAIRED] = { G_MAXSIZE, 2 }
    };
    json_t *keys = json_array();
    for (size_t i = strchr(command->name, ' ') ? 2 : 1;
         i < json_array_size(words) && json_array_size(keys) < layouts[command->keys].most;
         i += layouts[command->keys].step)
        json_array_append(keys, json_array_get(words, i));
    return keys;
}

bool redis_request_parse(const json_t *texts, bool escaped, bool writes, RedisRequest *ret_request, GError **error)
{
    json_auto_t *words = json_array();
    FOR_TEXT(text, texts)
        if (json_array_append_new(words, escaped ? unescape(text, error) : json_incref(text_item)) < 0)
            return false;
    const RedisCommand *command = commands;
    while (command->name && !is_named(command, words))
        command++;
    if (!command->name)
        return refuse_unlisted(texts, writes, error);
    if (!(command->flags & REDIS_WRITES) == writes)
        return fail(error, JISR_ERROR_REFUSED, "%s %s.", command->name,
                    writes ? "only reads. Call redis_read" : "writes. Call redis_write, in a chain");
    json_auto_t *keys = keys_of(command, words);
    if (command->keys != KEYS_NONE && json_array_size(keys) == 0)
        return fail(error, JISR_ERROR_INVALID, "%s needs a key.", command->name);
    *ret_request = (RedisRequest){ command, g_steal_pointer(&words), g_steal_pointer(&keys) };
    return true;
}

void redis_request_clear(RedisRequest *request)
{
    g_clear_pointer(&request->words, json_release);
    g_clear_pointer(&request->keys, json_release);
}

size_t redis_request_option(const RedisRequest *request, size_t first, const char *option)
{
    for (size_t i = json_array_size(request->words); i-- > first;)
        if (is_word(request->words, i, option, strlen(option)))
            return i;
    return 0;
}
