/* What several of the console's pages are made of. */
#pragma once
#include "gateway/console/page.h"

/* Runs an owner's action. The arguments are pairs of a name and a text, which may be NULL, and end with NULL. */
json_t *console_ask(Request *request, GError **error, const char *action, ...) G_GNUC_NULL_TERMINATED;

/* `path` with such pairs as its query. */
char *console_url(const char *path, ...) G_GNUC_NULL_TERMINATED;

/* A time as clock_format spells it, which the script turns into the reader's own. NULL shows nothing. */
void html_time(Page *page, const char *time);

/* The state or outcome of anything, as a coloured word. */
void html_state(Page *page, const char *state);

/* `tone` is "", "good", "warn" or "bad". */
void html_notice(Page *page, const char *tone, const char *text);
void html_empty(Page *page, const char *text);

/* Prose, of which only the start shows until it is opened. */
void html_folded(Page *page, const char *text);

/* Opens a form that runs the owner's `action` on `id`, given as `key`, and comes back to this page. */
void html_action(Page *page, const char *action, const char *key, const char *id);

/* A button that first shows what it will do, and then does it. */
typedef struct {
    const char *label;
    const char *warning;
    const char *action, *key;
    bool takes_reason;
} Control;
void html_control(Page *page, const Control *control, const char *id);
extern const Control control_revoke;

/* The sections that a request and a chain share. Each shows nothing if its list is empty. */
void html_scope(Page *page, const json_t *scope);
void html_checks(Page *page, const json_t *checks);
void html_checklist(Page *page, const json_t *checklist);

/* One line for each chain of a chain_list, or each request of an approval_list. */
void html_chains(Page *page, const json_t *chains);
void html_requests(Page *page, const json_t *requests);

typedef struct {
    bool lasting; /* some of it cannot be undone */
    bool secrets;
} Risks;
Risks risks_of(const json_t *scope);
