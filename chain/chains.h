/* The chain engine's handle. The engine decides from stored facts alone, and is safe from any thread. */
#pragma once
#include "base/db.h"

typedef enum {
    APPROVAL_PLAN,      /* the owner approves each chain once */
    APPROVAL_WRITES,    /* and each write */
    APPROVAL_ALL,       /* and each read */
    APPROVAL_NONE,      /* nothing is asked */
    APPROVAL_READ_ONLY, /* nothing is written */
} ApprovalMode;

typedef struct {
    ApprovalMode approval;
    gint64 ttl_s;
    const char *approval_url; /* an approval's id is appended to it */
} ChainPolicy;

typedef struct Chains Chains;

/* `db` is borrowed; `policy` is copied. */
Chains *chains_new(Db *db, const ChainPolicy *policy);
void chains_free(Chains *chains);
