/* OAuth's authorization endpoint. Every sign-in is put to the owner, however often that client was approved. */
#include "gateway/console/pages.h"
#include "gateway/console/session.h"
#include "gateway/oauth/authorization.h"
#include "gateway/oauth/clients.h"
#include "gateway/oauth/redirect.h"

/* Cookies do not tell ports apart. A client that listens on the console's own host would be sent the owner's session
 * along with its code, and could then approve its own plans; so that session ends first. */
static bool return_to_client(Request *request, const char *location, GError **error)
{
    g_autofree char *uri = g_strndup(location, strcspn(location, "?"));
    g_autofree char *client_host = redirect_host(uri);
    g_autofree char *own_host = site_host_name(request_header(request, "Host"));
    return (g_strcmp0(client_host, own_host) != 0 || session_close(request, error)) &&
           reply_redirect(request, location);
}

static void describe_client(Page *page, const json_t *authorization)
{
    html(page, "<dl><dt>Client</dt><dd>");
    html_prose(page, field_text(authorization, "name"));
    if (client_is(authorization, CLIENT_DOCUMENT)) {
        html(page, "<p class=\"aside\">As described at ");
        html_exact(page, field_text(authorization, "client_id"));
        html(page, "</p>");
    } else {
        html(page, "<p class=\"aside\">%s</p>",
             client_is(authorization, CLIENT_OWNER) ? "You added this client."
                                                    : "It chose this name itself, and any program could.");
    }

    const char *uri = field_text(authorization, "redirect_uri");
    g_autofree char *host = redirect_host(uri);
    html(page, "</dd><dt>Access goes to</dt><dd><strong>%s</strong></dd></dl>", host);
    if (redirect_is_local(uri))
        html(page, "<p class=\"notice warn\">That is a program on this device, and nothing proves which one. Go on "
                   "only if you have just asked it to connect.</p>");
    else
        html(page, "<p class=\"notice\">Go on only if you have just asked to connect, and %s is where you asked.</p>",
             host);
}

static void offer(Page *page, const char *value, const char *class, const char *label, const char *meaning)
{
    html(page, "<button class=\"choice %s\" name=\"access\" value=\"%s\"><strong>%s</strong> <span>%s</span></button>",
         class, value, label, meaning);
}

bool show_consent(Request *request, GError **error)
{
    json_auto_t *authorization = authorization_begin(request->gateway, request->site, request_query(request), error);
    if (!authorization)
        return false;
    if (field_text(authorization, "location"))
        return return_to_client(request, field_text(authorization, "location"), error);

    g_autoptr(Page) page = page_new(request, "Connect this assistant?");
    describe_client(page, authorization);
    html_form(page, "/consent");
    html_hidden(page, "id", field_text(authorization, "id"));
    if (!field_flag(authorization, "read_only"))
        offer(page, "full", "primary", "Allow reading and changes",
              request->gateway->settings->approval == APPROVAL_NONE
                  ? "Approvals are off, so it can change your servers without asking you."
                  : "It can also propose changes, which wait for your approval.");
    offer(page, "read", "", "Allow reading only", "It can read files, logs and data, apart from what is hidden.");
    offer(page, "none", "danger", "Deny", "It gets no access.");
    html(page, "</form>");
    page_allow_leaving(page);
    return page_reply(page, MHD_HTTP_OK);
}

bool post_consent(Request *request, GError **error)
{
    json_t *form = request_form(request);
    Consent consent = CONSENT_DENIED;
    if (field_is(form, "access", "full"))
        consent = CONSENT_FULL;
    else if (field_is(form, "access", "read"))
        consent = CONSENT_READ;
    g_autofree char *location = authorization_decide(request->gateway, field_text(form, "id"), consent, error);
    return location && return_to_client(request, location, error);
}
