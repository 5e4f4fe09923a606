/* The programs that may ask the owner for access. Being registered grants nothing.
 * A client is a row of the `clients` table. */
#pragma once
#include "base/db.h"

#define CLIENT_NAME_MOST_BYTES 100
#define CLIENT_MOST_REDIRECTS 20
/* Of the clients that the owner has never approved. One that has been approved is kept until the owner removes it. */
#define CLIENTS_MOST_UNUSED 1000
#define CLIENT_UNUSED_DAYS 7

typedef enum {
    CLIENT_DYNAMIC,  /* it registered itself */
    CLIENT_DOCUMENT, /* its id is the URL of its metadata */
    CLIENT_OWNER,    /* the owner added it */
} ClientKind;

typedef struct {
    const char *id; /* NULL for a new one */
    ClientKind kind;
    const char *name;
    const json_t *redirect_uris;
    bool with_secret;
    gint64 fresh_until;
    const char *source; /* who asked, so that a flood of registrations pushes out only its own */
} Registration;

/* Adds or renews a client. The result has `client_secret` if one was asked for, which cannot be had again. */
json_t *client_save(Db *db, const Registration *registration, GError **error);

/* Of any row that has a client's `kind`. */
bool client_is(const json_t *client, ClientKind kind);

/* JSON null if there is none. */
json_t *client_find(Db *db, const char *client_id, GError **error);

/* Fails with invalid_client unless the client exists and `secret` is its own, if it has one. Both may be NULL. */
json_t *client_authenticate(Db *db, const char *client_id, const char *secret, GError **error);

/* The safe ones among the redirect_uris of a client's metadata. Fails if there are none, or too many. */
json_t *client_safe_redirects(const json_t *metadata, GError **error);
