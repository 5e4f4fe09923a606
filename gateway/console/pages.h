/* The console's handlers. The route table says which of them need the owner's session. */
#pragma once
#include "gateway/console/page.h"

/* Sends the browser to the login page, which returns it to this request's address. */
bool reply_login_first(Request *request);

/* The parameter `next` if it is a path of our own, else "/". Borrowed. */
const char *next_page(const json_t *parameters);

Handler show_login, post_login, post_logout;
Handler show_consent, post_consent;

Handler show_overview, show_pulse, show_host, show_health;
Handler show_approvals, show_approval, post_approval;
Handler show_chains, show_chain;
Handler show_change, show_undo, post_undo, show_job;
Handler show_files, show_file, show_exposed;
Handler show_clients, post_token, post_totp;
Handler show_audit, show_verification, serve_export;

/* The forms of html_action, and the JSON API. */
Handler post_action, serve_api;
