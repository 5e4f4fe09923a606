/* The only source of HTML. Markup comes from literal format strings, and every value is escaped, so text from a
 * model, a client or a server stays text. Pages carry no inline script or style, and the policy forbids both. */
#pragma once
#include "gateway/http/request.h"

typedef struct Page Page;

/* Starts the layout, up to and including the heading. While the page is open, the script keeps each element that has
 * an id and `data-live` up to date, by fetching the page again; so a page that has one must not call a host. */
Page *page_new(Request *request, const char *title);
void page_free(Page *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Page, page_free)

Request *page_request(const Page *page);

/* Put attribute values between quotes. */
void html(Page *page, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A command, path or scope entry: left to right, with each invisible character shown by its number. */
void html_exact(Page *page, const char *text);
/* The same as a block of lines, and as bare text. */
void html_block(Page *page, const char *text);
void html_visible(Page *page, const char *text);

/* Paragraphs, each in its own direction. Characters that override direction or hide text are shown by number. */
void html_prose(Page *page, const char *text);
/* The same within a line. */
void html_phrase(Page *page, const char *text);

/* Opens a form that posts to `action`, with the session's CSRF token. The caller closes it. */
void html_form(Page *page, const char *action);
/* Adds nothing if `value` is NULL. */
void html_hidden(Page *page, const char *name, const char *value);

/* Lets the page's forms end at another site. Browsers hold the redirects after a post to form-action too. */
void page_allow_leaving(Page *page);

/* These yield true. */
bool page_reply(Page *page, unsigned status);
bool page_reply_problem(Request *request, unsigned status, const char *message);

/* The files of gateway/console/assets/. */
Handler serve_asset;
