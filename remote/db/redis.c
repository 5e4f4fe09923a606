#include "remote/db/redis.h"

#include "base/fd.h"

#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#define CHUNK_BYTES (64 << 10)

#if HIREDIS_MAJOR >= 1
typedef size_t ElementCount;
#else
typedef int ElementCount;
#endif

struct Redis {
    RemoteStream *stream;
    int fd;
    BIO *bio;
    const Deadline *deadline;
    redisReader *reader;
    GString *output;
    size_t sent;
    size_t awaited;  /* replies */
    size_t greeting; /* how many of the first are to our own commands */
    bool logs_in;    /* the very first is to AUTH */
};

static void *attach(const redisReadTask *task, json_t *value)
{
    if (task->parent)
        json_array_append_new(task->parent->obj, value);
    return value;
}

static void *make_string(const redisReadTask *task, char *bytes, size_t size)
{
    return attach(task, task->type == REDIS_REPLY_ERROR ? json_pack("{s:o}", "error", json_from_bytes(bytes, size))
                                                        : redis_bytes(bytes, size));
}

/* Unlike hiredis's own, it sets nothing aside on the server's word. */
static void *make_array(const redisReadTask *task, G_GNUC_UNUSED ElementCount count)
{
    return attach(task, json_array());
}

static void *make_integer(const redisReadTask *task, long long value)
{
    return attach(task, json_integer(value));
}

static void *make_nil(const redisReadTask *task)
{
    return attach(task, json_null());
}

static redisReplyObjectFunctions as_json = {
    .createString = make_string,
    .createArray = make_array,
    .createInteger = make_integer,
    .createNil = make_nil,
    .freeObject = json_release,
};

static BIO *wrap_in_tls(BIO *plain, const char *host)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_default_verify_paths(context);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    BIO *secure = BIO_new_ssl(context, true);
    SSL_CTX_free(context);
    SSL *session = NULL;
    BIO_get_ssl(secure, &session);
    SSL_set1_host(session, host);
    if (!g_hostname_is_ip_address(host))
        SSL_set_tlsext_host_name(session, host);
    return BIO_push(secure, plain);
}

static void greet(Redis *redis, const Endpoint *endpoint, const char *name)
{
    if (endpoint->password) {
        json_auto_t *login = json_pack("[s, s*, s]", "AUTH", endpoint->user, endpoint->password);
        redis_queue(redis, login);
    }
    json_auto_t *naming = json_pack("[s, s, s]", "CLIENT", "SETNAME", name ?: "jisr");
    redis_queue(redis, naming);
    redis->logs_in = endpoint->password;
    redis->greeting = redis->awaited;
}

Redis *redis_open(Remote *remote, const Endpoint *endpoint, const char *name, const Deadline *deadline, GError **error)
{
    g_auto(Message) route = { endpoint_route(endpoint) };
    int fd = -1;
    RemoteStream *stream = remote_stream_open(remote, "connect", &route, deadline, &fd, error);
    if (!stream)
        return NULL;
    fcntl(fd, F_SETFL, O_NONBLOCK);
    BIO *plain = BIO_new_socket(fd, BIO_NOCLOSE);
    Redis *redis = g_new(Redis, 1);
    *redis = (Redis){
        .stream = stream,
        .fd = fd,
        .bio = endpoint->tls >= TLS_REQUIRE ? wrap_in_tls(plain, endpoint->host) : plain,
        .deadline = deadline,
        .reader = redisReaderCreateWithFunctions(&as_json),
        .output = g_string_new(NULL),
    };
    greet(redis, endpoint, name);
    return redis;
}

void redis_close(Redis *redis)
{
    if (!redis)
        return;
    BIO_free_all(redis->bio);
    ERR_clear_error();
    fd_clear(&redis->fd);
    remote_stream_free(redis->stream);
    redisReaderFree(redis->reader);
    g_string_free(redis->output, true);
    g_free(redis);
}

void redis_queue(Redis *redis, const json_t *words)
{
    size_t count = json_array_size(words);
    g_autofree const char **texts = g_new(const char *, count);
    g_autofree size_t *sizes = g_new(size_t, count);
    FOR_JSON(word, words) {
        texts[word_index] = json_string_value(word);
        sizes[word_index] = json_string_length(word);
    }
    char *command = NULL;
    gssize size = redisFormatCommandArgv(&command, (int)count, texts, sizes);
    g_assert(size > 0);
    g_string_append_len(redis->output, command, size);
    redisFreeCommand(command);
    redis->awaited++;
}

void redis_queuef(Redis *redis, const char *pattern, ...)
{
    g_auto(GStrv) parts = g_strsplit(pattern, " ", -1);
    json_auto_t *words = json_array();
    va_list args;
    va_start(args, pattern);
    for (GStrv part = parts; *part; part++)
        json_array_append_new(words, **part == '%'   ? json_incref(va_arg(args, json_t *))
                                     : **part == '#' ? json_sprintf("%" G_GINT64_FORMAT, va_arg(args, gint64))
                                                     : json_string(*part));
    va_end(args);
    redis_queue(redis, words);
}

size_t redis_queued_bytes(const Redis *redis)
{
    return redis->output->len;
}

static bool refuse_broken(Redis *redis, GError **error)
{
    SSL *session = NULL;
    BIO_get_ssl(redis->bio, &session);
    long verdict = session ? SSL_get_verify_result(session) : X509_V_OK;
    if (verdict != X509_V_OK)
        return fail(error, JISR_ERROR_UNREACHABLE,
                    "The gateway does not trust Redis's certificate: %s. The owner can add its issuer to the "
                    "certificates of the gateway's system.",
                    X509_verify_cert_error_string(verdict));
    return remote_stream_check(redis->stream, error) &&
           fail(error, JISR_ERROR_UNREACHABLE,
                "Redis closed the connection. If it demands TLS, REDIS_URL must start with rediss://.");
}

/* Adds to *events what the last read or write waits for. False if it has failed instead. */
static bool must_wait(const Redis *redis, short *events)
{
    *events |= BIO_should_write(redis->bio) ? POLLOUT : POLLIN;
    return BIO_should_retry(redis->bio);
}

/* Sends and receives together, or a long pipeline would stall with both directions full. Adds to *received. */
static bool pump(Redis *redis, size_t *received, GError **error)
{
    short events = 0;
    size_t unsent = MIN(redis->output->len - redis->sent, CHUNK_BYTES);
    int written = unsent ? BIO_write(redis->bio, redis->output->str + redis->sent, (int)unsent) : 0;
    redis->sent += MAX(written, 0);
    if (unsent && written <= 0 && !must_wait(redis, &events))
        return refuse_broken(redis, error);

    char chunk[CHUNK_BYTES];
    int size = BIO_read(redis->bio, chunk, sizeof chunk);
    if (size > 0) {
        *received += size;
        redisReaderFeed(redis->reader, chunk, size);
        return deadline_check(redis->deadline, error);
    }
    if (!must_wait(redis, &events))
        return refuse_broken(redis, error);
    return written > 0 || deadline_poll(redis->deadline, redis->fd, events, error);
}

/* A server without a password refuses AUTH, and serves the connection all the same. */
static bool check_login(const json_t *reply, GError **error)
{
    const char *problem = field_text(reply, "error");
    return !problem || strstr(problem, "without any password") || strstr(problem, "no password is set") ||
           fail(error, JISR_ERROR_UNREACHABLE, "Redis refused the application's login: %.200s", problem);
}

json_t *redis_exchange(Redis *redis, size_t limit, GError **error)
{
    json_auto_t *replies = json_array();
    for (size_t received = 0; json_array_size(replies) < redis->awaited;) {
        void *reply = NULL;
        if (redisReaderGetReply(redis->reader, &reply) != REDIS_OK)
            return fail_null(error, JISR_ERROR_UNREACHABLE, "What answers at that address is not Redis: %s.",
                             redis->reader->errstr);
        if (received > limit)
            return fail_null(error, JISR_ERROR_TOO_LARGE, "Redis's reply is over %zu MiB. Ask for less at a time.",
                             limit >> 20);
        if (reply)
            json_array_append_new(replies, reply);
        else if (!pump(redis, &received, error))
            return NULL;
    }
    if (redis->greeting && redis->logs_in && !check_login(json_array_get(replies, 0), error))
        return NULL;
    for (; redis->greeting > 0; redis->greeting--)
        json_array_remove(replies, 0);
    redis->awaited = redis->sent = 0;
    g_string_truncate(redis->output, 0);
    return g_steal_pointer(&replies);
}

bool redis_check(const json_t *reply, GError **error)
{
    const char *problem = field_text(reply, "error");
    if (problem && g_str_has_prefix(problem, "NOAUTH"))
        return fail(error, JISR_ERROR_UNREACHABLE,
                    "Redis wants a password, and the application's settings have no REDIS_PASSWORD or REDIS_URL with "
                    "one. The owner can name another key in the host's DB_KEYS, as redis_password=KEY.");
    return !problem || fail(error, JISR_ERROR_INVALID, "Redis answered: %.400s", problem);
}

gint64 redis_time(const json_t *reply)
{
    return (gint64)((guint64)redis_number(json_array_get(reply, 0)) * 1000 +
                    (guint64)redis_number(json_array_get(reply, 1)) / 1000);
}
