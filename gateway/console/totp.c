#include "gateway/console/totp.h"

#include "base/random.h"
#include "base/text.h"

#define KEY_FACT "totp_key"
#define OFFER_FACT "totp_offer"
#define STEP_FACT "totp_step"
#define KEY_BYTES 20
#define STEP_MS 30000
/* Steps by which the two clocks may differ. */
#define DRIFT 1

bool totp_is_on(Gateway *gateway)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *key = gateway_fact(gateway, KEY_FACT, &error);
    return key || error;
}

static char *to_base32(GBytes *key)
{
    size_t size = 0;
    const guint8 *bytes = g_bytes_get_data(key, &size);
    GString *text = g_string_new(NULL);
    for (size_t bit = 0; bit + 5 <= size * 8; bit += 5) {
        unsigned pair = bytes[bit / 8] << 8 | (bit / 8 + 1 < size ? bytes[bit / 8 + 1] : 0);
        g_string_append_c(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"[pair >> (11 - bit % 8) & 31]);
    }
    return g_string_free(text, false);
}

static unsigned code_at(GBytes *key, gint64 step)
{
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA1, g_bytes_get_data(key, NULL), g_bytes_get_size(key));
    guint64 counter = GUINT64_TO_BE(step);
    g_hmac_update(hmac, (const guchar *)&counter, sizeof counter);
    guint8 mac[20];
    g_hmac_get_digest(hmac, mac, &(gsize){ sizeof mac });
    const guint8 *at = mac + (mac[sizeof mac - 1] & 15);
    return ((at[0] & 127U) << 24 | at[1] << 16 | at[2] << 8 | at[3]) % 1000000;
}

/* Apps show a space in the middle, and a phone's keyboard may have digits of its own script. */
static unsigned parse_code(const char *text)
{
    unsigned code = 0, digits = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        int digit = g_unichar_digit_value(g_utf8_get_char(text));
        if (digit >= 0 && ++digits <= 6)
            code = code * 10 + digit;
    }
    return digits == 6 ? code : G_MAXUINT;
}

static bool spend(Gateway *gateway, const char *stored_key, const char *code, GError **error)
{
    g_autoptr(DbTransaction) transaction = db_begin(gateway->db, DB_SYNCED, error);
    if (!transaction)
        return false;
    g_autoptr(GBytes) key = stored_key ? text_from_base64(stored_key) : NULL;
    g_autofree char *spent = gateway_fact(gateway, STEP_FACT, NULL);
    gint64 now = clock_now() / STEP_MS;
    for (gint64 step = MAX(now - DRIFT, g_ascii_strtoll(spent ?: "", NULL, 10) + 1); key && step <= now + DRIFT;
         step++) {
        g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, step);
        if (code_at(key, step) == parse_code(code))
            return gateway_set_fact(gateway, STEP_FACT, text, error) && db_commit(transaction, error);
    }
    return fail(error, JISR_ERROR_DENIED,
                "That code is wrong, or was used already. Give the next one, and check that both clocks are right.");
}

bool totp_check(Gateway *gateway, const char *code, GError **error)
{
    g_autofree char *key = gateway_fact(gateway, KEY_FACT, NULL);
    return spend(gateway, key, code, error);
}

json_t *totp_begin(Gateway *gateway, bool again, GError **error)
{
    if (totp_is_on(gateway))
        return fail_null(error, JISR_ERROR_CONFLICT, "Codes are on already. For a new key, run `jisr totp off` first.");
    guint8 fresh[KEY_BYTES];
    random_fill(fresh, sizeof fresh);
    g_autofree char *offer =
        (again ? gateway_fact(gateway, OFFER_FACT, NULL) : NULL) ?: text_to_base64url(fresh, sizeof fresh);
    if (!gateway_set_fact(gateway, OFFER_FACT, offer, error))
        return NULL;
    g_autoptr(GBytes) bytes = text_from_base64(offer);
    g_autofree char *key = to_base32(bytes);
    g_autofree char *account = g_uri_escape_string(strrchr(gateway->settings->public_origin, '/') + 1, NULL, false);
    json_t *result = json_pack("{s:s}", "key", key);
    field_set_format(result, "uri", "otpauth://totp/Jisr:%s?secret=%s&issuer=Jisr", account, key);
    return result;
}

bool totp_confirm(Gateway *gateway, const char *code, GError **error)
{
    g_autoptr(DbTransaction) transaction = db_begin(gateway->db, DB_SYNCED, error);
    if (!transaction)
        return false;
    g_autofree char *offer = gateway_fact(gateway, OFFER_FACT, NULL);
    if (!offer)
        return fail(error, JISR_ERROR_CONFLICT, "No key is waiting to be confirmed. Start the set-up again.");
    return spend(gateway, offer, code, error) && gateway_set_fact(gateway, KEY_FACT, offer, error) &&
           gateway_set_fact(gateway, OFFER_FACT, NULL, error) && db_commit(transaction, error);
}

bool totp_turn_off(Gateway *gateway, GError **error)
{
    return db_run(gateway->db, error, "DELETE FROM facts WHERE key IN (?, ?, ?)", KEY_FACT, OFFER_FACT, STEP_FACT);
}
