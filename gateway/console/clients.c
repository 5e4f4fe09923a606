/* Who can get in: the assistants that have signed in, the tokens, and the owner's own second factor. */
#include "gateway/console/pages.h"
#include "gateway/console/parts.h"

#define REVOKE_WARNING "It loses all access at once, and its chains are aborted."

static const Control revoke_grant = { "Revoke", REVOKE_WARNING, "grant_revoke", "id" };
static const Control revoke_token = { "Revoke", REVOKE_WARNING, "token_revoke", "name" };

static void show_holders(Page *page, const json_t *holders, const Control *control, const char *key)
{
    html(page, "<ul class=\"rows\">");
    FOR_JSON(holder, holders) {
        html(page, "<li class=\"holder\"><div><p class=\"lead\">");
        html_phrase(page, field_text(holder, "name"));
        html(page, "</p><p class=\"meta\">");
        html_state(page, field_flag(holder, "read_only") ? "reads only" : "reads and changes");
        html(page, "<span>%s", field_text(holder, "used_at") ? "last used " : "never used");
        html_time(page, field_text(holder, "used_at"));
        html(page, "</span> <span>added ");
        html_time(page, field_text(holder, "created_at"));
        g_autofree char *calls = console_url("/audit", "client", field_text(holder, "name"), NULL);
        html(page, "</span> <a href=\"%s\">its calls</a></p></div>", calls);
        html_control(page, control, field_text(holder, key));
        html(page, "</li>");
    }
    html(page, "</ul>");
}

static void offer_token(Page *page)
{
    html(page, "<details class=\"section\"><summary>Make a token</summary>");
    html_form(page, "/clients/token");
    html(page,
         "<label>What it is for<input name=\"name\" required dir=\"auto\"></label>"
         "<label class=\"check\"><input type=\"checkbox\" name=\"read_only\" value=\"true\"> It may only read</label>"
         "<div class=\"actions\"><button class=\"primary\">Make token</button></div></form></details>");
}

static void show_second_factor(Page *page, bool on)
{
    html(page, "<h2>Your own sign-in</h2><div class=\"card switch\"><div><p class=\"lead\">%s</p><p class=\"aside\">",
         on ? "Password and code" : "Password only");
    if (on) {
        html(page, "To stop asking for codes, run <code>jisr totp off</code> on the gateway.</p></div></div>");
        return;
    }
    html(page, "You can also require a code from an authenticator app.</p></div>");
    html_form(page, "/clients/totp");
    html(page, "<button>Set up codes</button></form></div>");
}

bool show_clients(Request *request, GError **error)
{
    json_auto_t *grants = console_ask(request, error, "grant_list", NULL);
    json_auto_t *tokens = grants ? console_ask(request, error, "token_list", NULL) : NULL;
    json_auto_t *status = tokens ? console_ask(request, error, "status", NULL) : NULL;
    if (!status)
        return false;
    g_autoptr(Page) page = page_new(request, "Clients");
    html(page, "<h2>Signed in with OAuth</h2>");
    if (json_array_size(json_object_get(grants, "grants")) == 0)
        html_empty(page, "No assistant has signed in. The overview tells how to connect one.");
    show_holders(page, json_object_get(grants, "grants"), &revoke_grant, "grant_id");
    html(page, "<h2>Tokens</h2>");
    if (json_array_size(json_object_get(tokens, "tokens")) == 0)
        html_empty(page, "There are none. Only a client without OAuth needs one.");
    show_holders(page, json_object_get(tokens, "tokens"), &revoke_token, "name");
    offer_token(page);
    show_second_factor(page, field_flag(status, "totp"));
    return page_reply(page, MHD_HTTP_OK);
}

static void show_secret(Page *page, const char *secret)
{
    html(page,
         "<div class=\"card\"><div class=\"copy\"><code>%s</code><button type=\"button\" data-copy hidden>Copy"
         "</button></div></div>",
         secret);
}

bool post_token(Request *request, GError **error)
{
    const json_t *form = request_form(request);
    json_auto_t *made = console_ask(request, error, "token_create", "name", field_text(form, "name"), "read_only",
                                    field_text(form, "read_only"), NULL);
    if (!made)
        return false;
    g_autoptr(Page) page = page_new(request, "Your new token");
    html_notice(page, "warn", "Copy it now: it is not shown again. The client sends it as a Bearer token.");
    show_secret(page, field_text(made, "token"));
    html(page, "<div class=\"actions\"><a class=\"button\" href=\"/clients\">Done</a></div>");
    return page_reply(page, MHD_HTTP_OK);
}

bool post_totp(Request *request, GError **error)
{
    const char *code = field_text(request_form(request), "code");
    g_autoptr(GError) refusal = NULL;
    json_auto_t *confirmed = code ? console_ask(request, &refusal, "totp_confirm", "code", code, NULL) : NULL;
    if (confirmed)
        return reply_redirect(request, "/clients");
    json_auto_t *offer = console_ask(request, error, "totp_begin", "again", code ? "true" : NULL, NULL);
    if (!offer)
        return false;
    g_autoptr(Page) page = page_new(request, "Set up codes");
    if (refusal)
        html_notice(page, "bad", refusal->message);
    html(page, "<h2>Give this key to your authenticator app</h2>");
    show_secret(page, field_text(offer, "key"));
    html(page, "<div class=\"actions\"><a class=\"button\" href=\"%s\">Open it in an app on this device</a></div>",
         field_text(offer, "uri"));
    html_form(page, "/clients/totp");
    html(page, "<label>Then the code that the app shows<input name=\"code\" inputmode=\"numeric\" "
               "autocomplete=\"one-time-code\" required></label><div class=\"actions\"><button class=\"primary\">"
               "Require codes</button></div></form>");
    return page_reply(page, refusal ? error_http_status(refusal) : MHD_HTTP_OK);
}
