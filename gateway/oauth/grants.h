/* Grants and their tokens. A token is 256 random bits of which only the hash is kept, so it is valid for this
 * gateway alone, and a copy of the database opens nothing. A grant is {grant_id, name, read_only}. */
#pragma once
#include "base/db.h"

typedef enum { TOKEN_ACCESS, TOKEN_REFRESH } TokenKind;

/* As OAuth spells it. */
const char *grant_scope(bool read_only);

/* `client_id` is NULL for the grant behind a token from the command line. */
json_t *grant_create(Db *db, const char *client_id, const char *name, bool read_only, GError **error);

/* Returns the token, which cannot be had again. With 0 `seconds` it lasts until it is revoked. */
char *grant_issue(Db *db, const char *grant_id, TokenKind kind, gint64 seconds, GError **error);

/* The grant that a live access token stands for. NULL with no error if there is none. Never flushes the disk. */
json_t *grant_for_token(Db *db, const char *token, GError **error);

/* Ends the grant with all its tokens, and records `why` in the audit log. Ending none is no error. */
bool grant_revoke(Db *db, const char *grant_id, const char *why, GError **error);

/* Forgets expired tokens, and the grants that are left with none. */
bool grants_prune(Db *db, GError **error);
