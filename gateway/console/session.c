#include "gateway/console/session.h"

#include "base/digest.h"
#include "base/random.h"

typedef struct {
    const char *kind;
    int seconds;
} Cookie;

static const Cookie session_cookie = { "session", SESSION_HOURS * 3600 };
static const Cookie device_cookie = { "device", DEVICE_DAYS * 86400 };

static bool is_secure(const Request *request)
{
    return site_is_secure(request->site, request_header(request, "Host"));
}

/* The prefix keeps a sibling domain from planting one. The id keeps gateways on one host's ports apart. */
static char *cookie_name(const Request *request, const Cookie *cookie)
{
    return g_strdup_printf("%sjisr_%s_%.6s", is_secure(request) ? "__Host-" : "", cookie->kind, request->gateway->id);
}

static const char *cookie_value(const Request *request, const Cookie *cookie)
{
    g_autofree char *name = cookie_name(request, cookie);
    return request_cookie(request, name) ?: "";
}

/* Lax, because the owner arrives by a link from a chat. */
static void cookie_send(Request *request, const Cookie *cookie, const char *value)
{
    g_autofree char *name = cookie_name(request, cookie);
    reply_header(request, "Set-Cookie", "%s=%s; Path=/; Max-Age=%d; HttpOnly; SameSite=Lax%s", name, value,
                 *value ? cookie->seconds : 0, is_secure(request) ? "; Secure" : "");
}

/* {hash}, or JSON null. */
static json_t *cookie_find(Request *request, const Cookie *cookie, GError **error)
{
    Digest hash = digest_of_text(cookie_value(request, cookie));
    return db_row(request->gateway->db, error,
                  "SELECT hash FROM cookies WHERE hash = ? AND kind = ? AND expires_at > ?", hash.hex, cookie->kind,
                  clock_now());
}

static bool cookie_forget(Request *request, const Cookie *cookie, GError **error)
{
    Digest hash = digest_of_text(cookie_value(request, cookie));
    return db_run(request->gateway->db, error, "DELETE FROM cookies WHERE hash = ? OR expires_at <= ?", hash.hex,
                  clock_now());
}

static bool cookie_renew(Request *request, const Cookie *cookie, GError **error)
{
    g_autofree char *value = random_secret("");
    Digest hash = digest_of_text(value);
    if (!cookie_forget(request, cookie, error) ||
        !db_run(request->gateway->db, error, "INSERT INTO cookies VALUES (?, ?, ?)", hash.hex, cookie->kind,
                clock_now() + (gint64)cookie->seconds * 1000))
        return false;
    cookie_send(request, cookie, value);
    return true;
}

bool session_resume(Request *request, GError **error)
{
    json_auto_t *session = cookie_find(request, &session_cookie, error);
    if (!json_is_object(session))
        return false;
    const char *secret = cookie_value(request, &session_cookie);
    request->csrf = g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)secret, strlen(secret), "csrf", -1);
    return true;
}

bool session_check_csrf(Request *request)
{
    const char *given = request_header(request, "X-CSRF-Token") ?: field_text_or(request_form(request), "csrf", "");
    return secret_equal(given, request->csrf);
}

bool session_open(Request *request, GError **error)
{
    return cookie_renew(request, &session_cookie, error) && cookie_renew(request, &device_cookie, error);
}

bool session_close(Request *request, GError **error)
{
    cookie_send(request, &session_cookie, "");
    return cookie_forget(request, &session_cookie, error);
}

char *session_device(Request *request)
{
    json_auto_t *device = cookie_find(request, &device_cookie, NULL);
    return g_strdup(field_text(device, "hash"));
}
