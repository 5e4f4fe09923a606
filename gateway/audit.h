/* The hash-chained record of every call, refusal, login and decision. */
#pragma once
#include "base/db.h"

typedef struct {
    const char *kind;    /* "call", "login", "oauth" or "owner" */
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
