#include "gateway/tools/redis/sight.h"

#include "gateway/tools/secrets.h"
#include "remote/db/redis.h"

#define SETTING_PREFIX "redis:"
#define EXACT_INTEGER_MAX ((json_int_t)1 << 53)

/* Laravel names a session by 40 random letters and digits alone. A SHA-1, which its caches use, has no capitals. */
#define HIDDEN_KEYS                                                      \
    "(?i:(?<![a-z])sess(ions?|id)?(?![a-z])|(?<![a-z])tokens?(?![a-z]))" \
    "|(?<![A-Za-z0-9])(?=[a-z0-9]*[A-Z])[A-Za-z0-9]{40}$"
#define SECRET_FIELDS "(?i)(pass(word|wd)?(_?hash)?|secret|token|masterauth|api_?key)$"
#define SECRET_COMMANDS "(?i)^(auth|hello|acl|config|migrate|hm?set(nx)?)$"

typedef enum { PATTERN_KEY, PATTERN_FIELD, PATTERN_COMMAND, PATTERN_COUNT } Pattern;

static bool matches(Pattern pattern, const json_t *bytes)
{
    static const char *const sources[] = { HIDDEN_KEYS, SECRET_FIELDS, SECRET_COMMANDS };
    static GRegex *compiled[PATTERN_COUNT];
    if (g_once_init_enter(&compiled[pattern]))
        g_once_init_leave(&compiled[pattern], g_regex_new(sources[pattern], G_REGEX_RAW, 0, NULL));
    return json_is_string(bytes) && g_regex_match_full(compiled[pattern], json_string_value(bytes),
                                                       (gssize)json_string_length(bytes), 0, 0, NULL, NULL);
}

static bool is_listed(GStrv entries, const json_t *key)
{
    for (; entries && *entries; entries++)
        if (g_str_has_prefix(*entries, SETTING_PREFIX) &&
            g_str_has_prefix(json_string_value(key) ?: "", *entries + strlen(SETTING_PREFIX)))
            return true;
    return false;
}

bool redis_hides(const Call *call, const json_t *key)
{
    const HostSettings *settings = call->host->settings;
    return !is_listed(settings->show, key) && (is_listed(settings->hide, key) || matches(PATTERN_KEY, key));
}

bool redis_check_visible(const Call *call, const RedisRequest *request, GError **error)
{
    FOR_JSON(key, request->command->flags & REDIS_BLIND ? NULL : request->keys)
        if (redis_hides(call, key))
            return fail(error, JISR_ERROR_HIDDEN,
                        "Key %zu of the command is hidden, as sessions and tokens are. It can only be tested for, "
                        "expired or deleted. The owner can lift that with redis:PREFIX in %s_SHOW.",
                        key_index + 1, call->host->settings->prefix);
    return true;
}

static char *escape(const char *bytes, size_t size)
{
    GString *text = g_string_sized_new(size);
    for (size_t i = 0; i < size; i++)
        if (bytes[i] == '\\')
            g_string_append(text, "\\\\");
        else if (g_ascii_isprint(bytes[i]))
            g_string_append_c(text, bytes[i]);
        else
            g_string_append_printf(text, "\\x%02x", (guint8)bytes[i]);
    return g_string_free(text, false);
}

/* Secrets are masked first, since the dispatcher would not know one in its escaped form. */
static json_t *show_binary(const Call *call, const char *bytes, size_t size)
{
    g_autoptr(Mask) mask = host_mask(call->host);
    g_autoptr(GString) blanked = g_string_new_len(bytes, (gssize)size);
    g_autoptr(GString) masked = g_string_new(NULL);
    if (mask_blank(mask, blanked->str, size))
        mask_append_blanked(masked, blanked->str, size);
    g_autofree char *text = masked->len ? escape(masked->str, masked->len) : escape(bytes, size);
    return json_pack("{s:s}", "escaped", text);
}

json_t *redis_show(const Call *call, const json_t *reply)
{
    const char *bytes = json_string_value(reply);
    if (bytes && !g_utf8_validate_len(bytes, json_string_length(reply), NULL))
        return show_binary(call, bytes, json_string_length(reply));
    if (json_integer_value(reply) > EXACT_INTEGER_MAX || json_integer_value(reply) < -EXACT_INTEGER_MAX)
        return json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(reply));
    if (!json_is_array(reply))
        return json_incref((json_t *)reply) ?: json_null();
    json_t *shown = json_array();
    FOR_JSON(item, reply)
        json_array_append_new(shown, redis_show(call, item));
    return shown;
}

char *redis_show_key(const Call *call, const json_t *key)
{
    json_auto_t *shown = redis_hides(call, key) ? json_string("(a hidden key)") : redis_show(call, key);
    return g_strdup(json_string_value(shown) ?: field_text(shown, "escaped"));
}

/* That a password is empty is worth knowing, and no secret. */
static void mask_if_secret(const json_t *name, json_t *values, size_t index)
{
    if (matches(PATTERN_FIELD, name) && json_string_length(json_array_get(values, index)))
        json_array_set_new(values, index, json_string(MASK_MARKER));
}

static void mask_pairs(json_t *pairs)
{
    for (size_t i = 0; i + 1 < json_array_size(pairs); i += 2)
        mask_if_secret(json_array_get(pairs, i), pairs, i + 1);
}

static void drop_hidden(const Call *call, json_t *keys)
{
    for (size_t i = json_array_size(keys); i-- > 0;)
        if (redis_hides(call, json_array_get(keys, i)))
            json_array_remove(keys, i);
}

static void mask_command(const Call *call, json_t *words)
{
    bool secret = matches(PATTERN_COMMAND, json_array_get(words, 0));
    FOR_JSON(word, words)
        secret = secret || redis_hides(call, word);
    while (secret && json_array_size(words) > 2)
        json_array_remove(words, 2);
    if (secret)
        json_array_set_new(words, 1, json_string(MASK_MARKER));
}

json_t *redis_show_reply(const Call *call, const RedisRequest *request, json_t *reply)
{
    json_auto_t *values = json_is_array(reply) ? json_incref(reply) : json_pack("[O]", reply);
    switch (request->command->shows) {
    case SHOWS_DATA:
        break;
    case SHOWS_KEYS:
        drop_hidden(call, json_array_get(reply, 1));
        break;
    case SHOWS_PAIRS:
        mask_pairs(reply);
        break;
    case SHOWS_SCANNED_PAIRS:
        mask_pairs(json_array_get(reply, 1));
        break;
    case SHOWS_FIELDS:
        for (size_t i = 0; i < json_array_size(values); i++)
            mask_if_secret(json_array_get(request->words, i + 2), values, i);
        break;
    case SHOWS_COMMANDS:
        FOR_JSON(entry, reply)
            mask_command(call, json_array_get(entry, 3));
        break;
    }
    return redis_show(call, json_is_array(reply) ? reply : json_array_get(values, 0));
}
