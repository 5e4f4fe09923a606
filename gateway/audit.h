/* The hash-chained record of every call, refusal, login and decision. */
#pragma once
#include "base/db.h"
#include "base/text.h"

#define AUDIT_KINDS WORDS("call", "owner", "login", "oauth", "audit")

typedef struct {
    const char *kind;    /* one of AUDIT_KINDS */
    const char *name;    /* the tool or event */
    const char *outcome; /* "started", "ok" or an error's word */
    const char *client;
    const char *host;
    const char *chain_id;
    const char *path;
    const char *detail; /* holds no secret */
} AuditEntry;

/* Joins the caller's transaction, if there is one. Long fields are shortened. */
bool audit_record(Db *db, DbDurability durability, const AuditEntry *entry, GError **error);

/* "SEQ:HASH" of the latest entry, which vouches for all before it. NULL if there is none. */
char *audit_head(Db *db);

/* Follows the chain from end to end, and returns {"entries", "since"?, "head"?}. `expected` is NULL, or an earlier head
 * that must still be part of it. Fails with JISR_ERROR_CHECK_FAILED, naming the first faults. */
json_t *audit_verify(Db *db, const char *expected, GError **error);

/* Removes one batch of the entries from before `cutoff`, and records that. False with no error if there were none. */
bool audit_trim(Db *db, gint64 cutoff, GError **error);

#define AUDIT_PAGE_MOST 1000

/* `query` may have "kind", "tool", "outcome", "client" and "chain_id", which must be equal; "path", which must be
 * contained; "before", a seq; and "limit". Returns {"entries": newest first, "before"?, "searched_to"?}. "before" asks
 * for the rest. A search that is taking long returns early, with the time that it has reached in "searched_to". */
json_t *audit_find(Db *db, const json_t *query, GError **error);

/* Appends a page's entries as JSON Lines, and moves `query` on to the next page. False if there is none. */
bool audit_export_page(const json_t *page, json_t *query, GString *out);
