/* Signing in and out. There is one account, so the form asks for no name. */
#include "gateway/audit.h"
#include "gateway/console/pages.h"
#include "gateway/console/password.h"
#include "gateway/console/session.h"
#include "gateway/console/throttle.h"
#include "gateway/console/totp.h"

bool reply_login_first(Request *request)
{
    g_autofree char *next = g_uri_escape_string(request->target, "/", false);
    g_autofree char *location = g_strconcat("/login?next=", next, NULL);
    return reply_redirect(request, location);
}

/* Only a path of our own: browsers read both // and /\ as the start of another host, and skip white space. */
const char *next_page(const json_t *parameters)
{
    const char *next = field_text_or(parameters, "next", "");
    return g_regex_match_simple("^/(?![/\\\\])[!-~]*\\z", next, 0, 0) ? next : "/";
}

static bool reply_form(Request *request, unsigned status, const char *next, const char *problem)
{
    g_autoptr(Page) page = page_new(request, "Sign in");
    if (problem)
        html(page, "<p class=\"notice bad\" role=\"alert\">%s</p>", problem);
    html_form(page, "/login");
    html_hidden(page, "next", next);
    html(page,
         "<label>The owner's password<input name=\"password\" type=\"password\" autocomplete=\"current-password\" "
         "required autofocus></label>");
    if (totp_is_on(request->gateway))
        html(page, "<label>The code from your app<input name=\"code\" inputmode=\"numeric\" "
                   "autocomplete=\"one-time-code\" required></label>");
    html(page, "<div class=\"actions\"><button class=\"primary\">Sign in</button></div></form>"
               "<p class=\"aside\">Forgotten? Run <code>jisr password</code> on the gateway.</p>");
    if (totp_is_on(request->gateway))
        html(page, "<p class=\"aside\">Lost the app? Run <code>jisr totp off</code> there.</p>");
    /* The next page may be an authorization request with a fault, which goes straight back to its client. */
    page_allow_leaving(page);
    return page_reply(page, status);
}

bool show_login(Request *request, GError **error)
{
    return password_exists(request->gateway, error) &&
           reply_form(request, MHD_HTTP_OK, next_page(request_query(request)), NULL);
}

static bool record(Request *request, const char *event, const char *outcome, GError **error)
{
    g_autofree char *source = request_source(request);
    AuditEntry entry = { "login", event, outcome, source, .detail = request_header(request, "User-Agent") };
    return audit_record(request->gateway->db, DB_SYNCED, &entry, error);
}

/* Not audited, so that the log grows no faster than the throttle allows. */
static bool reply_too_early(Request *request, const char *next, int seconds)
{
    int amount = seconds > 90 ? (seconds + 59) / 60 : seconds;
    g_autofree char *problem = g_strdup_printf("Too many wrong passwords. Wait %d %s, or use a browser that has signed "
                                               "in here before.",
                                               amount, seconds > 90 ? "minutes" : "seconds");
    reply_header(request, "Retry-After", "%d", seconds);
    return reply_form(request, MHD_HTTP_TOO_MANY_REQUESTS, next, problem);
}

/* With codes on, the answer does not tell a guesser which of the two was wrong. */
static bool check_credentials(Gateway *gateway, const char *hash, const json_t *form, GError **error)
{
    const char *password = field_text_or(form, "password", "");
    if (!totp_is_on(gateway))
        return password_check(hash, password, error);
    return (password_check(hash, password, NULL) && totp_check(gateway, field_text_or(form, "code", ""), NULL)) ||
           fail(error, JISR_ERROR_DENIED, "The password or the code is wrong. Each code works only once.");
}

/* Checking is slow, and a password that was replaced meanwhile must not open a session. */
static bool sign_in(Request *request, const Attempt *attempt, const char *checked_hash, GError **error)
{
    Db *db = request->gateway->db;
    g_autoptr(DbTransaction) transaction = db_begin(db, DB_SYNCED, error);
    g_autofree char *hash = transaction ? password_hash(request->gateway, error) : NULL;
    if (hash && !g_str_equal(hash, checked_hash))
        return fail(error, JISR_ERROR_DENIED, "The password has just been changed. Sign in with the new one.");
    return hash && throttle_forgive(db, attempt, error) && record(request, "login", "ok", error) &&
           session_open(request, error) && db_commit(transaction, error);
}

bool post_login(Request *request, GError **error)
{
    json_t *form = request_form(request);
    g_autofree char *device = session_device(request);
    g_autofree char *source = request_source(request);
    Attempt attempt = { device ?: source, device != NULL, clock_now() };
    int wait = 0;
    g_autofree char *hash = password_hash(request->gateway, error);
    if (!hash || !throttle_charge(request->gateway->db, &attempt, &wait, error))
        return false;
    if (wait > 0)
        return reply_too_early(request, next_page(form), wait);

    g_autoptr(GError) refusal = NULL;
    if (!check_credentials(request->gateway, hash, form, &refusal))
        return record(request, "login", error_word(refusal), error) &&
               reply_form(request, error_http_status(refusal), next_page(form), refusal->message);
    return sign_in(request, &attempt, hash, error) && reply_redirect(request, next_page(form));
}

bool post_logout(Request *request, GError **error)
{
    return session_close(request, error) && record(request, "logout", "ok", error) && reply_redirect(request, "/login");
}
