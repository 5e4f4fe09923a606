/* The console's handlers. The route table says which of them need the owner's session. */
#pragma once
#include "gateway/console/page.h"

/* Sends the browser to the login page, which returns it to this request's address. */
bool reply_login_first(Request *request);

Handler show_login;
Handler post_login;
Handler post_logout;

Handler show_consent;
Handler post_consent;

Handler show_approvals;
Handler show_approval;
Handler post_approval;
